//! Which pull requests the operator wants reviewed, and how.

use std::{path::Path, time::Duration};

use fleet_api::Ceiling;
use fleet_forge::Pull;
use fleet_policy::Wildcard;
use fleet_review::Severity;
use fleet_settings::{ReviewRules, SettingsError, load_review_service};

const USUAL_POLL_SECS: u32 = 300;

/// What holds for one repository.
pub type Rules = ReviewRules<Severity>;

/// What the operator set.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Patterns, and what holds for their repositories. Later ones win.
    pub entries: Vec<(String, Rules)>,
    /// How often to look for what webhooks missed, if ever.
    pub poll: Option<Duration>,
    /// The most reviews that one team may have queued.
    pub max_queue: usize,
    /// For how long a pull request's reviews are kept after its last.
    pub keep: Duration,
}

/// Whether a pattern, which is a repository's URL or the start of some and a `*`, covers this URL.
pub fn covers(pattern: &str, repository: &str) -> bool {
    Wildcard::new(&pattern.to_lowercase()).matches(&repository.to_lowercase())
}

impl Policy {
    /// Takes the `repositories` with the usual rules, and then the file's.
    pub fn read(repositories: &[String], file: Option<&Path>) -> Result<Self, SettingsError> {
        let file = file.map(load_review_service).transpose()?;
        let (seconds, written) = file.map(|it| (it.poll_secs, it.repositories)).unwrap_or_default();
        let entries = [(repositories.to_vec(), Rules::default())].into_iter().chain(written);
        let entries = entries.flat_map(|(patterns, rules)| {
            let plain =
                |it: String| it.trim().trim_end_matches('/').trim_end_matches(".git").to_owned();
            patterns
                .into_iter()
                .map(plain)
                .filter(|it| !it.is_empty())
                .map(move |it| (it, rules.clone()))
        });
        let seconds = Some(seconds.unwrap_or(USUAL_POLL_SECS)).filter(|seconds| *seconds > 0);
        let poll = seconds.map(|seconds| Duration::from_secs(seconds.into()));
        Ok(Self { entries: entries.collect(), poll, ..Self::default() })
    }

    /// A pattern that can match nothing would be a silence that nobody notices.
    pub fn check_patterns(&self, servers: &[&str]) -> Result<(), String> {
        for (pattern, _) in &self.entries {
            Ceiling::parse_repository(pattern).map_err(|cause| format!("{pattern}: {cause}"))?;
            let path = servers.iter().find_map(|server| path_on(server, pattern));
            if !path.is_some_and(|path| path.contains(['/', '*'])) {
                return Err(format!(
                    "{pattern} is no repository of {}; end an owner's with `/*`, and name another server in \
                     GITHUB_SERVER_URL, GITLAB_URL or GITEA_URL",
                    servers.join(" or ")
                ));
            }
        }
        Ok(())
    }

    /// Gives nothing for a repository that is not reviewed.
    pub(crate) fn rules_for(&self, repository: &str) -> Option<Rules> {
        let matching = self.entries.iter().filter(|(pattern, _)| covers(pattern, repository));
        let rules = matching.map(|(_, rules)| rules.clone()).reduce(|all, next| next.over(all));
        rules.filter(|rules| rules.skip != Some(true))
    }
}

/// The part of a pattern that follows this server's URL.
pub(crate) fn path_on<'a>(server: &str, pattern: &'a str) -> Option<&'a str> {
    let start = pattern.get(..server.len()).filter(|start| start.eq_ignore_ascii_case(server));
    if pattern == "*" { Some(pattern) } else { pattern[start?.len()..].strip_prefix('/') }
}

/// Why the filters leave a pull request out. An author who is not known yet passes.
pub fn objection(rules: &Rules, pull: &Pull) -> Option<&'static str> {
    let has = |patterns: &Option<Vec<String>>, names: &[String]| {
        let patterns = patterns.as_ref().filter(|patterns| !patterns.is_empty())?;
        Some(patterns.iter().any(|pattern| names.iter().any(|name| covers(pattern, name))))
    };
    let [branch, author] = [&pull.base_branch, &pull.author.login].map(std::slice::from_ref);
    let is_unwanted =
        |only, never, names| has(only, names) == Some(false) || has(never, names) == Some(true);
    if pull.is_draft && rules.drafts != Some(true) {
        Some("It is a draft.")
    } else if is_unwanted(&rules.branches, &None, branch) {
        Some("Its base branch is not reviewed.")
    } else if is_unwanted(&rules.labels, &rules.skip_labels, &pull.labels) {
        Some("Its labels leave it out.")
    } else if !author[0].is_empty() && is_unwanted(&rules.authors, &rules.skip_authors, author) {
        Some("Its author is left out.")
    } else {
        None
    }
}
