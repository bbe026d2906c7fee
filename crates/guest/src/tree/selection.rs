//! Which paths are copied: those that git would not ignore.

use std::{
    collections::{HashMap, HashSet},
    ffi::{OsStr, OsString},
    path::Path,
    sync::Arc,
};

use cap_std::fs::Dir;
use fleet_tools::limits::MAX_IGNORE_FILE_BYTES;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{MAX_FILE_BYTES, store::read_entry};

/// How many ignore files stay parsed.
const MAX_PARSED: usize = 1_024;

/// What to copy, besides what was copied before and what no `.gitignore` excludes. No `.git` ever is.
#[derive(Clone)]
pub struct Selection {
    pub(super) wanted: HashSet<OsString>,
    pub(super) unwanted: HashSet<OsString>,
    pub(super) max_file_bytes: u64,
    pub(super) obeys_ignore_files: bool,
    is_narrow: bool,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            wanted: HashSet::new(),
            unwanted: HashSet::new(),
            max_file_bytes: MAX_FILE_BYTES,
            obeys_ignore_files: true,
            is_narrow: false,
        }
    }
}

impl Selection {
    /// Every path, whatever the ignore files say.
    pub fn everything() -> Self {
        Self { obeys_ignore_files: false, ..Self::default() }
    }

    /// One path and the folders above it. Nothing else is looked at.
    pub fn only(path: OsString) -> Self {
        Self { is_narrow: true, ..Self::default() }.wanting([path])
    }

    pub(super) fn looks_at(&self, path: &OsStr) -> bool {
        !self.is_narrow || self.wanted.contains(path)
    }

    /// Adds these relative paths, whatever excludes them.
    #[must_use]
    pub fn wanting(mut self, paths: impl IntoIterator<Item = OsString>) -> Self {
        for path in paths {
            for step in Path::new(&path).ancestors() {
                if !self.wanted.insert(step.into()) {
                    break;
                }
            }
        }
        self
    }

    /// Excludes these too.
    #[must_use]
    pub fn without(mut self, paths: impl IntoIterator<Item = OsString>) -> Self {
        self.unwanted.extend(paths);
        self
    }

    /// Changes the limit on one file's size.
    #[must_use]
    pub fn up_to(self, max_file_bytes: u64) -> Self {
        Self { max_file_bytes, ..self }
    }
}

/// Parsed ignore files, by their text. Parsing costs more than the rest of a scan.
#[derive(Default)]
pub(super) struct IgnoreFiles(HashMap<Vec<u8>, Arc<Gitignore>>);

impl IgnoreFiles {
    /// The rules of this folder's own file, for paths relative to the folder.
    pub(super) fn of(&mut self, folder: &Dir) -> Option<Arc<Gitignore>> {
        let file = read_entry(folder, OsStr::new(".gitignore"), MAX_IGNORE_FILE_BYTES).ok()??;
        if self.0.len() >= MAX_PARSED {
            self.0.clear();
        }
        let parse = |text: &Vec<u8>| {
            let mut rules = GitignoreBuilder::new(".");
            for line in String::from_utf8_lossy(text).lines() {
                // As in git, a bad line matches nothing.
                let _ = rules.add_line(None, line);
            }
            Arc::new(rules.build().unwrap_or_else(|_| Gitignore::empty()))
        };
        Some(self.0.entry(file.bytes).or_insert_with_key(parse).clone())
    }
}
