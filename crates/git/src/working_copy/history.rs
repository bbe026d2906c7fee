//! The agent's `.git`: packs the commits in it, and builds a new one.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::Origin;
use super::folder::{Folder, Kind, unless_gone};
use super::format::damaged;
use super::refs::Refs;
use crate::command::{read_at_most, terminated, unless_refused};
use crate::error::could_not;
use crate::{GitError, MAX_SNAPSHOT_BYTES, attributes};

const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n\
    [gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n\
    [user]\n\tname = Fleet\n\temail = fleet@localhost\n";

/// The agent's objects may be loose, or no longer needed, so they can outweigh their pack.
const MAX_OBJECT_BYTES: u64 = 8 * MAX_SNAPSHOT_BYTES;

/// The objects that `refs` need and the base lacks. `None` if the agent's repository is broken.
pub(super) fn pack(
    origin: &Origin,
    root: &Folder,
    refs: &Refs,
) -> Result<Option<Vec<u8>>, GitError> {
    if refs.tips().all(|id| Some(id) == origin.commit()) {
        return Ok(Some(Vec::new()));
    }
    let too_large = || GitError::SnapshotTooLarge { largest: "the commits in .git".to_owned() };
    let scratch = origin.scratch()?;
    if !copy_objects(root, &scratch.path("objects")).map_err(could_not("read .git/objects"))? {
        return Err(too_large());
    }
    let wanted = refs.tips().map(str::to_owned).chain(origin.commit().map(|id| format!("^{id}")));
    let input = terminated(wanted, b'\n');
    let git = scratch.git("pack-objects").args(["--revs", "--stdout", "--quiet"]).input(&input);
    match unless_refused(git.stream(|stdout| read_at_most(stdout, MAX_SNAPSHOT_BYTES))) {
        Err(GitError::DiffTooLarge) => Err(too_large()),
        other => Ok(other?.map(|finished| finished.output)),
    }
}

/// Git would follow symlinks and alternates if it read the objects in place. Says whether they fit.
fn copy_objects(root: &Folder, into: &Path) -> io::Result<bool> {
    let objects = unless_gone(root.child(b".git").and_then(|git| git.child(b"objects")))?;
    let Some(objects) = objects else { return Ok(true) };
    let mut room = MAX_OBJECT_BYTES;
    for path in objects.files_below(1)? {
        let Some((folder, name)) = path.to_str().ok().and_then(|path| path.split_once('/')) else {
            continue;
        };
        let is_pack = folder == "pack" && (name.ends_with(".pack") || name.ends_with(".idx"));
        if !is_pack && folder.len() != 2 {
            continue;
        }
        let Some(content) = unless_gone(objects.content(&path, Kind::File))? else { continue };
        fs::create_dir_all(into.join(folder))?;
        let mut copy = fs::File::create(into.join(folder).join(name))?;
        room -= io::copy(&mut content.take(room), &mut copy)?;
        if room == 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The files of a new `.git`, which git made elsewhere. It borrows the mirror's objects.
pub(super) struct GitFolder(Vec<(BString, Vec<u8>)>);

impl GitFolder {
    /// Also checks `HEAD` out, if it is given an empty folder that no agent has had yet.
    pub(super) fn build(
        origin: &Origin,
        refs: &Refs,
        pack: &[u8],
        check_out_into: Option<&Path>,
    ) -> Result<Self, GitError> {
        let scratch = origin.scratch()?;
        scratch.write("HEAD", format!("{}\n", refs.head).as_bytes())?;
        scratch.write("packed-refs", refs.packed().as_bytes())?;
        // Files keep the very bytes of their blobs, both here and for the agent's own git.
        scratch.write("info/attributes", attributes::no_conversions().as_bytes())?;
        if !pack.is_empty() {
            let store = scratch.git("index-pack").args(["--stdin"]).input(pack);
            store.bytes().map_err(|error| match error {
                GitError::Failed { message, .. } => damaged(format!("its commits: {message}")),
                other => other,
            })?;
        }
        let read_tree = scratch.git("read-tree");
        match check_out_into {
            Some(folder) => {
                read_tree
                    .args(["--reset", "-u", "HEAD"])
                    .dir(folder)
                    .env("GIT_WORK_TREE", folder)
                    .bytes()?;
            }
            // A branch with no commits has no tree to read.
            None => drop(unless_refused(read_tree.args(["HEAD"]).bytes())?),
        }

        scratch.write("config", CONFIG.as_bytes())?;
        let mut files = read_all(scratch.root()).map_err(could_not("read a temporary file"))?;
        // Git finds a stash only through its log.
        if let Some(id) = refs.ids.get("refs/stash") {
            let line = format!("{:040} {id} Fleet <fleet@localhost> 1 +0000\tWIP\n", 0);
            files.push(("logs/refs/stash".into(), line.into_bytes()));
        }
        Ok(Self(files))
    }

    pub(super) fn install(&self, root: &Folder) -> Result<(), GitError> {
        let write = || {
            let git = root.made_child(b".git")?;
            for folder in ["objects/info", "objects/pack", "refs/heads", "refs/tags"] {
                git.create(folder.as_bytes(), Kind::Folder, b"")?;
            }
            self.0.iter().try_for_each(|(path, content)| git.create(path, Kind::File, content))
        };
        write().map_err(could_not("write .git"))
    }
}

fn read_all(repository: &Path) -> io::Result<Vec<(BString, Vec<u8>)>> {
    let (folder, mut files) = (Folder::open(repository)?, Vec::new());
    for path in folder.files_below(2)? {
        if path != crate::temporary::CLAIMED {
            files.extend(folder.read(&path, Kind::File, u64::MAX)?.map(|bytes| (path, bytes)));
        }
    }
    Ok(files)
}
