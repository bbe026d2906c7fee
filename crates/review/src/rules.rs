//! The project's rules, as they stood before the change.

use std::collections::{BTreeMap, BTreeSet};

use fleet_git::Comparison;
use fleet_settings::{MAX_FILE_BYTES, decode_text};

use crate::{ReviewError, imports::imports_of};

const MAX_IMPORT_DEPTH: usize = 5;
const MAX_IMPORTED_FILES: usize = 64;

/// With a part, this still leaves most of a context free.
const MAX_IMPORTED_BYTES_PER_PART: usize = 128 << 10;

/// A file's path, and its text or why it has none.
pub(crate) type BaseFile = (String, Result<String, ReviewError>);

/// Names a file in an error. Mending the one in the work tree would not help.
pub(crate) fn in_base(path: &str) -> String {
    format!("the base commit's copy of {path}")
}

/// The files of the base commit. A patch that fits no repository has none.
pub(crate) struct BaseTree<'a> {
    trees: Option<&'a Comparison>,
    paths: BTreeSet<String>,
}

impl<'a> BaseTree<'a> {
    pub(crate) fn new(trees: Option<&'a Comparison>) -> Result<Self, ReviewError> {
        Ok(Self {
            trees,
            paths: trees.map(Comparison::base_paths).transpose()?.into_iter().flatten().collect(),
        })
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    /// Each path that is a file, with its text.
    pub(crate) fn read(&self, paths: &[&str]) -> Result<Vec<BaseFile>, ReviewError> {
        let Some(trees) = self.trees.filter(|_| !paths.is_empty()) else { return Ok(Vec::new()) };
        let found = paths
            .iter()
            .zip(trees.base_files(paths, MAX_FILE_BYTES + 1)?)
            .filter_map(|(path, bytes)| Some((*path, bytes?)));
        let decode = |path, bytes: &[u8]| {
            decode_text(bytes).map_err(|cause| ReviewError::in_file(in_base(path), cause))
        };
        Ok(found.map(|(path, bytes)| (path.to_owned(), decode(path, &bytes))).collect())
    }

    /// The files of rules that govern these paths, outermost first.
    fn rule_files<'p>(&self, changed: impl Iterator<Item = &'p str>) -> Vec<&str> {
        let folders: BTreeSet<_> = changed
            .flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..=end]))
            .chain([""])
            .collect();
        let existing = |folder: &str, name: &str| {
            self.paths.get(&format!("{folder}{name}")).map(String::as_str)
        };
        let in_folder = |folder| {
            let general = ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"]
                .iter()
                .find_map(|name| existing(folder, name));
            general.into_iter().chain(existing(folder, "REVIEW.md"))
        };
        let mut files: Vec<_> = folders.into_iter().flat_map(in_folder).collect();
        files.dedup();
        files
    }

    /// For each group of changed paths, the text of the rules that govern it.
    pub(crate) fn rules_for(&self, groups: &[Vec<&str>]) -> Result<Vec<String>, ReviewError> {
        let files: Vec<_> =
            groups.iter().map(|group| self.rule_files(group.iter().copied())).collect();
        let wanted: BTreeSet<_> = files.iter().flatten().copied().collect();
        let mut texts = BTreeMap::new();
        for (path, text) in self.read(&Vec::from_iter(wanted))? {
            texts.insert(path, text?);
        }
        self.read_imports(&mut texts)?;
        Ok(files.iter().map(|files| quote_with_imports(files, &texts)).collect())
    }

    /// Adds the files that `texts` import. One that is missing or too large is only a mention.
    fn read_imports(&self, texts: &mut BTreeMap<String, String>) -> Result<(), ReviewError> {
        let most = texts.len() + MAX_IMPORTED_FILES;
        for _ in 0..MAX_IMPORT_DEPTH {
            let imported: BTreeSet<_> = (texts.iter())
                .flat_map(|(path, text)| imports_of(path, text))
                .filter(|path| self.paths.contains(path) && !texts.contains_key(path))
                .collect();
            let paths: Vec<_> =
                imported.iter().map(String::as_str).take(most - texts.len()).collect();
            let read = self.read(&paths)?.into_iter();
            texts.extend(read.filter_map(|(path, text)| Some((path, text.ok()?))));
        }
        Ok(())
    }
}

/// Each file once, followed by what it imports.
fn quote_with_imports(files: &[&str], texts: &BTreeMap<String, String>) -> String {
    let mut pending: Vec<_> = files.iter().rev().map(|path| (*path).to_owned()).collect();
    let (mut quoted, mut seen, mut room) =
        (String::new(), BTreeSet::new(), MAX_IMPORTED_BYTES_PER_PART);
    while let Some(path) = pending.pop() {
        let Some(text) = texts.get(&path).filter(|_| seen.insert(path.clone())) else { continue };
        if !files.contains(&path.as_str()) {
            let Some(left) = room.checked_sub(text.len()) else { continue };
            room = left;
        }
        quoted += &format!("<rules file={path:?}>\n{}\n</rules>\n\n", text.trim());
        pending.extend(imports_of(&path, text).into_iter().rev());
    }
    quoted
}
