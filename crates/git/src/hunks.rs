//! Gives each changed path its hunks, or the reason why it has none.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use bstr::ByteSlice;
use fleet_diff::{FileDiff, MAX_LINES, parse_git_output};

use crate::blobs::{self, Request};
use crate::changes::{Changed, Version};
use crate::command::read_at_most;
use crate::content::Kind;
use crate::scratch::Scratch;
use crate::source_code::is_source_code;
use crate::threads::{in_parallel, in_shares};
use crate::{GitError, LeftOut, MAX_DIFF_BYTES, MAX_FILE_BYTES, content};

/// For fewer, a further set of git processes costs more time than it saves.
const FEWEST_CHANGES_PER_PROCESS: usize = 100;

/// Two versions to diff, for the change at a position in the list.
struct Pair<'a> {
    at: usize,
    old: Option<&'a Version>,
    new: Option<&'a Version>,
}

/// What is shown of one change, by its position in the list.
type Shown = HashMap<usize, Result<FileDiff, LeftOut>>;

/// Sorts the changes into files and paths that are left out, each going to exactly one.
pub(crate) fn fill_in(
    scratch: &Scratch,
    changes: &[Changed],
) -> Result<(Vec<FileDiff>, Vec<LeftOut>), GitError> {
    let differ =
        Differ { scratch, room: AtomicU64::new(MAX_DIFF_BYTES), lines_read: AtomicUsize::new(0) };
    let (mut files, mut left_out) = (Vec::new(), Vec::new());
    for part in in_shares(changes, FEWEST_CHANGES_PER_PROCESS, |part| fill_in_part(&differ, part)) {
        let part = part?;
        files.extend(part.0);
        left_out.extend(part.1);
    }
    Ok((files, left_out))
}

fn fill_in_part(
    differ: &Differ,
    changes: &[Changed],
) -> Result<(Vec<FileDiff>, Vec<LeftOut>), GitError> {
    let edited = || changes.iter().enumerate().filter(|(_, changed)| changed.has_new_content());
    let ids: Vec<_> = edited().flat_map(|(_, changed)| changed.blobs()).collect();
    let sizes: HashMap<_, _> =
        ids.iter().copied().zip(blobs::sizes(differ.scratch, &ids)?).collect();

    let small =
        edited().filter(|(_, changed)| changed.blobs().all(|id| sizes[id] <= MAX_FILE_BYTES));
    let pairs = small.map(|(at, changed)| Pair {
        at,
        old: changed.old.as_ref(),
        new: changed.new.as_ref(),
    });
    let mut shown = differ.diff(&pairs.collect::<Vec<_>>(), &[])?;

    let is_text = |at: &usize| matches!(shown.get(at), Some(Ok(file)) if !file.binary);
    let doubtful: Vec<_> = edited().filter(|(at, _)| !is_text(at)).collect();
    shown.extend(look_closer(differ, &doubtful, &sizes)?);

    let (mut files, mut left_out) = (Vec::new(), Vec::new());
    for (at, changed) in changes.iter().enumerate() {
        match shown.remove(&at) {
            Some(Ok(FileDiff { binary, hunks, .. })) => {
                files.push(FileDiff { binary, hunks, ..changed.file.clone() })
            }
            Some(Err(omission)) => left_out.push(omission.moved_as(&changed.file)),
            None => files.push(changed.file.clone()),
        }
    }
    Ok((files, left_out))
}

