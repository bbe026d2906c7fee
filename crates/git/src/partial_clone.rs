//! Clones made with `--filter`, which fetch a file's content only when git first needs it.

use std::fs;

use bstr::ByteSlice;

use crate::command::unless_refused;
use crate::scratch::Scratch;
use crate::{GitError, Repository};

/// Has git fetch whatever these trees lack, into the scratch repository rather than the user's.
pub(crate) fn complete(
    repository: &Repository,
    scratch: &Scratch,
    trees: &[&str],
) -> Result<(), GitError> {
    if !is_partial(repository) {
        return Ok(());
    }
    for tree in trees {
        let listing = scratch.git("rev-list").args([
            "--objects",
            "--missing=print",
            &format!("{tree}^{{tree}}"),
        ]);
        if unless_refused(listing.bytes())?
            .is_some_and(|ids| !ids.lines().any(|id| id.starts_with(b"?")))
        {
            continue;
        }
        // Counting lines needs every blob, and git asks for the missing ones in a single fetch.
        repository
            .git("diff-tree")
            .args([
                "-r",
                "--shortstat",
                "--no-ext-diff",
                "--no-textconv",
                scratch.empty_tree,
                tree,
                "--",
            ])
            .env("GIT_OBJECT_DIRECTORY", scratch.path("objects"))
            .env("GIT_NO_LAZY_FETCH", "0")
            .bytes()?;
    }
    Ok(())
}

fn is_partial(repository: &Repository) -> bool {
    let mut packs = fs::read_dir(repository.objects.join("pack")).into_iter().flatten().flatten();
    packs.any(|entry| entry.path().extension().is_some_and(|extension| extension == "promisor"))
}
