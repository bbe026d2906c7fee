//! The kernel's news of every folder below one, from inotify.
#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "containers run Linux"))]

/// What has happened to a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    /// It has come or gone, or its file's content or mode may have changed.
    Touched,
    /// It is a folder, in which anything may have happened.
    Unseen,
}

#[cfg(target_os = "linux")]
pub(super) use linux::Events;

#[cfg(not(target_os = "linux"))]
pub(super) enum Events {}

#[cfg(not(target_os = "linux"))]
impl Events {
    pub(super) fn start(_: &std::path::Path, _: usize) -> std::io::Result<Self> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    pub(super) fn is_empty(&self) -> bool {
        match *self {}
    }

    pub(super) fn read(&mut self) -> std::io::Result<Vec<(std::path::PathBuf, Event)>> {
        match *self {}
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        collections::{BTreeSet, HashMap},
        ffi::OsStr,
        fs::DirEntry,
        io::{self, ErrorKind},
        mem::MaybeUninit,
        os::{
            fd::OwnedFd,
            unix::{ffi::OsStrExt, fs::MetadataExt},
        },
        path::{Path, PathBuf},
    };

    use rustix::{
        fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
        io::Errno,
    };

    use super::Event;
    use crate::tree::store::unless_missing;

    /// Of a write through a mapping, the closing of its file is the only sign.
    const WRITES: WatchFlags =
        WatchFlags::MODIFY.union(WatchFlags::ATTRIB).union(WatchFlags::CLOSE_WRITE);
    const NAMES: WatchFlags = WatchFlags::CREATE.union(WatchFlags::DELETE).union(WatchFlags::MOVE);
    /// Ends a read that a busy writer would keep going.
    const MAX_EVENTS: usize = 1 << 16;
    const TMPFS: i128 = 0x0102_1994;

    pub(in crate::tree) struct Events {
        queue: OwnedFd,
        root: PathBuf,
        /// Each watch's folder, from the root.
        folders: HashMap<i32, PathBuf>,
        max_folders: usize,
    }

    impl Events {
        pub(in crate::tree) fn start(root: &Path, max_folders: usize) -> io::Result<Self> {
            // Under gVisor or in a virtual machine the volume is served from outside, and siblings' writes raise no events.
            if i128::from(rustix::fs::statfs(root)?.f_type) != TMPFS {
                return Err(ErrorKind::Unsupported.into());
            }
            let queue = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
            let (root, folders) = (root.canonicalize()?, HashMap::new());
            let mut events = Self { queue, root, folders, max_folders };
            events.watch(PathBuf::new(), |_, _| ()).map(|()| events)
        }

        pub(in crate::tree) fn is_empty(&self) -> bool {
            rustix::io::ioctl_fionread(&self.queue) == Ok(0)
        }

        /// All that has happened since the last read. After an error some of it is lost, and this is of no more use.
        pub(in crate::tree) fn read(&mut self) -> io::Result<Vec<(PathBuf, Event)>> {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
            let (mut events, mut unseen) = (Vec::new(), BTreeSet::new());
            loop {
                let next = match reader.next() {
                    Err(Errno::AGAIN) => break,
                    next => next?,
                };
                if next.events() == ReadFlags::IGNORED {
                    self.folders.remove(&next.wd());
                    continue;
                }
                // An overflow of the queue is of no folder.
                let folder = self.folders.get(&next.wd()).filter(|_| events.len() < MAX_EVENTS);
                let mut path = folder.ok_or(ErrorKind::QuotaExceeded)?.clone();
                path.extend(next.file_name().map(|name| OsStr::from_bytes(name.to_bytes())));
                let has_gone = next.events().intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM);
                if next.events().contains(ReadFlags::ISDIR) && !has_gone {
                    unseen.insert(path.clone());
                    events.push((path, Event::Unseen));
                } else {
                    events.push((path, Event::Touched));
                }
            }
            let is_outermost =
                |path: &&PathBuf| !path.ancestors().skip(1).any(|it| unseen.contains(it));
            for path in unseen.iter().filter(is_outermost) {
                // A link may have taken the place of a folder on the way, and would give another's watch this path.
                let whole = self.root.join(path);
                if unless_missing(whole.canonicalize())?.is_some_and(|real| real == whole) {
                    // A write through a link in there would have changed a file elsewhere. One is enough to say so.
                    let mut linked = None;
                    self.watch(path.clone(), |folder, file| {
                        if linked.is_none() && file.metadata().is_ok_and(|it| it.nlink() > 1) {
                            linked = Some((folder.join(file.file_name()), Event::Touched));
                        }
                    })?;
                    events.extend(linked);
                }
            }
            Ok(events)
        }

        /// Each folder is watched before it is listed, so that none is missed. One that has moved keeps its watch.
        fn watch(
            &mut self,
            top: PathBuf,
            mut on_file: impl FnMut(&Path, DirEntry),
        ) -> io::Result<()> {
            let flags = WRITES | NAMES | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
            let mut waiting = vec![top];
            while let Some(path) = waiting.pop() {
                let whole = self.root.join(&path);
                let added = inotify::add_watch(&self.queue, &whole, flags).map_err(io::Error::from);
                let Some(number) = unless_missing(added)? else { continue };
                for entry in unless_missing(whole.read_dir())?.into_iter().flatten() {
                    let entry = entry?;
                    if entry.file_type()?.is_dir() {
                        waiting.push(path.join(entry.file_name()));
                    } else {
                        on_file(&path, entry);
                    }
                }
                self.folders.insert(number, path);
                if self.folders.len() > self.max_folders {
                    return Err(ErrorKind::QuotaExceeded.into());
                }
            }
            Ok(())
        }
    }
}
