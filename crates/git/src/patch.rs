//! Finds the two trees that a patch lies between.

use std::collections::BTreeSet;

use fleet_diff::{Change, FileDiff, Hunk, LineKind, render_patch};

use crate::changes::{self, Changed};
use crate::command::unless_refused;
use crate::scratch::Scratch;
use crate::snapshot::Snapshot;
use crate::tree::Tree;
use crate::{Comparison, GitError, Repository, partial_clone};

pub(crate) fn compare(
    repository: &Repository,
    patch: &[u8],
    parsed: &[FileDiff],
) -> Result<Option<Comparison>, GitError> {
    if parsed.is_empty() || parsed.iter().flat_map(|file| &file.hunks).any(is_unanchored) {
        return Ok(None);
    }
    // Git cannot read every form that we can, but only the original has binary data and bytes that
    // are not UTF-8.
    let rendered = render_patch(parsed);
    let forms = if rendered.contains(char::REPLACEMENT_CHARACTER) {
        vec![patch]
    } else {
        vec![rendered.as_bytes(), patch]
    };

    let scratch = Scratch::new(repository)?;
    let head = Tree::new(repository.head_or_empty(&scratch)?);
    partial_clone::complete(repository, &scratch, &[&head.id])?;
    let search = Search { scratch: &scratch, forms, paths: touched(parsed) };
    let mut found = search.starting_at(&head.id, Direction::Forward)?;
    if found.is_none() {
        found = search.starting_at(&head.id, Direction::Reverse)?;
    }
    if found.is_none() && repository.work_tree.is_some() {
        found = search
            .starting_at(&Snapshot::take(repository, &scratch, &head)?.tree, Direction::Reverse)?;
    }
    found
        .map(|Placed { base, head, changes }| {
            Comparison::new(scratch, Tree::new(base), head, changes)
        })
        .transpose()
}

/// Git would put a hunk that has no context at the end of its file, wherever it belongs.
fn is_unanchored(hunk: &Hunk) -> bool {
    hunk.lines.iter().all(|line| line.kind != LineKind::Context)
        && hunk.lines.first().is_some_and(|line| line.old > 1)
}

/// Both paths of a rename count, since another diff may show it as a deletion and an addition.
fn touched<'a>(files: impl IntoIterator<Item = &'a FileDiff>) -> BTreeSet<&'a str> {
    let mut paths = BTreeSet::new();
    for file in files {
        paths.insert(file.path.as_str());
        if let Change::Renamed { from } = &file.change {
            paths.insert(from);
        }
    }
    paths
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    Reverse,
}

struct Search<'a> {
    scratch: &'a Scratch,
    forms: Vec<&'a [u8]>,
    paths: BTreeSet<&'a str>,
}

struct Placed {
    base: String,
    head: String,
    changes: Vec<Changed>,
}

impl Search<'_> {
    /// Applies the patch to a tree in an index alone, so that none of its paths is opened.
    fn starting_at(&self, tree: &str, direction: Direction) -> Result<Option<Placed>, GitError> {
        for form in &self.forms {
            let index = self.scratch.new_index();
            index.git("read-tree").args([tree]).bytes()?;
            let reverse = (direction == Direction::Reverse).then_some("--reverse");
            let apply = index
                .git("apply")
                .args(["--cached", "--whitespace=nowarn"])
                .args(reverse)
                .input(form);
            // `--missing-ok` spares a look-up of every blob in the tree.
            let write = || index.git("write-tree").args(["--missing-ok"]).word();
            let Some(other) = unless_refused(apply.bytes().and_then(|_| write()))? else {
                continue;
            };
            let (base, head) = match direction {
                Direction::Forward => (tree.to_owned(), other),
                Direction::Reverse => (other, tree.to_owned()),
            };
            let changes = changes::between(self.scratch, &base, &head)?;
            if touched(changes.iter().map(|changed| &changed.file)) == self.paths {
                return Ok(Some(Placed { base, head, changes }));
            }
        }
        Ok(None)
    }
}
