//! Finds what has changed since both sides last agreed.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use ignore::gitignore::Gitignore;
use serde::{Deserialize, Serialize};

use super::{
    Change, Kind, Known, MAX_ENTRIES, Selection, Tree,
    change::is_plain,
    selection::{IgnoreFiles, verdict},
    store::{closed_bits, kind_of, read_at},
};

/// A file system's clock may be this coarse, so a younger file could change again and keep its times.
const SETTLED: Duration = Duration::from_secs(2);

/// Changes whenever a file does.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp([i64; 6]);

impl Stamp {
    /// The second before which files have settled.
    pub(crate) fn horizon() -> i64 {
        UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(SETTLED).as_secs().cast_signed()
    }

    pub(crate) fn of(file: &Metadata, horizon: i64) -> Option<Self> {
        let (inode, size) = (file.ino().cast_signed(), file.size().cast_signed());
        let stamp = [inode, size, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
        (file.mtime() < horizon).then_some(Self(stamp))
    }
}

/// A path that is new, or may have changed.
struct Found {
    path: OsString,
    kind: Kind,
    stamp: Option<Stamp>,
}

/// A folder on the way down, whose ignore file is read only if an unknown path turns up below it.
struct Level {
    folder: Dir,
    path: PathBuf,
    is_unseen: bool,
    is_ignored: Option<bool>,
    rules: Option<Vec<Arc<Gitignore>>>,
}

struct Scan<'a> {
    known: &'a mut BTreeMap<OsString, Known>,
    number: u64,
    horizon: i64,
    entries: usize,
    selection: &'a Selection,
    ignore_files: &'a mut IgnoreFiles,
    outer_rules: Vec<(&'a Path, Arc<Gitignore>)>,
    levels: Vec<Level>,
    found: Vec<Found>,
    /// Folders that could not be listed. What they held is not taken for deleted.
    closed: Vec<OsString>,
}

impl Scan<'_> {
    fn visit(&mut self, folder: Dir, path: PathBuf) -> io::Result<()> {
        let is_unseen = self.levels.last().is_some_and(|above| above.is_unseen)
            || self.selection.unseen.contains(&path);
        let names: Vec<_> = match self.selection.scope.as_ref().filter(|_| !is_unseen) {
            Some(scope) => scope.get(&path).into_iter().flatten().cloned().collect(),
            None => folder.entries()?.map(|it| Ok(it?.file_name())).collect::<io::Result<_>>()?,
        };
        let depth = self.levels.len();
        let is_ignored = (depth == 0).then_some(false);
        self.levels.push(Level { folder, path, is_unseen, is_ignored, rules: None });
        for name in names {
            let path = self.levels[depth].path.join(&name);
            if self.note(Path::new(&name), &path, depth)? == Some(Kind::Folder) {
                let below = self.levels[depth].folder.open_dir_nofollow(&name);
                match below.and_then(|below| self.visit(below, path.clone())) {
                    Err(error) if error.kind() == io::ErrorKind::QuotaExceeded => {
                        return Err(error);
                    }
                    Err(_) => self.closed.push(path.into()),
                    Ok(()) => {}
                }
                self.levels.truncate(depth + 1);
            }
        }
        Ok(())
    }

    /// Takes in one entry, and gives its kind if it is copied.
    fn note(&mut self, name: &Path, path: &Path, depth: usize) -> io::Result<Option<Kind>> {
        use io::ErrorKind::{InvalidFilename, InvalidInput, NotFound};
        let metadata = match self.levels[depth].folder.symlink_metadata(name) {
            Err(error) if matches!(error.kind(), NotFound | InvalidFilename | InvalidInput) => {
                return Ok(None);
            }
            metadata => metadata?,
        };
        let Some(kind) = kind_of(&metadata) else { return Ok(None) };
        let (stamp, is_folder) = (Stamp::of(&metadata, self.horizon), kind == Kind::Folder);
        let is_same = match self.known.get_mut(path.as_os_str()) {
            // What has become a folder, or has ceased to be one, must go before it comes again.
            Some(known) if is_folder != (known.version.0 == Kind::Folder) => false,
            Some(known) => {
                known.seen_by = self.number;
                // A scan of a part starts with all that is known counted.
                self.entries += usize::from(self.selection.scope.is_none());
                let is_trusted =
                    !self.levels[depth].is_unseen && self.selection.trusts_stamp_of(metadata.ino());
                known.closed == closed_bits(&metadata)
                    && (is_folder || (is_trusted && stamp.is_some() && known.stamp == stamp))
            }
            None => {
                if !self.takes_on(path, is_folder, depth) {
                    return Ok(None);
                }
                self.entries += 1;
                false
            }
        };
        if self.entries > MAX_ENTRIES {
            let problem = format!("it has more than {MAX_ENTRIES} files that are not ignored");
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, problem));
        }
        self.found.extend((!is_same).then(|| Found { path: path.into(), kind, stamp }));
        Ok(Some(kind))
    }

    fn takes_on(&mut self, path: &Path, is_folder: bool, depth: usize) -> bool {
        let is_git = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"));
        let is_wanted = self.selection.wanted.contains(path.as_os_str());
        !is_git && is_plain(path) && (is_wanted || !self.is_ignored(path, is_folder, depth))
    }

    /// Whether `path`, which is in the folder at `depth`, or any folder above it, is excluded.
    fn is_ignored(&mut self, path: &Path, is_folder: bool, depth: usize) -> bool {
        let parent_is_ignored = self.levels[depth]
            .is_ignored
            .unwrap_or_else(|| self.is_ignored(&self.levels[depth].path.clone(), true, depth - 1));
        self.levels[depth].is_ignored = Some(parent_is_ignored);
        let nearest_verdict = |level: &mut Level| {
            let rules = level.rules.get_or_insert_with(|| {
                let texts = self.selection.rules_of(&level.folder, &level.path);
                texts.into_iter().map(|text| self.ignore_files.parse(text)).collect()
            });
            verdict(rules, path.strip_prefix(&level.path).ok()?, is_folder)
        };
        let outer_verdict = || {
            self.outer_rules.iter().find_map(|(prefix, rules)| {
                verdict(std::slice::from_ref(rules), &prefix.join(path), is_folder)
            })
        };
        parent_is_ignored
            || self.selection.unwanted.contains(path.as_os_str())
            || self.selection.obeys_ignore_files
                && self.levels[..=depth]
                    .iter_mut()
                    .rev()
                    .find_map(nearest_verdict)
                    .or_else(outer_verdict)
                    .unwrap_or(false)
    }
}

