//! Puts new bytes at a path in one step, or leaves everything as it was.

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use parking_lot::Mutex;
use uuid::Uuid;

use super::Destination;
use crate::blocking::Cancel;

const SET_ID_BITS: u32 = 0o6000;

/// Makes the last look and the rename one step, so that two agents here cannot both replace the same version.
static RENAMING: Mutex<()> = Mutex::new(());

/// Writes `bytes` at `destination`, which must still be as `old` describes it, or still missing.
pub(crate) fn replace_file(
    destination: &Destination,
    old: Option<&Metadata>,
    bytes: &[u8],
    cancel: &Cancel,
) -> io::Result<()> {
    let path = destination.path();
    let name = path.file_name().ok_or(ErrorKind::IsADirectory)?;
    let mut litter = Litter::default();
    let mut folder = destination.place.folder.clone();
    for parent in destination.missing.parent().into_iter().flatten() {
        match folder.create_dir(parent) {
            Ok(()) => litter.folders.push((folder.clone(), parent.to_owned())),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        folder = Arc::new(folder.open_dir_nofollow(parent)?);
    }

    let draft = OsString::from(format!(".fleet-{}.tmp", Uuid::new_v4().simple()));
    // A private file's new text is never open to others, even for a moment.
    let mode = if old.is_some() { 0o600 } else { 0o666 };
    let mut file = folder
        .open_with(&draft, OpenOptions::new().write(true).create_new(true).mode(mode))?
        .into_std();
    litter.file = Some((folder.clone(), draft.clone()));
    file.write_all(bytes)?;
    if let Some(old) = old {
        copy_owner_and_mode(old, &file)?;
    }
    file.sync_all()?;
    // To a watcher, a close after the rename could be a write to the file that was replaced.
    drop(file);

    {
        let _turn = RENAMING.lock();
        cancel.check()?;
        check_unchanged(&folder, name, old)?;
        folder.rename(&draft, &folder, name)?;
    }
    litter.file = None;
    // The write has happened, so a file system that cannot sync folders must not turn it into a failure.
    for changed in litter.folders.drain(..).map(|(parent, _)| parent).chain([folder]) {
        let _ = changed.open(".").and_then(|handle| handle.sync_all());
    }
    Ok(())
}

fn copy_owner_and_mode(old: &Metadata, file: &std::fs::File) -> io::Result<()> {
    let mut mode = old.mode();
    // Only root can give a file away, but a member can still keep its group.
    if fchown(file, Some(old.uid()), Some(old.gid())).is_err() {
        let _ = fchown(file, None, Some(old.gid()));
        mode &= !SET_ID_BITS;
    }
    file.set_permissions(Permissions::from_mode(mode))
}

fn check_unchanged(folder: &Dir, name: &OsStr, old: Option<&Metadata>) -> io::Result<()> {
    let version = |file: &Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    let now = match folder.symlink_metadata(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        found => Some(version(&found?)),
    };
    if now == old.map(version) {
        Ok(())
    } else {
        Err(io::Error::other("something else changed it meanwhile, so Read it again"))
    }
}

/// What an unfinished write has made, each with the folder that holds it. Dropping it removes them.
#[derive(Default)]
struct Litter {
    folders: Vec<(Arc<Dir>, OsString)>,
    file: Option<(Arc<Dir>, OsString)>,
}

impl Drop for Litter {
    fn drop(&mut self) {
        if let Some((folder, name)) = &self.file {
            let _ = folder.remove_file(name);
        }
        for (parent, name) in self.folders.iter().rev() {
            let _ = parent.remove_dir(name);
        }
    }
}
