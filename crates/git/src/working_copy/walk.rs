//! Finds the paths that a snapshot covers. Git would stop at a nested repository, and wait on a pipe.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::ops::Bound::{Included, Unbounded};
use std::os::unix::ffi::OsStrExt;

use bstr::{BStr, BString, ByteSlice};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::folder::{Folder, Kind, MAX_DEPTH, unless_gone};
use super::index::{Stamp, Versions};
use crate::error::could_not_at;
use crate::{GitError, tree};

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

/// Lists files, symlinks and empty folders. Those of `base` and those that are `kept` are never ignored.
pub(super) fn list(
    root: &Folder,
    base: &Versions,
    kept: &BTreeSet<BString>,
) -> Result<BTreeMap<BString, Stamp>, GitError> {
    Walk { base, kept, obeys_rules: true, rules: Vec::new(), found: Vec::new() }.run(root)
}

/// As [`list`], but nothing is ignored.
pub(super) fn list_all(root: &Folder) -> Result<BTreeMap<BString, Stamp>, GitError> {
    let (base, kept) = (&Versions::new(), &BTreeSet::new());
    Walk { base, kept, obeys_rules: false, rules: Vec::new(), found: Vec::new() }.run(root)
}

/// Whether any path starts with `prefix`.
pub(super) fn has_below<T>(paths: &BTreeMap<BString, T>, prefix: &[u8]) -> bool {
    let mut later = paths.range::<BStr, _>((Included(prefix.as_bstr()), Unbounded));
    later.next().is_some_and(|(path, _)| path.starts_with(prefix))
}

struct Walk<'a> {
    base: &'a Versions,
    kept: &'a BTreeSet<BString>,
    obeys_rules: bool,
    /// For each folder that is open, the length of its path and its ignore rules.
    rules: Vec<(usize, Option<Gitignore>)>,
    found: Vec<(BString, Stamp)>,
}

impl Walk<'_> {
    fn run(mut self, root: &Folder) -> Result<BTreeMap<BString, Stamp>, GitError> {
        self.visit(root, b"", false)?;
        Ok(self.found.into_iter().collect())
    }

    /// Says whether the folder holds anything at all.
    fn visit(&mut self, folder: &Folder, prefix: &[u8], ignored: bool) -> Result<bool, GitError> {
        let failed = could_not_at("read", prefix);
        if self.rules.len() > MAX_DEPTH {
            return Err(failed(io::Error::other(format!("it is over {MAX_DEPTH} folders deep"))));
        }
        let entries = folder.entries().map_err(&failed)?;
        let has_rules =
            self.obeys_rules && !ignored && entries.iter().any(|(name, _)| name == ".gitignore");
        let rules = if has_rules { read_rules(folder).map_err(&failed)? } else { None };
        self.rules.push((prefix.len(), rules));
        for (name, facts) in &entries {
            let Some(stamp) = Stamp::of(facts).filter(|_| tree::is_safe(name)) else { continue };
            let path = BString::from([prefix, name].concat());
            let is_folder = stamp.kind == Kind::Folder;
            if !is_folder && self.base.contains_key(&path) {
                self.found.push((path, stamp));
                continue;
            }
            let ignored = ignored || self.is_ignored(&path, is_folder);
            let is_wanted = !ignored || self.base.contains_key(&path) || self.kept.contains(&path);
            if is_folder {
                let below = BString::from([&path[..], b"/"].concat());
                if !is_wanted && !self.wants_any_below(&below) {
                    continue;
                }
                let child = unless_gone(folder.child(name)).map_err(could_not_at("read", &path))?;
                let Some(child) = child else { continue };
                if self.visit(&child, &below, ignored)? {
                    continue;
                }
            }
            if is_wanted {
                self.found.push((path, stamp));
            }
        }
        self.rules.pop();
        Ok(!entries.is_empty())
    }

    fn wants_any_below(&self, prefix: &BString) -> bool {
        let next_kept = self.kept.range::<BString, _>(prefix..).next();
        has_below(self.base, prefix) || next_kept.is_some_and(|path| path.starts_with(prefix))
    }

    fn is_ignored(&self, path: &[u8], is_folder: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().filter_map(|(start, rules)| {
            Some(rules.as_ref()?.matched(OsStr::from_bytes(&path[*start..]), is_folder))
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// A rule that cannot be understood ignores nothing, so it costs space rather than work.
fn read_rules(folder: &Folder) -> io::Result<Option<Gitignore>> {
    let text = folder.read(b".gitignore", Kind::File, MAX_IGNORE_FILE_BYTES + 1)?;
    let Some(text) = text.filter(|text| text.len() as u64 <= MAX_IGNORE_FILE_BYTES) else {
        return Ok(None);
    };
    let mut rules = GitignoreBuilder::new(".");
    for line in text.to_str_lossy().trim_start_matches('\u{feff}').lines() {
        // To git, braces are plain letters.
        let line = line.replace("\\{", "{").replace("\\}", "}");
        rules.add_line(None, &line.replace('{', "\\{").replace('}', "\\}")).ok();
    }
    Ok(rules.build().ok())
}
