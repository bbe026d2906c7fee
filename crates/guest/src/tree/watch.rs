//! Narrows a scan to the paths that the kernel says have changed, unless there is a sign that those are not all.
//!
//! Events name paths and not files, so a write through a hard link names only that link. Hence every folder is
//! watched, ignored ones too, and each name that was touched must be its file's only one. A link that has gone again
//! looks like any lock file, so what was written through it waits for the next scan of everything.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    mem::{replace, take},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    IGNORE_FILE, Selection,
    events::{Event, Events},
};

/// Follows the changes in a folder that is a file system of its own, so that no link to its files is elsewhere.
pub struct Watch {
    root: PathBuf,
    max_folders: usize,
    events: Option<Events>,
    /// A failure to watch is likely to repeat, and is slow to find.
    has_failed: bool,
    is_doubtful: bool,
    /// What was held at the last look, and may have been written to before it was let go.
    held: Vec<PathBuf>,
}

impl Watch {
    /// Watching starts with the first look, and stops while there are more than `max_folders`.
    pub fn new(root: &Path, max_folders: usize) -> Self {
        let (events, has_failed, is_doubtful, held) = Default::default();
        Self { root: root.to_owned(), max_folders, events, has_failed, is_doubtful, held }
    }

    /// What to scan for all the changes since this was last asked. `held` is from [`held_files`](super::held_files).
    pub fn changes(&mut self, held: &[OsString]) -> Selection {
        let held = held.iter().filter_map(|path| Path::new(path).strip_prefix(&self.root).ok());
        let held_before = replace(&mut self.held, held.map(Path::to_owned).collect());
        let held = [held_before, self.held.clone()].concat();
        let mut is_doubtful = take(&mut self.is_doubtful);
        let events = match self.events.as_mut().map(Events::read) {
            Some(Ok(events)) => events,
            // Events were lost, so any file may have been written through a mapping.
            Some(Err(_)) => {
                self.start();
                return Selection::default().rereading(None, HashSet::new());
            }
            None => {
                self.start();
                is_doubtful = true;
                Vec::new()
            }
        };
        // A file that is held under a name that has gone may have any other.
        is_doubtful |= held.iter().any(|path| !self.root.join(path).exists());
        let (mut files, mut folders) = (HashMap::new(), HashSet::new());
        for (path, event) in held.into_iter().map(|path| (path, Event::Touched)).chain(events) {
            is_doubtful |= path.ends_with(IGNORE_FILE);
            folders.extend((event == Event::Unseen).then(|| path.clone()));
            files.entry(path).or_insert_with_key(|path| self.root.join(path).symlink_metadata());
        }
        let present = files.values().flatten().filter(|file| !file.is_dir());
        is_doubtful |= present.clone().any(|file| file.nlink() > 1);
        // A write through a mapping may leave a file's times as they were.
        let written = present.map(MetadataExt::ino).collect();
        let selection = Selection::default().rereading(Some(written), folders);
        if is_doubtful { selection } else { selection.within(files.into_keys().map(Into::into)) }
    }

    /// Whether a look would surely find nothing, if no file is held.
    pub fn is_still(&self) -> bool {
        !self.is_doubtful
            && self.held.is_empty()
            && self.events.as_ref().is_some_and(Events::is_empty)
    }

    /// Has the next look take in everything, and try again to watch.
    pub fn doubt(&mut self) {
        (self.is_doubtful, self.has_failed) = (true, false);
    }

    fn start(&mut self) {
        // The old watches go first, as they count against the same limit.
        self.events = None;
        if !self.has_failed {
            self.events = Events::start(&self.root, self.max_folders).ok();
            self.has_failed = self.events.is_none();
        }
    }
}
