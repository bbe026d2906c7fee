//! A pull request's change, from git. A forge's own diffs are cut short when they are large.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use fleet_diff::{FileDiff, LineKind, Mode};
use fleet_forge::{Forge, Pull};
use fleet_git::{Comparison, GitError, Login, Proposal, RepositoryCache};
use fleet_review::digest;
use secrecy::ExposeSecret;

use crate::{PullError, settings::Settings};

/// A forge moves a pull request's ref some time after it has taken the push.
const PAUSES_FOR_THE_REF: [u64; 4] = [1, 2, 4, 8];

/// Runs work that waits on git or the disk.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

pub(crate) async fn fetch(
    forge: &dyn Forge,
    pull: &Pull,
    repositories: &Arc<RepositoryCache>,
) -> Result<Comparison, PullError> {
    // Once it is merged, the branch holds the change and would show no difference.
    let recorded = pull.recorded_base.clone().filter(|_| !pull.is_open);
    let base = recorded.unwrap_or_else(|| format!("refs/heads/{}", pull.base_branch));
    let mut pauses = PAUSES_FOR_THE_REF.into_iter();
    loop {
        let remote = forge.remote().await?;
        let (repositories, base, head) = (repositories.clone(), base.clone(), pull.head.clone());
        let compared = blocking(move || {
            let login = (remote.login.as_ref())
                .map(|(user, password)| Login { user, password: password.expose_secret() });
            let (url, head_ref) = (&remote.url, &remote.head_ref);
            repositories.compare(&Proposal { url, login, base: &base, head: &head, head_ref })
        });
        match (compared.await, pauses.next()) {
            (Err(GitError::NotInRemote { .. }), Some(pause)) => {
                tokio::time::sleep(Duration::from_secs(pause)).await;
            }
            (compared, _) => return Ok(compared?),
        }
    }
}

/// For each path, a name for its change and for how it is reviewed. Line numbers are left out, so it outlasts a rebase.
pub(crate) fn fingerprints(files: &[FileDiff], settings: &Settings) -> BTreeMap<String, String> {
    let options = &settings.allowed.options;
    let fingerprint = |file: &FileDiff| {
        let facts = serde_json::json!([
            [&options.model, &file.path],
            options.effort,
            options.reviewers,
            settings.floor_of(&file.path),
            file.previous_path(),
            file.old_mode.map(Mode::octal),
            file.new_mode.map(Mode::octal),
        ]);
        let hunks = file.hunks.iter().map(|hunk| {
            digest(hunk.lines.iter().flat_map(|line| {
                let sign = match line.kind {
                    LineKind::Context => " ",
                    LineKind::Added => "+",
                    LineKind::Removed => "-",
                };
                [sign, &line.text, if line.crlf { "\r" } else { "" }]
            }))
        });
        (file.path.clone(), digest(hunks.chain([facts.to_string()])))
    };
    files.iter().map(fingerprint).collect()
}
