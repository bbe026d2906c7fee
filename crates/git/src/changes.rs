//! Which paths differ between two trees. This list, not diff text, decides what a comparison covers.

use fleet_diff::{FileDiff, Mode};

use crate::command::fields;
use crate::scratch::Scratch;
use crate::{GitError, listings};

/// One side of a changed path.
pub(crate) struct Version {
    pub(crate) mode: Mode,
    pub(crate) id: String,
}

impl Version {
    /// The id of its content. A submodule's id is of a commit that is not here.
    pub(crate) fn blob(&self) -> Option<&str> {
        (self.mode != Mode::Submodule).then_some(&self.id)
    }
}

/// A changed path, as yet without its hunks.
pub(crate) struct Changed {
    pub(crate) file: FileDiff,
    pub(crate) old: Option<Version>,
    pub(crate) new: Option<Version>,
}

impl Changed {
    /// False for a plain rename, or a change of the executable bit alone.
    pub(crate) fn has_new_content(&self) -> bool {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) => {
                old.id != new.id || old.mode.is_regular() != new.mode.is_regular()
            }
            _ => true,
        }
    }

    pub(crate) fn blobs(&self) -> impl Iterator<Item = &str> {
        self.old.iter().chain(&self.new).filter_map(Version::blob)
    }
}

pub(crate) fn between(scratch: &Scratch, base: &str, head: &str) -> Result<Vec<Changed>, GitError> {
    let options =
        ["-r", "--raw", "-z", "--no-abbrev", "--find-renames", "--ignore-submodules=none"];
    let output = scratch.git("diff-tree").args(options).args([base, head, "--"]).bytes()?;
    let mut fields = fields(&output);
    let mut changes = Vec::new();
    while let Some(facts) = fields.next() {
        changes.push(parse(facts, &mut fields).ok_or(GitError::Unreadable("list of changes"))?);
    }
    Ok(changes)
}

fn parse<'a>(facts: &'a [u8], paths: &mut impl Iterator<Item = &'a [u8]>) -> Option<Changed> {
    let (file, [old_id, new_id]) = listings::change(facts, paths)?;
    Some(Changed {
        old: file.old_mode.map(|mode| Version { mode, id: old_id.to_owned() }),
        new: file.new_mode.map(|mode| Version { mode, id: new_id.to_owned() }),
        file,
    })
}
