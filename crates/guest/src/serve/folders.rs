//! The container's side of the folders that are copied in and out.

use std::{
    collections::{HashMap, hash_map::Entry},
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::{
    Extent, Receiver, Sender,
    tree::{Selection, Tree, Version, Watch},
};

/// The kernel's limit on watches is for all of a user's programs, so one folder takes only this part of it.
const SHARE_OF_WATCHES: usize = 8;

#[derive(Default)]
pub(super) struct Folders(Arc<Mutex<HashMap<PathBuf, Folder>>>);

struct Folder {
    tree: Tree,
    watch: Watch,
}

impl Folder {
    fn open(path: &Path) -> io::Result<Self> {
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
        let limit: usize = limit.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0);
        Ok(Self { tree: Tree::open(path)?, watch: Watch::new(path, limit / SHARE_OF_WATCHES) })
    }
}

impl Folders {
    pub(super) fn adopt(
        &self,
        folder: PathBuf,
        versions: Vec<(OsString, Version)>,
    ) -> io::Result<()> {
        let mut opened = Folder::open(&folder)?;
        opened.tree.know(versions);
        self.0.lock().insert(folder, opened);
        Ok(())
    }

    /// The folders that surely have no changes to send, if no file is held.
    pub(super) fn still(&self) -> Vec<PathBuf> {
        let Some(folders) = self.0.try_lock() else { return Vec::new() };
        folders
            .iter()
            .filter(|(_, folder)| folder.watch.is_still())
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub(super) async fn take_changes(&self, folder: PathBuf, from: Receiver) -> io::Result<()> {
        self.with(folder, move |it| it.tree.take_changes(&mut from.blocking())).await
    }

    pub(super) async fn send_changes(
        &self,
        folder: PathBuf,
        extent: Extent,
        held: Vec<OsString>,
        to: Sender,
    ) -> io::Result<()> {
        let only = extent.path_in(&folder).map(OsString::from);
        let send = move |Folder { tree, watch }: &mut Folder| {
            if matches!(extent, Extent::Everywhere) {
                watch.doubt();
            }
            let selection = only.map_or_else(|| watch.changes(&held), Selection::only);
            let sent = tree.send_changes(&selection, &mut to.blocking());
            sent.map(drop).inspect_err(|_| watch.doubt())
        };
        self.with(folder, send).await
    }

    async fn with(
        &self,
        folder: PathBuf,
        work: impl FnOnce(&mut Folder) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let trees = self.0.clone();
        spawn_blocking(move || match trees.lock().entry(folder) {
            Entry::Occupied(known) => work(known.into_mut()),
            Entry::Vacant(new) => {
                std::fs::create_dir_all(new.key())?;
                let opened = Folder::open(new.key())?;
                work(new.insert(opened))
            }
        })
        .await?
    }
}
