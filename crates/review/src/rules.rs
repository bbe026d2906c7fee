//! The project's rules, as they stood before the change.

use std::collections::{BTreeMap, BTreeSet};

use fleet_git::Comparison;
use fleet_settings::{MAX_FILE_BYTES, decode_text};

use crate::ReviewError;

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
    pub(crate) fn read(&self, paths: &[&str]) -> Result<Vec<(String, String)>, ReviewError> {
        let Some(trees) = self.trees.filter(|_| !paths.is_empty()) else { return Ok(Vec::new()) };
        let found = paths
            .iter()
            .zip(trees.base_files(paths, MAX_FILE_BYTES + 1)?)
            .filter_map(|(path, bytes)| Some((*path, bytes?)));
        let decode = |path, bytes: &[u8]| {
            decode_text(bytes).map_err(|cause| ReviewError::in_file(path, cause))
        };
        found.map(|(path, bytes)| Ok((path.to_owned(), decode(path, &bytes)?))).collect()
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
        let texts: BTreeMap<_, _> = self.read(&Vec::from_iter(wanted))?.into_iter().collect();
        let quoted = |path: &&str| {
            Some(format!("<rules file={path:?}>\n{}\n</rules>\n\n", texts.get(*path)?.trim()))
        };
        Ok(files.iter().map(|files| files.iter().filter_map(quoted).collect()).collect())
    }
}
