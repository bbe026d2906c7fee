//! Which paths are copied: those that git would not ignore.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_std::fs::Dir;
use fleet_tools::limits::MAX_IGNORE_FILE_BYTES;
use ignore::{
    Match,
    gitignore::{Gitignore, GitignoreBuilder},
};

use super::{MAX_FILE_BYTES, store::read_entry};

/// The file whose rules hold for its folder.
pub const IGNORE_FILE: &str = ".gitignore";
/// How many ignore files stay parsed.
const MAX_PARSED: usize = 1_024;

/// What to copy, besides what was copied before and what no `.gitignore` excludes. No `.git` ever is.
#[derive(Clone)]
pub struct Selection {
    pub(super) wanted: HashSet<OsString>,
    pub(super) unwanted: HashSet<OsString>,
    pub(super) max_file_bytes: u64,
    pub(super) obeys_ignore_files: bool,
    pub(super) outer_rules: Vec<(PathBuf, Vec<u8>)>,
    former_rules: Option<PathBuf>,
    /// The names to look at in each folder, unless that is all of them.
    pub(super) scope: Option<HashMap<PathBuf, BTreeSet<OsString>>>,
    /// The folders in which everything is read, whatever the scope and the stamps say.
    pub(super) unseen: HashSet<PathBuf>,
    /// The inodes whose stamps say nothing, unless that is all of them.
    unstamped: Option<HashSet<u64>>,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            wanted: HashSet::new(),
            unwanted: HashSet::new(),
            max_file_bytes: MAX_FILE_BYTES,
            obeys_ignore_files: true,
            outer_rules: Vec::new(),
            former_rules: None,
            scope: None,
            unseen: HashSet::new(),
            unstamped: Some(HashSet::new()),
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
        Self::default().wanting([path.clone()]).within([path])
    }

    /// Looks at these paths and the folders above them only.
    pub(super) fn within(self, paths: impl IntoIterator<Item = OsString>) -> Self {
        let mut scope = HashMap::<_, BTreeSet<_>>::new();
        for path in paths {
            for step in Path::new(&path).ancestors() {
                let Some((folder, name)) = step.parent().zip(step.file_name()) else { break };
                if !scope.entry(folder.to_owned()).or_default().insert(name.to_owned()) {
                    break;
                }
            }
        }
        Self { scope: Some(scope), ..self }
    }

    /// Reads the files with these inodes, or with `None` all files, and all that is in these folders.
    pub(super) fn rereading(self, inodes: Option<HashSet<u64>>, folders: HashSet<PathBuf>) -> Self {
        Self { unstamped: inodes, unseen: folders, ..self }
    }

    pub(super) fn trusts_stamp_of(&self, inode: u64) -> bool {
        self.unstamped.as_ref().is_some_and(|inodes| !inodes.contains(&inode))
    }

    pub(super) fn looks_at(&self, path: &OsStr) -> bool {
        let (Some(scope), path) = (&self.scope, Path::new(path)) else { return true };
        let names = path.parent().and_then(|folder| scope.get(folder));
        names.zip(path.file_name()).is_some_and(|(names, name)| names.contains(name))
            || path.ancestors().any(|folder| self.unseen.contains(folder))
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

    /// Adds the texts of ignore files outside the folder, nearest first, each with the folder's path as its rules spell it.
    #[must_use]
    pub fn below(self, outer_rules: Vec<(PathBuf, Vec<u8>)>) -> Self {
        Self { outer_rules, ..self }
    }

    /// Also excludes what an ignore file once did. The earlier texts of `PATH` are the files in `store/PATH/`.
    #[must_use]
    pub fn remembering(self, store: PathBuf) -> Self {
        Self { former_rules: Some(store), ..self }
    }

    /// Each text that the ignore file of `folder`, which is at `path`, has or had. A missing file is an empty one.
    pub(super) fn rules_of(&self, folder: &Dir, path: &Path) -> Vec<Vec<u8>> {
        let present = read_entry(folder, OsStr::new(IGNORE_FILE), MAX_IGNORE_FILE_BYTES);
        let present = present.ok().flatten().map(|file| file.bytes).unwrap_or_default();
        let stored =
            self.former_rules.iter().flat_map(|it| it.join(path).join(IGNORE_FILE).read_dir());
        let former = stored.flatten().flatten().flat_map(|file| fs::read(file.path()));
        former.chain([present]).collect()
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
    pub(super) fn parse(&mut self, text: Vec<u8>) -> Arc<Gitignore> {
        if self.0.len() >= MAX_PARSED {
            self.0.clear();
        }
        let parse = |text: &Vec<u8>| {
            let mut rules = GitignoreBuilder::new(".");
            for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
                // As in git, a bad line matches nothing.
                let _ = rules.add_line(None, line);
            }
            Arc::new(rules.build().unwrap_or_else(|_| Gitignore::empty()))
        };
        self.0.entry(text).or_insert_with_key(parse).clone()
    }
}

/// Whether the versions of one ignore file exclude a path, or `None` if that is left to the files above.
///
/// Any of them can exclude it, but it takes all to make an exception, so a new version never lets more through.
pub(super) fn verdict(versions: &[Arc<Gitignore>], path: &Path, is_folder: bool) -> Option<bool> {
    let mut verdict = Some(false);
    for rules in versions {
        match rules.matched(path, is_folder) {
            Match::Ignore(_) => return Some(true),
            Match::None => verdict = None,
            Match::Whitelist(_) => {}
        }
    }
    verdict
}
