//! The container's side of the folders that are copied in and out.

use std::{
    collections::{HashMap, hash_map::Entry},
    ffi::OsString,
    io,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use tokio::task::spawn_blocking;

use crate::{
    Receiver, Sender,
    tree::{Selection, Tree, Version},
};

#[derive(Default)]
pub(super) struct Folders(Arc<Mutex<HashMap<PathBuf, Tree>>>);

impl Folders {
    pub(super) fn adopt(
        &self,
        folder: PathBuf,
        versions: Vec<(OsString, Version)>,
    ) -> io::Result<()> {
        let mut tree = Tree::open(&folder)?;
        tree.know(versions);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(folder, tree);
        Ok(())
    }

    pub(super) async fn take_changes(&self, folder: PathBuf, from: Receiver) -> io::Result<()> {
        self.with(folder, move |tree| tree.take_changes(&mut from.blocking())).await
    }

    pub(super) async fn send_changes(
        &self,
        folder: PathBuf,
        only: Option<OsString>,
        to: Sender,
    ) -> io::Result<()> {
        let selection = only.map_or_else(Selection::default, Selection::only);
        self.with(folder, move |tree| tree.send_changes(&selection, &mut to.blocking()).map(drop))
            .await
    }

    async fn with(
        &self,
        folder: PathBuf,
        work: impl FnOnce(&mut Tree) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let trees = self.0.clone();
        spawn_blocking(move || {
            match trees.lock().unwrap_or_else(PoisonError::into_inner).entry(folder) {
                Entry::Occupied(known) => work(known.into_mut()),
                Entry::Vacant(new) => {
                    std::fs::create_dir_all(new.key())?;
                    let tree = Tree::open(new.key())?;
                    work(new.insert(tree))
                }
            }
        })
        .await?
    }
}
