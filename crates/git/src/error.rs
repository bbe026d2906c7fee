//! What can go wrong, in words that say what to do.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::{MAX_DIFF_BYTES, MAX_SNAPSHOT_BYTES, tree};

/// A failure of git or of the files round it. It displays as one line that says what to do.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    /// There is no `git` on the `PATH`.
    #[error("git was not found; install git 2.39 or later and put it on PATH")]
    NotInstalled,
    /// The folder is in no repository.
    #[error("this folder is not in a git repository; change to one, or run `git init`")]
    NotARepository,
    /// Git distrusts a repository that another user owns.
    #[error(
        "the repository belongs to another user; if you trust it, run \
         `git config --global --add safe.directory {path:?}`"
    )]
    DubiousOwnership {
        /// The repository's folder.
        path: PathBuf,
    },
    /// Uncommitted work was asked of a bare repository.
    #[error(
        "there is no work tree here, so nothing is uncommitted; name a base and a head to compare"
    )]
    NoWorkTree,
    /// `HEAD` was needed before the first commit.
    #[error(
        "the current branch has no commits; make one, or compare uncommitted work without a base"
    )]
    NoCommits,
    /// A ref names no commit.
    #[error("no commit is named {name:?}; {}", match .suggestion {
        Some(other) => format!("try {other:?}"),
        None => "check the spelling, or fetch it with `git fetch`".to_owned(),
    })]
    UnknownRef {
        /// The ref as given.
        name: String,
        /// A remote branch of the same name, if there is one.
        suggestion: Option<String>,
    },
    /// A shallow clone stops short of the merge base.
    #[error(
        "this shallow clone does not reach the merge base of {base:?} and {head:?}; \
         run `git fetch --unshallow`, or `git fetch --deepen=200` until it does"
    )]
    ShallowClone {
        /// The base as given.
        base: String,
        /// The head as given.
        head: String,
    },
    /// Two commits have no ancestor in common.
    #[error(
        "{base:?} and {head:?} have unrelated histories; choose the branch that the change started from"
    )]
    UnrelatedHistories {
        /// The base as given.
        base: String,
        /// The head as given.
        head: String,
    },
    /// The diff is over [`MAX_DIFF_BYTES`] or [`fleet_diff::MAX_LINES`].
    #[error("the diff is over {} MiB or {} lines; choose a nearer base, or split the change", MAX_DIFF_BYTES >> 20, fleet_diff::MAX_LINES)]
    DiffTooLarge,
    /// A tree names an object that the repository lacks.
    #[error("the repository lacks object {id}; run `git fsck`, then fetch or clone again")]
    MissingObject {
        /// The object's id.
        id: String,
    },
    /// A repository's URL is not of a kind that is fetched. It is not repeated, as it may hold a secret.
    #[error("the repository's URL is refused: {reason}")]
    BadUrl {
        /// What is wrong with it.
        reason: &'static str,
    },
    /// A name cannot be a ref.
    #[error("{name:?} is not a valid ref; name a branch, a tag, a full ref or a commit")]
    BadRef {
        /// The name as given.
        name: String,
    },
    /// A remote repository has no such commit.
    #[error("{url} has no commit named {name:?}; check the spelling, and that it was pushed")]
    NotInRemote {
        /// The URL, without its user.
        url: String,
        /// The ref as given.
        name: String,
    },
    /// A remote repository could not be fetched. A retry may help.
    #[error("could not fetch {url}: {cause}")]
    Fetch {
        /// The URL, without its user.
        url: String,
        /// What went wrong, without credentials.
        cause: String,
    },
    /// Git was stopped at a time limit.
    #[error("`git {command}` was stopped at its time limit of {limit:?}; try again")]
    TimedOut {
        /// The subcommand.
        command: &'static str,
        /// The time that it had.
        limit: Duration,
    },
    /// A repository cache is already open.
    #[error("the repository cache in {path:?} is in use; give each worker a folder of its own")]
    CacheInUse {
        /// The cache's folder.
        path: PathBuf,
    },
    /// A working copy's changes are over [`MAX_SNAPSHOT_BYTES`].
    #[error(
        "the workspace's changes are over {} MiB; remove or ignore the largest: {largest}",
        MAX_SNAPSHOT_BYTES >> 20
    )]
    SnapshotTooLarge {
        /// The largest paths, with their sizes.
        largest: String,
    },
    /// A snapshot was refused, and nothing was changed.
    #[error("the snapshot cannot be restored: {reason}")]
    BadSnapshot {
        /// What is wrong with it.
        reason: String,
    },
    /// Git failed for another reason.
    #[error("`git {command}` failed: {message}; put that right and try again")]
    Failed {
        /// The subcommand.
        command: &'static str,
        /// The line of git's output that gives the cause.
        message: String,
    },
    /// Git wrote something that this crate cannot read.
    #[error("git's {0} could not be read; check that `git --version` is 2.39 or later")]
    Unreadable(&'static str),
    /// The caller asked for the work to stop.
    #[error("the work was stopped; run it again")]
    Stopped,
    /// A file, folder or pipe failed.
    #[error("could not {action}: {cause}; check the path, its permissions and the free space")]
    Io {
        /// What was being done.
        action: String,
        /// The system's error.
        cause: io::Error,
    },
}

/// Turns an I/O error into one that says what was being done.
pub(crate) fn could_not(action: &str) -> impl Fn(io::Error) -> GitError {
    move |cause| GitError::Io { action: action.to_owned(), cause }
}

/// As [`could_not`], for an action on one path.
pub(crate) fn could_not_at(verb: &str, path: &[u8]) -> impl Fn(io::Error) -> GitError {
    move |cause| GitError::Io { action: format!("{verb} {:?}", tree::label(path)), cause }
}

/// Reads the cause of a failure from git's standard error.
pub(crate) fn from_stderr(command: &'static str, stderr: &str) -> GitError {
    let lines = || stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    let message = lines()
        .find_map(|line| line.strip_prefix("fatal: "))
        .or_else(|| lines().next_back())
        .unwrap_or("it gave no reason");
    // When ssh fails, git says only this, and the cause is on the line before.
    let message = if message.starts_with("Could not read from remote") {
        lines().take_while(|line| !line.starts_with("fatal: ")).last().unwrap_or(message)
    } else {
        message
    };
    if message.starts_with("not a git repository") {
        GitError::NotARepository
    } else if let Some(path) = message.strip_prefix("detected dubious ownership in repository at ")
    {
        GitError::DubiousOwnership { path: path.trim_matches('\'').into() }
    } else {
        GitError::Failed { command, message: message.replace(char::is_control, " ") }
    }
}