/// Decides on the files that are large, or that git took for binary.
fn look_closer(
    differ: &Differ,
    doubtful: &[(usize, &Changed)],
    sizes: &HashMap<&str, u64>,
) -> Result<Shown, GitError> {
    let blobs: Vec<_> = (doubtful.iter())
        .flat_map(|&(at, changed)| changed.blobs().map(move |id| (at, id, &changed.file)))
        .collect();
    let requests: Vec<_> = blobs.iter().map(|(_, id, _)| Request::Id(id)).collect();
    let mut kinds = HashMap::new();
    blobs::each(differ.scratch, &requests, content::SAMPLE_BYTES, |request, sample| {
        let (at, id, file) = blobs[request];
        kinds.insert((at, id), content::kind_of(sample, file.paths().any(is_source_code)));
        Ok(())
    })?;
    let size = |version: &Version| version.blob().map_or(0, |id| sizes[id]);

    let (mut shown, mut pairs) = (Shown::new(), Vec::new());
    for &(at, changed) in doubtful {
        let path = &changed.file.path;
        let kind = |version: &Version| version.blob().map_or(Kind::Text, |id| kinds[&(at, id)]);
        let is_text = |version: &&Version| kind(version) == Kind::Text;
        let latest = changed.new.as_ref().or(changed.old.as_ref());
        let (old, new) =
            (changed.old.as_ref().filter(is_text), changed.new.as_ref().filter(is_text));
        let outcome = match (old, new) {
            (Some(old), None) if changed.new.is_none() && size(old) > MAX_FILE_BYTES => Err(
                LeftOut::skipped(path, format!("deleted, and over {} MiB", MAX_FILE_BYTES >> 20)),
            ),
            _ if latest.map(kind) == Some(Kind::OpaqueCode) => {
                Err(LeftOut::missed(path, "source code that cannot be diffed; save it as UTF-8"))
            }
            (Some(old), None)
                if changed.new.is_some() && old.mode.is_regular() && size(old) > 0 =>
            {
                Err(LeftOut::missed(path, "a text file became binary"))
            }
            (_, None) if old.is_none() || changed.new.is_some() => {
                Ok(FileDiff { binary: true, ..changed.file.clone() })
            }
            _ if old.into_iter().chain(new).any(|side| size(side) > MAX_FILE_BYTES) => {
                Err(LeftOut::too_large(path))
            }
            _ => {
                pairs.push(Pair { at, old, new });
                continue;
            }
        };
        shown.insert(at, outcome);
    }
    shown.extend(differ.diff(&pairs, &["--text"])?);
    Ok(shown)
}

struct Differ<'a> {
    scratch: &'a Scratch,
    /// How much more diff text may be read.
    room: AtomicU64,
    lines_read: AtomicUsize,
}

impl Differ<'_> {
    /// Diffs any number of pairs in one process, as two flat trees whose files are named by number.
    ///
    /// So no path has to pass through a command line, or be recovered from diff text.
    fn diff(&self, pairs: &[Pair], options: &[&str]) -> Result<Shown, GitError> {
        if pairs.is_empty() {
            return Ok(Shown::new());
        }
        let (old, new) = in_parallel(
            || self.flat_tree(pairs.iter().filter_map(|pair| Some((pair.at, pair.old?)))),
            || self.flat_tree(pairs.iter().filter_map(|pair| Some((pair.at, pair.new?)))),
        );
        let (old, new) = (old?, new?);
        let git = self
            .scratch
            .git("diff-tree")
            .args(["--patch", "--unified=5", "--full-index"])
            .args(options);
        let text = git
            .args([&old, &new, "--"])
            .stream(|stdout| read_at_most(stdout, self.room.load(Relaxed)))?
            .output;
        let spend = |room: u64| room.checked_sub(text.len() as u64);
        self.room.try_update(Relaxed, Relaxed, spend).map_err(|_| GitError::DiffTooLarge)?;
        let lines = text.lines().count();
        if self.lines_read.fetch_add(lines, Relaxed) + lines > MAX_LINES {
            return Err(GitError::DiffTooLarge);
        }

        let files = parse_git_output(&text).map_err(|_| GitError::Unreadable("diff"))?;
        let shown: Shown = files
            .into_iter()
            .filter_map(|file| Some((file.path.parse().ok()?, Ok(file))))
            .collect();
        if pairs.iter().all(|pair| shown.contains_key(&pair.at)) {
            Ok(shown)
        } else {
            Err(GitError::Unreadable("diff"))
        }
    }

    /// `git mktree` would look up every blob again, so the tree object is put together here.
    fn flat_tree<'a>(
        &self,
        entries: impl Iterator<Item = (usize, &'a Version)>,
    ) -> Result<String, GitError> {
        let mut tree = Vec::new();
        for (at, version) in entries {
            tree.extend(format!("{} {at:010}\0", version.mode.octal()).bytes());
            tree.extend(hex::decode(&version.id).map_err(|_| GitError::Unreadable("object id"))?);
        }
        self.scratch.git("hash-object").args(["-t", "tree", "-w", "--stdin"]).input(&tree).word()
    }
}
