//! Where files are looked for, and where a project's files may lead.

use std::{
    collections::{HashSet, VecDeque},
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use crate::{SettingsError, denied::Denied, error::Notes, read_text_file};

/// The most entries looked at under one folder of agents, skills, commands or rules.
pub(crate) const MAX_FOLDER_ENTRIES: usize = 2_000;

/// The folders of one load, all canonical.
pub(crate) struct Places {
    pub(crate) workspace: PathBuf,
    pub(crate) home: Option<PathBuf>,
    /// The repository that holds the workspace, or else the workspace.
    pub(crate) project: PathBuf,
}

impl Places {
    pub(crate) fn new(workspace: &Path, home: Option<&Path>) -> Result<Self, SettingsError> {
        let workspace =
            workspace.canonicalize().map_err(|cause| SettingsError::in_file(workspace, cause))?;
        let home = home.and_then(|home| home.canonicalize().ok());
        let mut places = Self { project: workspace.clone(), workspace, home };
        let mut folders = places.workspace.ancestors().take_while(|folder| !places.is_wide(folder));
        if let Some(repository) = folders.find(|folder| folder.join(".git").exists()) {
            places.project = repository.to_owned();
        }
        Ok(places)
    }

    /// Whether a folder is too wide to be one project: the root, the home folder or one above it.
    pub(crate) fn is_wide(&self, folder: &Path) -> bool {
        folder.parent().is_none() || self.home.as_ref().is_some_and(|home| home.starts_with(folder))
    }

    /// A path as someone wrote it, with `~` for the home folder.
    pub(crate) fn join(&self, base: &Path, written: &str) -> PathBuf {
        match (Path::new(written).strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => base.join(written),
        }
    }
}

/// Where a source's files may lead.
#[derive(Clone, Copy)]
pub(crate) enum Reach<'a> {
    /// The user's and the operator's files.
    Anywhere,
    /// A project's files.
    Within { root: &'a Path, denied: &'a Denied<'a> },
}

/// A file that has been read.
pub(crate) struct TextFile {
    /// Where it was looked for.
    pub(crate) name: String,
    /// Where it is, once links are followed.
    pub(crate) real: PathBuf,
    pub(crate) text: String,
}

/// Whether there is anything at a path, if only a broken link.
pub(crate) fn is_present(path: &Path) -> Result<bool, SettingsError> {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    match path.symlink_metadata() {
        Ok(_) => Ok(true),
        Err(cause) => match cause.kind() {
            NotFound | NotADirectory | InvalidFilename | InvalidInput => Ok(false),
            _ => Err(SettingsError::in_file(path, cause)),
        },
    }
}

impl Reach<'_> {
    /// Reads a file that is looked for by name, if it exists.
    pub(crate) fn read(self, path: &Path) -> Result<Option<TextFile>, SettingsError> {
        let Some(real) = self.resolve(path)? else { return Ok(None) };
        // A rule that keeps the model out of `.claude` is not meant to unload it.
        if real != path {
            self.refuse_denied(path, &real)?;
        }
        read(path, real).map(Some)
    }

    /// Reads a file that another one names, if it exists and is not a folder.
    pub(crate) fn import(self, path: &Path) -> Result<Option<TextFile>, SettingsError> {
        if path.is_dir() {
            return Ok(None);
        }
        let Some(real) = self.resolve(path)? else { return Ok(None) };
        self.refuse_denied(path, &real)?;
        read(path, real).map(Some)
    }

    /// The entries of a folder that are not hidden, in order of name.
    pub(crate) fn list(self, folder: &Path) -> Result<Vec<PathBuf>, SettingsError> {
        let Some(real) = self.resolve(folder)? else { return Ok(Vec::new()) };
        let names = fs::read_dir(real).and_then(|entries| {
            entries.take(MAX_FOLDER_ENTRIES + 1).map(|entry| Ok(entry?.file_name())).collect()
        });
        let mut names: Vec<_> = names.map_err(|cause| SettingsError::in_file(folder, cause))?;
        if names.len() > MAX_FOLDER_ENTRIES {
            return Err(crowded(folder));
        }
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        Ok(names.iter().map(|name| folder.join(name)).collect())
    }

    /// Every Markdown file under a folder, the shallowest first.
    pub(crate) fn markdown_under(self, top: &Path, notes: &mut Notes) -> Vec<PathBuf> {
        let (mut files, mut visited, mut looked_at) = (Vec::new(), HashSet::new(), 0);
        let mut folders = VecDeque::from([top.to_owned()]);
        while let Some(folder) = folders.pop_front() {
            let entries = self.list(&folder).map_err(|cause| notes.skipped(cause));
            for path in entries.unwrap_or_default() {
                looked_at += 1;
                if looked_at > MAX_FOLDER_ENTRIES {
                    notes.skipped(crowded(top));
                    return Vec::new();
                } else if path.is_dir() {
                    // A link may lead back to a folder above it.
                    visited.extend(folder.canonicalize());
                    if path.canonicalize().is_ok_and(|real| visited.insert(real)) {
                        folders.push_back(path);
                    }
                } else if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")) {
                    files.push(path);
                }
            }
        }
        files
    }

    fn resolve(self, path: &Path) -> Result<Option<PathBuf>, SettingsError> {
        if !is_present(path)? {
            return Ok(None);
        }
        let refused = |problem: &str| SettingsError::in_file(path, problem);
        let real = path
            .canonicalize()
            .map_err(|cause| refused(&format!("its link cannot be followed: {cause}")))?;
        if let Self::Within { root, .. } = self {
            let inside =
                real.strip_prefix(root).map_err(|_| refused("it leads outside the project"))?;
            if inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
                return Err(refused("it leads into .git"));
            }
        }
        Ok(Some(real))
    }

    fn refuse_denied(self, path: &Path, real: &Path) -> Result<(), SettingsError> {
        match self {
            Self::Within { denied, .. } if denied.names(path, real) => {
                Err(SettingsError::in_file(path, "a deny rule covers it"))
            }
            Self::Within { .. } | Self::Anywhere => Ok(()),
        }
    }
}

fn read(path: &Path, real: PathBuf) -> Result<TextFile, SettingsError> {
    let text = read_text_file(&real).map_err(|cause| SettingsError::in_file(path, cause))?;
    Ok(TextFile { name: path.to_string_lossy().into_owned(), real, text })
}

fn crowded(folder: &Path) -> SettingsError {
    SettingsError::in_file(folder, format!("it holds more than {MAX_FOLDER_ENTRIES} entries"))
}
