//! A home folder with a project in it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use fleet_settings::{Request, SettingSource, Settings, SettingsError, load};
use tempfile::TempDir;

pub(crate) const ALL: Option<&[SettingSource]> =
    Some(&[SettingSource::User, SettingSource::Project, SettingSource::Local]);
pub(crate) const USER_JSON: &str = "~/.claude/settings.json";
pub(crate) const PROJECT_JSON: &str = ".claude/settings.json";
pub(crate) const LOCAL_JSON: &str = ".claude/settings.local.json";
pub(crate) const OPERATOR_TOML: &str = "~/.config/fleet.toml";

pub(crate) struct Machine {
    _root: TempDir,
    pub(crate) home: PathBuf,
    pub(crate) workspace: PathBuf,
    operator_toml: PathBuf,
}

impl Machine {
    /// Names start at the workspace, or at `~/`.
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let root = TempDir::new().expect("a folder");
        let home = root.path().canonicalize().expect("a real path").join("home");
        let (workspace, operator_toml) = (home.join("code/app"), home.join(".config/fleet.toml"));
        fs::create_dir_all(&workspace).expect("a workspace");
        let machine = Self { _root: root, home, workspace, operator_toml };
        files.iter().for_each(|(name, text)| machine.write(name, text));
        machine
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        let in_home = name.strip_prefix("~/").map(|rest| self.home.join(rest));
        let path = in_home.unwrap_or_else(|| self.workspace.join(name));
        fs::create_dir_all(path.parent().expect("a parent")).expect("its folder");
        path
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).expect("a file");
    }

    pub(crate) fn link(&self, name: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(name)).expect("a link");
    }

    pub(crate) fn request<'a>(&'a self, sources: Option<&'a [SettingSource]>) -> Request<'a> {
        Request {
            workspace: &self.workspace,
            home: Some(&self.home),
            sources,
            settings: None,
            mcp_configs: &[],
            strict_mcp: false,
            project_only: false,
            fleet_toml: Some(&self.operator_toml),
            variable: &|name| match name {
                "UNSET" => None,
                "EMPTY" => Some(String::new()),
                _ => Some(format!("<{name}>")),
            },
        }
    }

    pub(crate) fn load(&self, sources: Option<&[SettingSource]>) -> Settings {
        load(&self.request(sources)).expect("settings")
    }

    /// The error, with paths from the workspace.
    pub(crate) fn mistake(&self, sources: Option<&[SettingSource]>) -> String {
        let error: SettingsError = load(&self.request(sources)).err().expect("a mistake");
        error.to_string().replace(&format!("{}/", self.workspace.display()), "")
    }
}

/// There is one note for each part, in order.
#[track_caller]
pub(crate) fn assert_notes(settings: &Settings, parts: &[&str]) {
    let notes = &settings.notes;
    let fits = notes.iter().zip(parts).all(|(note, part)| note.contains(part));
    assert!(fits && notes.len() == parts.len(), "{notes:#?}");
}
