//! Narrows a scan to the paths that the kernel says have changed, unless there is any doubt that those are all.
//!
//! Events name paths and not files, so a write through a hard link names only that link. Hence every folder is
//! watched, ignored ones too, and each name that was written to must turn out to be its file's only one.

use std::{
    collections::HashSet,
    ffi::OsString,
    mem::{replace, take},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    IGNORE_FILE, Selection,
    events::{Event, Events},
};

/// Past this many, a scan of everything is as quick.
const MAX_PATHS: usize = 20_000;

/// Follows the changes in a folder that is a file system of its own, so that no link to its files is elsewhere.
pub struct Watch {
    root: PathBuf,
    max_folders: usize,
    events: Option<Events>,
    /// A failure to watch is likely to repeat, and is slow to find.
    has_failed: bool,
    /// What was held at the last look, and may have been written to before it was let go.
    held: Vec<PathBuf>,
    /// Events that came during the last look, and belong to the next.
    unread: Vec<(PathBuf, Event)>,
    news: News,
}

/// What has happened since the last look.
#[derive(Default)]
struct News {
    paths: HashSet<OsString>,
    /// The inodes of written files. A write through a mapping may leave their times as they were.
    written: HashSet<u64>,
    /// Other paths may have changed too.
    is_doubtful: bool,
    /// Other files may have been written to.
    has_gaps: bool,
}

/// What has become of names since their files were last looked at.
#[derive(Default)]
struct Names {
    written: HashSet<PathBuf>,
    /// Taken from a file, which may still be written to under that name by whoever has it open.
    unlinked: HashSet<PathBuf>,
    /// The renames of written files that have not arrived yet.
    moving: HashSet<u32>,
}

impl Names {
    /// Takes in an event. False if a written file can no longer be found.
    fn follow(&mut self, path: PathBuf, event: Event) -> bool {
        let (was_written, was_unlinked) =
            (self.written.contains(&path), self.unlinked.contains(&path));
        match event {
            Event::Written => {
                self.written.insert(path);
                !was_unlinked
            }
            Event::Made => !was_written,
            Event::Removed => {
                self.unlinked.insert(path);
                !was_written
            }
            Event::Left(rename) => {
                self.moving.extend(self.written.remove(&path).then_some(rename));
                !was_unlinked
            }
            Event::Arrived(rename) => {
                self.written.extend(self.moving.remove(&rename).then(|| path.clone()));
                self.unlinked.insert(path);
                !was_written
            }
            Event::Unseen => false,
        }
    }
}

impl Watch {
    /// Watching starts with the first look, and stops while there are more than `max_folders`.
    pub fn new(root: &Path, max_folders: usize) -> Self {
        let (events, has_failed, held, unread, news) = Default::default();
        Self { root: root.to_owned(), max_folders, events, has_failed, held, unread, news }
    }

    /// What to scan for all the changes since this was last asked. `held` is from [`held_files`](super::held_files).
    pub fn changes(&mut self, held: &[OsString]) -> Selection {
        let held = held.iter().filter_map(|path| Path::new(path).strip_prefix(&self.root).ok());
        let held = Vec::from_iter(held.map(Path::to_owned));
        let earlier = replace(&mut self.held, held.clone());
        self.take_in(held.into_iter().chain(earlier).collect());
        if self.events.is_none() {
            self.news.is_doubtful = true;
            if !self.has_failed {
                self.events = Events::start(&self.root, self.max_folders).ok();
                self.has_failed = self.events.is_none();
            }
        }
        let News { paths, written, is_doubtful, has_gaps } = take(&mut self.news);
        let selection = Selection::default().rereading((!has_gaps).then_some(written));
        if is_doubtful { selection } else { selection.within(paths) }
    }

    /// Has the next look take in everything, and try again to watch.
    pub fn doubt(&mut self) {
        (self.news.is_doubtful, self.has_failed) = (true, false);
    }

    /// Keeps up with the kernel, so that a file which is replaced time and again raises no doubt.
    pub fn catch_up(&mut self) {
        self.take_in(Vec::new());
    }

    fn take_in(&mut self, held: Vec<PathBuf>) {
        let (mut names, mut events) = (Names::default(), take(&mut self.unread));
        events.extend(self.read());
        for (path, event) in held.into_iter().map(|path| (path, Event::Written)).chain(events) {
            self.news.is_doubtful |= path.ends_with(IGNORE_FILE);
            self.news.paths.insert(path.clone().into());
            self.news.is_doubtful |= !names.follow(path, event);
        }
        self.news.is_doubtful |= !names.moving.is_empty();
        for path in &names.written {
            let file = self.root.join(path).symlink_metadata().ok();
            self.news.is_doubtful |= file.as_ref().is_none_or(|file| file.nlink() != 1);
            self.news.written.extend(file.map(|file| file.ino()));
        }
        // A name may have passed to another file just before it was looked at.
        self.unread = self.read();
        self.news.is_doubtful |= self.unread.iter().any(|(path, event)| match event {
            Event::Written => false,
            Event::Unseen => true,
            _ => names.written.contains(path),
        });
        if self.news.paths.len().max(self.news.written.len()) > MAX_PATHS {
            self.news = News { is_doubtful: true, has_gaps: true, ..News::default() };
        }
    }

    fn read(&mut self) -> Vec<(PathBuf, Event)> {
        let Some(events) = &mut self.events else { return Vec::new() };
        events.read().unwrap_or_else(|_| {
            (self.events, self.news.has_gaps) = (None, true);
            Vec::new()
        })
    }
}
