//! Reads and writes one path, a name at a time and through no link.

use std::{
    ffi::OsStr,
    fs::Permissions,
    io::{self, ErrorKind, Read, Write},
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{
    Dir, DirBuilder, DirBuilderExt, Metadata, MetadataExt, OpenOptions, OpenOptionsExt,
};
use uuid::Uuid;

use super::{Content, Kind, Known, MAX_FILE_BYTES, Tree, scan::Stamp};

impl Tree {
    /// What is at a path now.
    pub fn read(&self, path: &OsStr) -> io::Result<Option<Content>> {
        read_at(&self.root, path, MAX_FILE_BYTES)
    }

    /// Puts `content` at a path in one step, or removes what is there, and agrees on it. A folder must be empty to go.
    pub fn set(&mut self, path: &OsStr, content: Option<&Content>) -> io::Result<()> {
        let (folder, name) = parent_of(&self.root, path, content.is_some())?;
        let old = unless_missing(folder.symlink_metadata(name))?;
        let was_folder = old.as_ref().map(Metadata::is_dir);
        let is_folder = content.map(|content| content.kind == Kind::Folder);
        match was_folder.filter(|_| was_folder != is_folder) {
            Some(true) => folder.remove_dir(name)?,
            Some(false) => folder.remove_file(name)?,
            None => {}
        }
        let Some(content) = content else {
            self.agree(path, None);
            return Ok(());
        };
        let closed = u32::from(content.closed);
        if content.kind != Kind::Folder {
            let draft = format!(".fleet-{}.tmp", Uuid::new_v4().simple());
            write_new(&folder, &draft, content, old.filter(Metadata::is_file))
                .and_then(|()| folder.rename(&draft, &folder, name))
                .inspect_err(|_| drop(folder.remove_file(&draft)))?;
        } else if let Some(mode) = old.filter(Metadata::is_dir).map(|old| old.mode() & 0o7777) {
            if mode & closed != 0 {
                let narrower =
                    cap_std::fs::Permissions::from_std(Permissions::from_mode(mode & !closed));
                folder.open_dir_nofollow(name)?.set_permissions(".", narrower)?;
            }
        } else {
            folder.create_dir_with(name, DirBuilder::new().mode(0o777 & !closed))?;
        }
        let stamp = Stamp::of(&folder.symlink_metadata(name)?, Stamp::horizon());
        self.known.insert(path.to_owned(), Known::of(content, stamp));
        Ok(())
    }

    /// As [`set`](Self::set), but a folder goes with all that it holds.
    pub(super) fn force(&mut self, path: &OsStr, content: Option<&Content>) -> io::Result<()> {
        match self.set(path, content) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                self.root.remove_dir_all(path)?;
                self.set(path, content)
            }
            Err(error) if content.is_none() && is_missing(&error) => {
                self.agree(path, None);
                Ok(())
            }
            done => done,
        }
    }
}

/// `None` for a pipe, a socket or a device, which are never copied.
pub(super) fn kind_of(file: &Metadata) -> Option<Kind> {
    match file.file_type() {
        kind if kind.is_dir() => Some(Kind::Folder),
        kind if kind.is_symlink() => Some(Kind::Link),
        kind if kind.is_file() && file.mode() & 0o100 != 0 => Some(Kind::Executable),
        kind => kind.is_file().then_some(Kind::File),
    }
}

pub(super) fn read_at(root: &Dir, path: &OsStr, max_bytes: u64) -> io::Result<Option<Content>> {
    match unless_missing(parent_of(root, path, false))? {
        Some((folder, name)) => read_entry(&folder, name, max_bytes),
        None => Ok(None),
    }
}

pub(super) fn read_entry(
    folder: &Dir,
    name: &OsStr,
    max_bytes: u64,
) -> io::Result<Option<Content>> {
    let Some(file) = unless_missing(folder.symlink_metadata(name))? else { return Ok(None) };
    let kind = kind_of(&file).ok_or_else(|| io::Error::other("it is not a regular file"))?;
    let mut bytes = Vec::new();
    match kind {
        Kind::Folder => {}
        Kind::Link => bytes.extend(folder.read_link_contents(name)?.as_os_str().as_bytes()),
        Kind::File | Kind::Executable if file.len() <= max_bytes => {
            let mut options = OpenOptions::new();
            options.read(true).follow(FollowSymlinks::No).nonblock(true);
            bytes.reserve_exact(usize::try_from(file.len()).map_err(io::Error::other)?);
            folder.open_with(name, &options)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
        }
        Kind::File | Kind::Executable => return Err(ErrorKind::FileTooLarge.into()),
    }
    if bytes.len() as u64 > max_bytes {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let modified = file.mtime().try_into().unwrap_or(0);
    Ok(Some(Content { kind, bytes, modified, closed: closed_bits(&file) }))
}

/// A file that takes another's place keeps its permissions, but for the right to run it and those that are closed.
fn write_new(folder: &Dir, name: &str, content: &Content, old: Option<Metadata>) -> io::Result<()> {
    if content.kind == Kind::Link {
        return folder.symlink_contents(OsStr::from_bytes(&content.bytes), name);
    }
    let may_run = content.kind == Kind::Executable;
    let mode = match old.as_ref().map(|old| old.mode() & 0o777) {
        Some(mode) if may_run == (mode & 0o100 != 0) => mode,
        Some(mode) if may_run => mode | (mode & 0o444) >> 2,
        Some(mode) => mode & 0o666,
        None if may_run => 0o777,
        None => 0o666,
    } & !u32::from(content.closed);
    let mut options = OpenOptions::new();
    let mut file =
        folder.open_with(name, options.write(true).create_new(true).mode(mode))?.into_std();
    file.write_all(&content.bytes)?;
    if let Some(old) = old {
        // Only root can give a file away, and then it must not take one over.
        let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    match UNIX_EPOCH.checked_add(Duration::from_secs(content.modified)) {
        Some(time) if content.modified > 0 => file.set_modified(time),
        _ => Ok(()),
    }
}

pub(super) fn closed_bits(file: &Metadata) -> u8 {
    [0o070, 0o007].into_iter().filter(|class| file.mode() & u32::from(*class) == 0).sum()
}

fn parent_of<'a>(root: &Dir, path: &'a OsStr, create: bool) -> io::Result<(Dir, &'a OsStr)> {
    let mut names = Path::new(path).iter();
    let last = names.next_back().ok_or(ErrorKind::InvalidInput)?;
    let mut folder = root.try_clone()?;
    for name in names {
        folder = match folder.open_dir_nofollow(name) {
            Err(error) if create && error.kind() == ErrorKind::NotFound => {
                folder.create_dir(name)?;
                folder.open_dir_nofollow(name)?
            }
            opened => opened?,
        };
    }
    Ok((folder, last))
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(super) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_missing(&error) => Ok(None),
        result => result.map(Some),
    }
}
