//! Turns the refs that a user names into commits.

use crate::command::{Git, unless_refused};
use crate::{GitError, Repository};

/// The id of the commit that `name` means, if any.
pub(crate) fn resolve(repository: &Repository, name: &str) -> Result<Option<String>, GitError> {
    commit_named(repository.git("rev-parse"), name)
}

/// As [`resolve`], in whichever repository `rev_parse` runs.
pub(crate) fn commit_named(rev_parse: Git, name: &str) -> Result<Option<String>, GitError> {
    let commit = format!("{name}^{{commit}}");
    let git = rev_parse.args(["--verify", "--quiet", "--end-of-options", &commit]);
    // `^main` verifies too, as `^` and an id.
    Ok(unless_refused(git.word())?.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())))
}

/// The ids of the merge base of `base` and `head`, and of `head`.
pub(crate) fn fork_and_tip(
    repository: &Repository,
    base: &str,
    head: &str,
) -> Result<(String, String), GitError> {
    let (base_id, head_id) = (require(repository, base)?, require(repository, head)?);
    if let Some(fork) =
        unless_refused(repository.git("merge-base").args([&base_id, &head_id]).word())?
    {
        return Ok((fork, head_id));
    }
    let (base, head) = (base.to_owned(), head.to_owned());
    if repository.git("rev-parse").args(["--is-shallow-repository"]).word()? == "true" {
        Err(GitError::ShallowClone { base, head })
    } else {
        Err(GitError::UnrelatedHistories { base, head })
    }
}

fn require(repository: &Repository, name: &str) -> Result<String, GitError> {
    if let Some(id) = resolve(repository, name)? {
        return Ok(id);
    }
    if name == "HEAD" {
        return Err(GitError::NoCommits);
    }
    let remote = format!("origin/{name}");
    let suggestion = resolve(repository, &remote)?.map(|_| remote);
    Err(GitError::UnknownRef { name: name.to_owned(), suggestion })
}
