//! Finds the two trees that a patch lies between.

use std::collections::{BTreeSet, HashMap};

use fleet_diff::{FileDiff, Hunk, LineKind, render_patch};

use crate::changes::{self, Changed, Version};
use crate::command::unless_refused;
use crate::scratch::Scratch;
use crate::snapshot::Snapshot;
use crate::tree::{self, Tree};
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
    let ids = parsed.iter().filter_map(|file| Some((file.path.as_str(), file.ids.as_ref()?)));
    let search = Search { scratch: &scratch, forms, paths: touched(parsed), ids: ids.collect() };
    // A patch that is already applied may apply again, at a block that looks the same.
    let mut places = Vec::from_iter(search.starting_at(&head.id, Direction::Forward)?);
    if !places.iter().any(|place| place.misfit == Misfit::NONE) {
        places.extend(search.starting_at(&head.id, Direction::Reverse)?);
    }
    if !places.iter().any(|place| place.misfit.lines == 0) && repository.work_tree.is_some() {
        let in_patch = |path: &[u8]| search.paths.contains(tree::label(path).as_str());
        let snapshot = Snapshot::take(repository, &scratch, &head, in_patch)?;
        places.extend(search.starting_at(&snapshot.tree, Direction::Reverse)?);
    }
    (places.into_iter().min_by_key(|place| place.misfit))
        .map(|Placed { base, head, changes, .. }| {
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
    files.into_iter().flat_map(FileDiff::paths).collect()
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
    ids: HashMap<&'a str, &'a [String; 2]>,
}

/// How far a place is from what the patch says of itself. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Misfit {
    /// How many files are not the versions that their `index` lines name.
    files: usize,
    /// How far the hunks are from their stated lines, in all.
    lines: u64,
}

impl Misfit {
    const NONE: Self = Self { files: 0, lines: 0 };
}

/// Reads the distance from `Hunk #1 succeeded at 20 (offset -18 lines).`
fn offset_in(remark: &str) -> Option<u64> {
    let (_, offset) = remark.strip_prefix("Hunk #")?.split_once("(offset ")?;
    offset.trim_start_matches('-').split(' ').next()?.parse().ok()
}

struct Placed {
    base: String,
    head: String,
    changes: Vec<Changed>,
    misfit: Misfit,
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
                .args(["--cached", "--verbose", "--whitespace=nowarn"])
                .args(reverse)
                .input(form);
            // `--missing-ok` spares a look-up of every blob in the tree.
            let write = || index.git("write-tree").args(["--missing-ok"]).word();
            let applied = apply.finish().and_then(|applied| Ok((write()?, applied.warnings)));
            let Some((other, remarks)) = unless_refused(applied)? else {
                continue;
            };
            let (base, head) = match direction {
                Direction::Forward => (tree.to_owned(), other),
                Direction::Reverse => (other, tree.to_owned()),
            };
            let changes = changes::between(self.scratch, &base, &head)?;
            if touched(changes.iter().map(|changed| &changed.file)) == self.paths {
                let misfit = Misfit {
                    files: changes.iter().filter(|changed| !self.has_stated_ids(changed)).count(),
                    lines: remarks.lines().filter_map(offset_in).sum(),
                };
                return Ok(Some(Placed { base, head, changes, misfit }));
            }
        }
        Ok(None)
    }

    fn has_stated_ids(&self, changed: &Changed) -> bool {
        let is = |version: &Option<Version>, id: &str| {
            version.as_ref().is_none_or(|version| version.id.starts_with(id))
        };
        let stated = self.ids.get(changed.file.path.as_str());
        stated.is_none_or(|[old, new]| is(&changed.old, old) && is(&changed.new, new))
    }
}
