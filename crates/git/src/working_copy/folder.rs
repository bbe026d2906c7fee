//! File operations in a hostile folder. Each takes one name at a time, so none follows a symlink.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use bstr::{BString, ByteSlice};
use rustix::fs::{self as sys, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

/// Each level of a walk holds a file open, and some stack.
pub(super) const MAX_DEPTH: usize = 128;

const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    Executable,
    Symlink,
    Folder,
}

impl Kind {
    /// Gives `None` for a pipe, socket or device.
    pub(super) fn of(facts: &Stat) -> Option<Self> {
        match FileType::from_raw_mode(facts.st_mode) {
            FileType::RegularFile if facts.st_mode & 0o100 == 0 => Some(Self::File),
            FileType::RegularFile => Some(Self::Executable),
            FileType::Symlink => Some(Self::Symlink),
            FileType::Directory => Some(Self::Folder),
            _ => None,
        }
    }
}

pub(super) struct Folder(OwnedFd);

impl Folder {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(sys::open(path, READ | OFlags::DIRECTORY, Mode::empty())?))
    }

    pub(super) fn child(&self, name: &[u8]) -> io::Result<Self> {
        Ok(Self(sys::openat(&self.0, name, READ | OFlags::DIRECTORY, Mode::empty())?))
    }

    /// The name and status of everything in this folder.
    pub(super) fn entries(&self) -> io::Result<Vec<(BString, Stat)>> {
        let mut entries = Vec::new();
        for entry in sys::Dir::read_from(&self.0)? {
            let name = BString::from(entry?.file_name().to_bytes());
            if name != "." && name != ".." {
                entries.extend(unless_gone(self.status(&name))?.map(|facts| (name, facts)));
            }
        }
        Ok(entries)
    }

    /// Every regular file below this folder, by its path.
    pub(super) fn files_below(&self, depth: usize) -> io::Result<Vec<BString>> {
        let mut files = Vec::new();
        for (name, facts) in self.entries()? {
            match Kind::of(&facts) {
                Some(Kind::File | Kind::Executable) => files.push(name),
                Some(Kind::Folder) if depth > 0 => {
                    let below = unless_gone(self.child(&name))?;
                    let below = below.map(|below| below.files_below(depth - 1)).transpose()?;
                    let paths = below.into_iter().flatten();
                    files.extend(paths.map(|path| [&name[..], b"/", &path].concat().into()));
                }
                _ => {}
            }
        }
        Ok(files)
    }

    fn status(&self, name: &[u8]) -> io::Result<Stat> {
        Ok(sys::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Does `work` on the last name of `path`, in the folder that holds it.
    fn at<T>(
        &self,
        path: &[u8],
        enter: fn(&Self, &[u8]) -> io::Result<Self>,
        work: impl FnOnce(&Self, &[u8]) -> io::Result<T>,
    ) -> io::Result<T> {
        let Some((folders, name)) = path.rsplit_once_str("/") else { return work(self, path) };
        let mut folder = None;
        for part in folders.split_str("/") {
            folder = Some(enter(folder.as_ref().unwrap_or(self), part)?);
        }
        work(folder.as_ref().unwrap_or(self), name)
    }

    /// A file's bytes, or a symlink's target.
    pub(super) fn content(&self, path: &[u8], kind: Kind) -> io::Result<Box<dyn Read>> {
        self.at(path, Self::child, |folder, name| -> io::Result<Box<dyn Read>> {
            match kind {
                Kind::Folder => Ok(Box::new(io::empty())),
                Kind::Symlink => {
                    let target = sys::readlinkat(&folder.0, name, Vec::new())?;
                    Ok(Box::new(io::Cursor::new(target.into_bytes())))
                }
                Kind::File | Kind::Executable => {
                    // Opening a pipe would otherwise wait for a writer.
                    let flags = READ | OFlags::NONBLOCK | OFlags::NOCTTY;
                    let file = File::from(sys::openat(&folder.0, name, flags, Mode::empty())?);
                    let facts = file.metadata()?;
                    if !facts.is_file() {
                        return Err(ErrorKind::NotFound.into());
                    }
                    Ok(Box::new(file.take(facts.len())))
                }
            }
        })
    }

    /// The first `limit` bytes of [`content`](Self::content), if such a thing is there.
    pub(super) fn read(&self, path: &[u8], kind: Kind, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let Some(content) = unless_gone(self.content(path, kind))? else { return Ok(None) };
        let mut bytes = Vec::new();
        content.take(limit).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    /// Makes something new, and the folders above it. It never writes to a file that exists.
    pub(super) fn create(&self, path: &[u8], kind: Kind, content: &[u8]) -> io::Result<()> {
        self.at(path, Self::made_child, |folder, name| match kind {
            Kind::Folder => folder.made_child(name).map(drop),
            Kind::Symlink => Ok(sys::symlinkat(content, &folder.0, name)?),
            Kind::File | Kind::Executable => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mode = Mode::from_raw_mode(if kind == Kind::File { 0o666 } else { 0o777 });
                File::from(sys::openat(&folder.0, name, flags, mode)?).write_all(content)
            }
        })
    }

    pub(super) fn made_child(&self, name: &[u8]) -> io::Result<Self> {
        match sys::mkdirat(&self.0, name, Mode::from_raw_mode(0o777)) {
            Ok(()) | Err(Errno::EXIST) => self.child(name),
            Err(error) => Err(error.into()),
        }
    }

    /// Opens a folder in order to change it, though a tool may have made it read-only.
    pub(super) fn writable_child(&self, name: &[u8]) -> io::Result<Self> {
        let child = self.child(name)?;
        let mode = Mode::from_raw_mode(sys::fstat(&child.0)?.st_mode);
        if !mode.contains(Mode::RWXU) {
            sys::fchmod(&child.0, mode | Mode::RWXU)?;
        }
        Ok(child)
    }

    /// Removes a name and all that is below it.
    pub(super) fn remove(&self, name: &[u8]) -> io::Result<()> {
        let Some(facts) = unless_gone(self.status(name))? else { return Ok(()) };
        if Kind::of(&facts) != Some(Kind::Folder) {
            return Ok(sys::unlinkat(&self.0, name, AtFlags::empty())?);
        }
        // No recursion, because the depth is not ours to choose.
        let open = |parent: &Self, name: BString| -> io::Result<_> {
            let folder = parent.writable_child(&name)?;
            Ok((folder.entries()?, folder, name))
        };
        let mut stack = vec![open(self, name.into())?];
        while let Some((mut entries, folder, name)) = stack.pop() {
            let Some((inner, facts)) = entries.pop() else {
                let parent = stack.last().map_or(self, |(_, parent, _)| parent);
                sys::unlinkat(&parent.0, name.as_slice(), AtFlags::REMOVEDIR)?;
                continue;
            };
            let deeper = if Kind::of(&facts) == Some(Kind::Folder) {
                Some(open(&folder, inner)?)
            } else {
                sys::unlinkat(&folder.0, inner.as_slice(), AtFlags::empty())?;
                None
            };
            stack.push((entries, folder, name));
            stack.extend(deeper);
        }
        Ok(())
    }
}

/// Gives `None` where a name is missing, or is a symlink or anything else that was not asked for.
pub(super) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    let is_gone = |error: &io::Error| {
        error.kind() == ErrorKind::NotFound
            || Errno::from_io_error(error).is_some_and(|code| {
                [Errno::LOOP, Errno::NOTDIR, Errno::NXIO, Errno::INVAL].contains(&code)
            })
    };
    match result {
        Err(error) if is_gone(&error) => Ok(None),
        other => other.map(Some),
    }
}
