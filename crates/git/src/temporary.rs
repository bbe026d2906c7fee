//! A private temporary folder that does not outlast a killed process for long.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "fleet-git-";

/// Written once the folder is locked, so that one which is only just made is not taken for abandoned.
pub(crate) const CLAIMED: &str = "claimed";

/// Removed when dropped. The lock tells a later run whether its owner died instead.
pub(crate) struct TemporaryFolder {
    dir: TempDir,
    _lock: File,
}

impl TemporaryFolder {
    pub(crate) fn new_in(parent: &Path) -> io::Result<Self> {
        // It will hold copies of uncommitted files, so other users must not read it.
        let private = Permissions::from_mode(0o700);
        let dir =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = File::open(dir.path())?;
        // Where the file system has no locks, the folder is never swept.
        if lock.lock().is_ok() {
            fs::write(dir.path().join(CLAIMED), "")?;
        }
        sweep(parent, lock.metadata()?.uid());
        Ok(Self { dir, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }
}

fn sweep(parent: &Path, user: u32) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_abandoned = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|facts| facts.is_dir() && facts.uid() == user)
            && entry.path().join(CLAIMED).exists()
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok());
        if is_abandoned {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_abandoned_folder_is_swept() {
        let parent = tempfile::tempdir().unwrap();
        let live = TemporaryFolder::new_in(parent.path()).unwrap();
        let [abandoned, just_made] =
            ["a", "b"].map(|name| parent.path().join(format!("{PREFIX}{name}")));
        fs::create_dir(&abandoned).and(fs::create_dir(&just_made)).unwrap();
        fs::write(abandoned.join(CLAIMED), "").unwrap();

        TemporaryFolder::new_in(parent.path()).unwrap();
        assert_eq!([live.path(), &abandoned, &just_made].map(Path::exists), [true, false, true]);
        assert_eq!(live.path().metadata().unwrap().mode() & 0o777, 0o700);
    }
}
