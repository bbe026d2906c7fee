//! Finds what has changed since both sides last agreed.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use ignore::gitignore::Gitignore;

use super::{
    Change, Kind, Known, MAX_ENTRIES, Selection, Tree,
    change::is_plain,
    selection::IgnoreFiles,
    store::{kind_of, read_at},
};

/// A file system's clock may be this coarse, so a younger file could change again and keep its times.
const SETTLED: Duration = Duration::from_secs(2);

/// Changes whenever a file does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp([i64; 6]);

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Option<Self> {
        let modified =
            UNIX_EPOCH.checked_add(Duration::from_secs(file.mtime().try_into().ok()?))?;
        let (inode, size) = (file.ino().cast_signed(), file.size().cast_signed());
        let stamp = [inode, size, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
        (modified.elapsed().ok()? > SETTLED).then_some(Self(stamp))
    }
}

struct Found {
    path: OsString,
    kind: Kind,
    stamp: Option<Stamp>,
}

/// A folder on the way down, whose ignore file is read only if an unknown path turns up below it.
struct Level {
    folder: Dir,
    path: PathBuf,
    is_ignored: Option<bool>,
    rules: Option<Option<Arc<Gitignore>>>,
}

struct Scan<'a> {
    known: &'a BTreeMap<OsString, Known>,
    selection: &'a Selection,
    ignore_files: &'a mut IgnoreFiles,
    levels: Vec<Level>,
    found: Vec<Found>,
    /// Folders that could not be listed. What they held is not taken for deleted.
    closed: Vec<OsString>,
}

impl Scan<'_> {
    fn visit(&mut self, folder: Dir, path: PathBuf) -> io::Result<()> {
        let (entries, depth) = (folder.entries()?, self.levels.len());
        let is_ignored = (depth == 0).then_some(false);
        self.levels.push(Level { folder, path, is_ignored, rules: None });
        for entry in entries {
            let (name, metadata) = match entry.and_then(|it| Ok((it.file_name(), it.metadata()?))) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                entry => entry?,
            };
            let path = self.levels[depth].path.join(&name);
            let Some(kind) = kind_of(&metadata).filter(|kind| self.selects(&path, *kind, depth))
            else {
                continue;
            };
            if self.found.len() == MAX_ENTRIES {
                let problem = format!("it has more than {MAX_ENTRIES} files that are not ignored");
                return Err(io::Error::new(io::ErrorKind::QuotaExceeded, problem));
            }
            self.found.push(Found { path: path.clone().into(), kind, stamp: Stamp::of(&metadata) });
            if kind == Kind::Folder {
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

    fn selects(&mut self, path: &Path, kind: Kind, depth: usize) -> bool {
        let is_git = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"));
        self.known.contains_key(path.as_os_str())
            || (!is_git && is_plain(path))
                && (self.selection.wanted.contains(path.as_os_str())
                    || !self.is_ignored(path, kind == Kind::Folder, depth))
    }

    /// Whether `path`, which is in the folder at `depth`, or any folder above it, is excluded.
    fn is_ignored(&mut self, path: &Path, is_folder: bool, depth: usize) -> bool {
        let parent_is_ignored = self.levels[depth]
            .is_ignored
            .unwrap_or_else(|| self.is_ignored(&self.levels[depth].path.clone(), true, depth - 1));
        self.levels[depth].is_ignored = Some(parent_is_ignored);
        let nearest_verdict = |level: &mut Level| {
            let rules = level.rules.get_or_insert_with(|| self.ignore_files.of(&level.folder));
            let verdict = rules.as_ref()?.matched(path.strip_prefix(&level.path).ok()?, is_folder);
            (!verdict.is_none()).then(|| verdict.is_ignore())
        };
        parent_is_ignored
            || self.selection.unwanted.contains(path.as_os_str())
            || self.levels[..=depth].iter_mut().rev().find_map(nearest_verdict).unwrap_or(false)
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
        let (known, ignore_files) = (&self.known, &mut self.ignore_files);
        let mut scan = Scan { known, selection, ignore_files, levels, found, closed };
        scan.visit(self.root.try_clone()?, PathBuf::new())?;
        let Scan { mut found, closed: mut left_out, .. } = scan;

        for path in self.gone(&found, &left_out) {
            self.known.remove(&path);
            send(Change::Set(path, None))?;
        }
        // Links go last, so that the other side has their targets to judge them by.
        found.sort_by_key(|entry| entry.kind == Kind::Link);
        for Found { path, kind, stamp } in found {
            let known = self.known.get(&path);
            let is_same = |known: &Known| {
                known.version.0 == kind
                    && (kind == Kind::Folder || stamp.is_some() && known.stamp == stamp)
            };
            if known.is_some_and(is_same) {
                continue;
            }
            match read_at(&self.root, &path, selection.max_file_bytes) {
                Ok(Some(content)) => {
                    let version = content.version();
                    if known.is_none_or(|known| known.version != version) {
                        send(Change::Set(path.clone(), Some(content)))?;
                    }
                    self.known.insert(path, Known { version, stamp });
                }
                Ok(None) => {}
                Err(_) => left_out.push(path),
            }
        }

        let earlier: HashSet<_> = self.left_out.drain(..).collect();
        self.left_out.clone_from(&left_out);
        left_out.retain(|path| !earlier.contains(path));
        left_out.iter().try_for_each(|path| send(Change::LeftOut(path.clone())))?;
        Ok(left_out)
    }

    /// The known paths that are missing, or are folders on one side only. What a folder held comes before the folder.
    fn gone(&self, found: &[Found], closed: &[OsString]) -> Vec<OsString> {
        let present: HashSet<(&OsStr, bool)> =
            found.iter().map(|it| (it.path.as_os_str(), it.kind == Kind::Folder)).collect();
        let is_gone = |(path, known): &(&OsString, &Known)| {
            !present.contains(&(path.as_os_str(), known.version.0 == Kind::Folder))
                && !closed
                    .iter()
                    .any(|folder| folder != *path && Path::new(path).starts_with(folder))
        };
        self.known.iter().rev().filter(is_gone).map(|(path, _)| path.clone()).collect()
    }
}
