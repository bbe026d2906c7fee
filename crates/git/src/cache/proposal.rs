//! A change that a remote repository has been asked to take, as a pull request does.

use super::remote::{Reference, Url, is_commit_id, without_credentials};
use super::{Login, RepositoryCache};
use crate::command::unless_refused;
use crate::scratch::Scratch;
use crate::tree::Tree;
use crate::{Comparison, GitError, changes};

/// Where to find a proposed change.
pub struct Proposal<'a> {
    /// The repository that it is meant for.
    pub url: &'a str,
    /// The login for that URL.
    pub login: Option<Login<'a>>,
    /// The full ref or the commit that it is meant for.
    pub base: &'a str,
    /// The id of its last commit.
    pub head: &'a str,
    /// A full ref that leads to that commit.
    pub head_ref: &'a str,
}

impl RepositoryCache {
    /// Fetches a proposal, and compares its head with the merge base.
    ///
    /// The comparison's base files are those of `base` itself. An author chooses the merge base, and could choose one
    /// with laxer rules.
    pub fn compare(&self, proposal: &Proposal) -> Result<Comparison, GitError> {
        let Proposal { url, login, base, head, head_ref } = *proposal;
        if !is_commit_id(head) {
            return Err(GitError::BadRef { name: head.to_owned() });
        }
        let url = Url { login, ..Url::parse(url)? };
        let loan = self.shelf.lend(&url);
        let mirror = &loan.mirror;
        let tip = mirror.resolve(&url, Reference::parse(Some(base))?)?;
        if mirror.whole_commit(head)?.is_none() {
            mirror.resolve(&url, Reference::parse(Some(head_ref))?)?;
            mirror.whole_commit(head)?.ok_or_else(|| GitError::NotInRemote {
                url: without_credentials(url.text),
                name: head.to_owned(),
            })?;
        }
        let fork = unless_refused(mirror.git("merge-base").args([&tip, head]).word())?.ok_or_else(
            || GitError::UnrelatedHistories { base: base.to_owned(), head: head.to_owned() },
        )?;
        let (folder, objects) = (self.shelf.scratch_folder(), mirror.dir.join("objects"));
        let scratch = Scratch::borrowing(&folder, &self.shelf.environment, Some(&objects), "sha1")?;
        let changes = changes::between(&scratch, &fork, head)?;
        Ok(Comparison::new(scratch, Tree::new(tip), head.to_owned(), changes)?.keeping(loan))
    }
}
