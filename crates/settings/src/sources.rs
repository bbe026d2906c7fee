//! Which files each source has, and what to say of those that are left out.

use std::path::{Path, PathBuf};

use crate::{
    Request, SettingSource,
    error::Notes,
    places::{Places, is_present},
};

/// The sources that load in full.
pub(crate) struct Sources<'a> {
    pub(crate) places: &'a Places,
    /// The user's `.claude`.
    pub(crate) user: Option<PathBuf>,
    /// The project's `.claude`, whether or not it loads, unless it is the user's.
    pub(crate) project_folder: Option<PathBuf>,
    pub(crate) project: bool,
    pub(crate) local: bool,
    /// Whether nobody chose, so that the project gives its deny and ask rules only.
    pub(crate) by_default: bool,
    project_only: bool,
}

/// What the default sources left out.
#[derive(Default)]
pub(crate) struct Skipped {
    names: Vec<String>,
    any_local: bool,
}

impl<'a> Sources<'a> {
    pub(crate) fn choose(request: &Request<'_>, places: &'a Places, notes: &mut Notes) -> Self {
        let named = request.sources.unwrap_or(&[SettingSource::User]);
        let home = places.home.as_ref().filter(|_| named.contains(&SettingSource::User));
        let mut user = home.map(|home| home.join(".claude"));
        if let Some(folder) = &user
            && let Err(cause) = is_present(folder)
        {
            // Containers often run with a HOME that belongs to someone else.
            notes.skipped(cause);
            user = None;
        }
        Self {
            places,
            project_folder: (home != Some(&places.workspace))
                .then(|| places.workspace.join(".claude")),
            user,
            project: named.contains(&SettingSource::Project),
            local: named.contains(&SettingSource::Local),
            by_default: request.sources.is_none(),
            project_only: request.project_only,
        }
    }

    /// A source's instruction files from the root down, each with the folder that confines it.
    pub(crate) fn instruction_files(&self, source: SettingSource) -> Vec<(PathBuf, PathBuf)> {
        let (places, mut files) = (self.places, Vec::new());
        let in_reach = |folder: &&Path| !self.project_only || folder.starts_with(&places.project);
        for folder in
            Vec::from_iter(places.workspace.ancestors().take_while(in_reach)).into_iter().rev()
        {
            for path in self.instruction_files_in(folder, source) {
                // A file above the project reaches its own folder, unless that holds far more.
                let root = match folder {
                    _ if folder.starts_with(&places.project) => places.project.clone(),
                    _ if places.is_wide(folder) => path.clone(),
                    _ => folder.to_owned(),
                };
                files.push((path, root));
            }
        }
        files
    }

    fn instruction_files_in(&self, folder: &Path, source: SettingSource) -> Vec<PathBuf> {
        let present = |name| Some(folder.join(name)).filter(|path| is_present(path) == Ok(true));
        if source == SettingSource::Local {
            return Vec::from_iter(present("CLAUDE.local.md"));
        }
        let mut files = Vec::from_iter(present("CLAUDE.md"));
        let is_home = self.places.home.as_deref() == Some(folder);
        if !is_home || (folder == self.places.workspace && self.project_folder.is_some()) {
            files.extend(present(".claude/CLAUDE.md"));
        }
        if files.is_empty() { Vec::from_iter(present("AGENTS.md")) } else { files }
    }

    /// The one note on what the project has and the default sources leave out.
    pub(crate) fn skipped_note(&self, mut skipped: Skipped, strict_mcp: bool) -> Option<String> {
        for source in [SettingSource::Project, SettingSource::Local] {
            for (path, _) in self.instruction_files(source) {
                skipped.add(source, self.shown(&path));
            }
        }
        let folders = self.project_folder.iter().flat_map(|claude| {
            ["rules", "agents", "skills", "commands"].map(|name| claude.join(name))
        });
        let servers = (!strict_mcp).then(|| self.places.workspace.join(".mcp.json"));
        for path in folders.chain(servers).filter(|path| is_present(path) == Ok(true)) {
            skipped.add(SettingSource::Project, self.shown(&path));
        }
        let local = if skipped.any_local { ",local" } else { "" };
        (!skipped.names.is_empty()).then(|| {
            format!(
                "Only this project's deny and ask rules were loaded. Skipped: {}. \
                 If you trust it, pass --setting-sources user,project{local}",
                skipped.names.join(", ")
            )
        })
    }

    pub(crate) fn shown(&self, path: &Path) -> String {
        let path = path.strip_prefix(&self.places.workspace).unwrap_or(path);
        path.to_string_lossy().replace(char::is_control, " ")
    }
}

impl Skipped {
    pub(crate) fn add(&mut self, source: SettingSource, name: String) {
        self.any_local |= source == SettingSource::Local;
        self.names.push(name);
    }
}