impl Tree {
    /// Gives each change to `send`, in an order in which they can be applied, and agrees on it.
    pub(super) fn compare(
        &mut self,
        selection: &Selection,
        send: &mut dyn FnMut(Change) -> io::Result<()>,
    ) -> io::Result<Vec<OsString>> {
        let (levels, found, closed) = Default::default();
        self.scans += 1;
        let (known, ignore_files) = (&mut self.known, &mut self.ignore_files);
        let (number, horizon) = (self.scans, Stamp::horizon());
        let outer = selection.outer_rules.iter();
        let outer_rules =
            outer.map(|(prefix, text)| (&**prefix, ignore_files.parse(text.clone()))).collect();
        let mut scan = Scan {
            entries: if selection.scope.is_some() { known.len() } else { 0 },
            known,
            number,
            horizon,
            selection,
            ignore_files,
            outer_rules,
            levels,
            found,
            closed,
        };
        scan.visit(self.root.try_clone()?, PathBuf::new())?;
        let Scan { mut found, closed: mut left_out, .. } = scan;

        for path in self.gone(selection, &left_out) {
            self.known.remove(&path);
            send(Change::Set(path, None))?;
        }
        // Links go last, so that the other side has their targets to judge them by.
        found.sort_by_key(|entry| entry.kind == Kind::Link);
        for Found { path, stamp, .. } in found {
            match read_at(&self.root, &path, selection.max_file_bytes) {
                Ok(Some(content)) => {
                    let now = Known::of(&content, stamp);
                    let is_news =
                        |old: &Known| old.version != now.version || now.closed & !old.closed != 0;
                    if self.known.get(&path).is_none_or(is_news) {
                        send(Change::Set(path.clone(), Some(content)))?;
                    }
                    self.known.insert(path, now);
                }
                Ok(None) => {}
                Err(_) => left_out.push(path),
            }
        }

        let looked_at = |path: &mut OsString| selection.looks_at(path);
        let earlier: HashSet<_> = self.left_out.extract_if(.., looked_at).collect();
        self.left_out.extend_from_slice(&left_out);
        left_out.retain(|path| !earlier.contains(path));
        left_out.iter().try_for_each(|path| send(Change::LeftOut(path.clone())))?;
        Ok(left_out)
    }

    /// The known paths that are missing, or are folders on one side only. What a folder held comes before the folder.
    fn gone(&self, selection: &Selection, closed: &[OsString]) -> Vec<OsString> {
        let closed: HashSet<_> = closed.iter().map(Path::new).collect();
        let is_gone = |(path, known): &(&OsString, &Known)| {
            known.seen_by != self.scans
                && !Path::new(path).ancestors().skip(1).any(|folder| closed.contains(folder))
        };
        let Some(scope) =
            selection.scope.as_ref().filter(|_| !selection.unseen.contains(Path::new("")))
        else {
            return self.known.iter().rev().filter(is_gone).map(|(path, _)| path.clone()).collect();
        };
        let below = |folder: &OsStr| {
            // `0` comes next after `/`.
            let [first, end] = ["/", "0"].map(|last| OsString::from_iter([folder, last.as_ref()]));
            self.known.range(first..end)
        };
        let paths = scope.iter().flat_map(|(folder, names)| names.iter().map(|it| folder.join(it)));
        let known = paths.filter_map(|path| self.known.get_key_value(path.as_os_str()));
        let unseen = selection.unseen.iter().flat_map(|folder| below(folder.as_os_str()));
        let mut gone = BTreeSet::new();
        for (path, _) in known.chain(unseen).filter(is_gone) {
            gone.extend(below(path).map(|(below, _)| below).chain([path]));
        }
        gone.into_iter().rev().cloned().collect()
    }
}
