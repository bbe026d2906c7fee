//! Which untracked files belong to the change. Its own ignore rules cannot keep source code out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use super::settings::Settings;
use super::stage::Stage;
use super::{caches, credentials};
use crate::blobs::{self, Request};
use crate::command::fields;
use crate::scratch::Scratch;
use crate::tree::{self, Listing};
use crate::{GitError, LeftOut, MAX_FILE_BYTES, MAX_HIDDEN_FOLDER_FILES};

#[derive(Default)]
pub(super) struct Untracked {
    pub(super) files: Vec<BString>,
    pub(super) left_out: BTreeMap<BString, LeftOut>,
}

pub(super) fn find(
    scratch: &Scratch,
    stage: &Stage,
    base: &Listing,
    settings: &Settings,
) -> Result<Untracked, GitError> {
    let mut found = Untracked::default();
    // The temporary folder may itself lie in the work tree.
    let own_folder = scratch.root().canonicalize().unwrap_or_else(|_| scratch.root().into());
    let mut list = |rules: [&OsStr; 2]| -> Result<BTreeSet<BString>, GitError> {
        let users = settings
            .ignore_files
            .iter()
            .flat_map(|file| ["--exclude-from".as_ref(), file.as_os_str()]);
        let listed =
            stage.git("ls-files").args(["--others", "-z"]).args(users).args(rules).finish()?;
        for folder in listed.warnings.lines().filter_map(unopened_folder) {
            found.left_out.insert(folder.into(), LeftOut::missed(folder, "unreadable folder"));
        }
        let paths =
            fields(&listed.output).filter(|path| !stage.file(path).starts_with(&own_folder));
        Ok(paths.map(BString::from).collect())
    };
    let visible = list(["--exclude-per-directory".as_ref(), ".gitignore".as_ref()])?;
    let by_base = list(["--exclude-from".as_ref(), write_rules_of(scratch, base)?.as_os_str()])?;

    for path in &visible {
        found.admit(
            path,
            credentials::is_credential(path).then_some("untracked, and named like a credential"),
        );
    }
    let hidden: Vec<_> = by_base.difference(&visible).collect();
    if !hidden.is_empty() {
        found.admit_hidden(stage, &hidden, &visible)?;
    }
    Ok(found)
}

impl Untracked {
    fn admit(&mut self, path: &BString, objection: Option<&str>) {
        if path.ends_with(b"/") {
            self.skip(path, "a separate git repository");
        } else if let Some(reason) = objection {
            self.skip(path, reason);
        } else {
            self.files.push(path.clone());
        }
    }

    fn skip(&mut self, path: &[u8], reason: &str) {
        self.left_out.entry(path.into()).or_insert_with(|| LeftOut::skipped(path, reason));
    }

    /// Takes in source code that only the change's own rules ignore, short of secrets and bulk.
    fn admit_hidden(
        &mut self,
        stage: &Stage,
        hidden: &[&BString],
        visible: &BTreeSet<BString>,
    ) -> Result<(), GitError> {
        let tracked = stage.git("ls-files").args(["-z"]).bytes()?;
        let in_view = fields(&tracked).chain(visible.iter().map(|path| path.as_slice()));
        // A cache's own `.gitignore` may be in view while all else in it is hidden.
        let in_use: HashSet<_> = in_view
            .filter(|path| tree::file_name(path) != b".gitignore")
            .flat_map(tree::folders)
            .collect();
        let hidden_folders = |path| tree::folders(path).filter(|folder| !in_use.contains(folder));

        let mut below = HashMap::<_, Vec<_>>::new();
        for &path in hidden {
            hidden_folders(path).for_each(|folder| below.entry(folder).or_default().push(path));
        }
        // Anyone can name or tag a folder as a cache, so that alone hides no source.
        let is_bulk_or_data = |paths: &[&BString]| {
            paths.len() > MAX_HIDDEN_FOLDER_FILES
                || !paths.iter().any(|path| credentials::is_plain_source(path))
        };
        let caches: HashSet<_> = (below.into_iter())
            .filter(|(folder, paths)| {
                is_bulk_or_data(paths) && caches::is_cache(&stage.file(folder))
            })
            .map(|(folder, _)| folder)
            .collect();
        let mut by_folder = HashMap::<_, Vec<_>>::new();
        for &path in hidden {
            match hidden_folders(path).find(|folder| caches.contains(folder)) {
                Some(cache) => self.skip(cache, "a newly ignored tool cache or environment"),
                None => by_folder.entry(hidden_folders(path).next()).or_default().push(path),
            }
        }
        for (folder, paths) in by_folder {
            match folder {
                Some(folder) if paths.len() > MAX_HIDDEN_FOLDER_FILES => {
                    self.skip(folder, &format!("a newly ignored folder of {} files", paths.len()));
                }
                _ => {
                    for path in paths {
                        let reason = "newly ignored, and may be private";
                        self.admit(path, (!credentials::is_plain_source(path)).then_some(reason));
                    }
                }
            }
        }
        Ok(())
    }
}

fn unopened_folder(warning: &str) -> Option<&str> {
    Some(warning.strip_prefix("warning: could not open directory '")?.rsplit_once("': ")?.0)
}

/// Joins the base's ignore files into one, since git reads per-folder ones only from the work tree.
fn write_rules_of(scratch: &Scratch, base: &Listing) -> Result<PathBuf, GitError> {
    let is_usable =
        |entry: &&tree::Entry| entry.is_file_named(".gitignore") && !entry.path.contains(&b'\n');
    let mut files: Vec<_> = base.entries.iter().filter(is_usable).collect();
    // The last matching rule wins, so deeper files must come later.
    files.sort_by_key(|entry| entry.path.len());
    let requests: Vec<_> = files.iter().map(|entry| Request::Id(&entry.id)).collect();
    let mut rules = Vec::new();
    blobs::each(scratch, &requests, MAX_FILE_BYTES, |at, content| {
        let folder = tree::folders(&files[at].path).last().unwrap_or_default();
        let lines = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content).lines();
        rules.extend(lines.filter_map(|rule| from_root(folder, rule)).flatten());
        Ok(())
    })?;
    scratch.write("base-ignore", &rules)
}

/// Rewrites a rule of the ignore file in `folder` to mean the same in one at the root.
fn from_root(folder: &[u8], rule: &[u8]) -> Option<Vec<u8>> {
    if folder.is_empty() {
        return Some([rule, b"\n"].concat());
    }
    let (negation, pattern) = rule.split_at(usize::from(rule.starts_with(b"!")));
    let name = pattern.trim_end_with(|letter| letter == ' ' || letter == '/');
    if name.is_empty() || rule.starts_with(b"#") {
        return None;
    }
    let mut literal_folder = Vec::new();
    for &byte in folder {
        literal_folder.extend(b"*?[\\".contains(&byte).then_some(b'\\'));
        literal_folder.push(byte);
    }
    let any_depth: &[u8] = if name.contains(&b'/') { b"" } else { b"**/" };
    let pattern = pattern.strip_prefix(b"/").unwrap_or(pattern);
    Some([negation, b"/", &literal_folder, any_depth, pattern, b"\n"].concat())
}
