//! The repository's wishes, within the operator's ceiling.

use std::str::FromStr;

use fleet_git::{Comparison, LeftOut};
use fleet_review::{Options, Report, Severity};
use fleet_settings::{
    MAX_FILE_BYTES, PathRule, SettingsError, decode_text, parse_repository_review,
};
use globset::{GlobBuilder, GlobMatcher};

use crate::PullError;

const FILE: &str = ".fleet/review.toml";

/// The most open inline comments, when no number is given.
pub const DEFAULT_MAX_COMMENTS: u32 = 20;

/// The highest that [`Ceiling::max_comments`] can be.
pub const MOST_COMMENTS: u32 = 50;

/// What the operator allows. A repository can ask for less.
#[derive(Clone, Debug)]
pub struct Ceiling {
    /// Reviewers that are named here win over the repository's choice.
    pub options: Options,
    /// The most open inline comments on one pull request.
    pub max_comments: u32,
    /// The least severe finding that fails the status. No floor hides one.
    pub fail_on: Option<Severity>,
}

/// The longest glob. One that is far longer makes its library panic.
const MAX_GLOB_BYTES: usize = 1024;

struct Glob(GlobMatcher);

impl FromStr for Glob {
    type Err = Box<dyn std::error::Error>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.len() > MAX_GLOB_BYTES {
            return Err(format!("a glob may have at most {MAX_GLOB_BYTES} bytes").into());
        }
        let whole = text.trim_start_matches('/');
        let whole = if whole.ends_with('/') { format!("{whole}**") } else { whole.to_owned() };
        Ok(Self(GlobBuilder::new(&whole).literal_separator(true).build()?.compile_matcher()))
    }
}

pub(crate) struct Settings {
    pub(crate) allowed: Ceiling,
    pub(crate) is_shadow: bool,
    floor: Option<Severity>,
    rules: Vec<PathRule<Severity, Glob>>,
}

impl Settings {
    pub(crate) fn read(change: &Comparison, mut allowed: Ceiling) -> Result<Self, PullError> {
        allowed.max_comments = allowed.max_comments.min(MOST_COMMENTS);
        let Some(bytes) = change.base_files(&[FILE], MAX_FILE_BYTES + 1)?.pop().flatten() else {
            return Ok(Self { allowed, is_shadow: false, floor: None, rules: Vec::new() });
        };
        let file = format!("the base branch's {FILE}");
        let text = decode_text(&bytes).map_err(|cause| SettingsError {
            file: file.clone(),
            line: None,
            key: String::new(),
            problem: cause.to_string(),
        })?;
        let wished = parse_repository_review(&file, &text)?;
        let Ceiling { options, max_comments, .. } = &mut allowed;
        *max_comments = wished.max_comments.map_or(*max_comments, |it| it.min(*max_comments));
        options.budget = wished.max_budget_usd.map_or(options.budget, |it| it.min(options.budget));
        if options.reviewers.is_empty() {
            options.reviewers = wished.reviewers;
        }
        let (is_shadow, floor, rules) = (wished.shadow, wished.severity_floor, wished.paths);
        Ok(Self { allowed, is_shadow, floor, rules })
    }

    /// The last rule that matches and has a value wins.
    fn ruled<T>(&self, path: &str, value: fn(&PathRule<Severity, Glob>) -> Option<T>) -> Option<T> {
        let rules = self.rules.iter().rev();
        rules.filter(|rule| rule.globs.iter().any(|glob| glob.0.is_match(path))).find_map(value)
    }

    pub(crate) fn floor_of(&self, path: &str) -> Severity {
        let floor = self.ruled(path, |rule| rule.severity_floor).or(self.floor);
        floor.unwrap_or(Severity::Low).min(self.allowed.fail_on.unwrap_or(Severity::Critical))
    }

    /// A rename is skipped only if both of its paths are, and a change to these settings never is.
    fn skips(&self, file: &LeftOut) -> bool {
        let is_skipped = |path: &String| {
            !path.starts_with(".fleet/") && self.ruled(path, |rule| rule.skip) == Some(true)
        };
        is_skipped(&file.path) && file.previous_path.iter().all(is_skipped)
    }

    pub(crate) fn skip_files(&self, Comparison { files, left_out, .. }: &mut Comparison) {
        let reason = format!("skipped, says the base branch's {FILE}");
        for file in left_out.iter_mut().filter(|file| self.skips(file)) {
            (file.by_choice, file.reason) = (true, reason.clone());
        }
        files.retain(|file| {
            let (path, previous_path) =
                (file.path.clone(), file.previous_path().map(str::to_owned));
            let entry = LeftOut { path, previous_path, reason: reason.clone(), by_choice: true };
            let is_skipped = self.skips(&entry);
            left_out.extend(is_skipped.then_some(entry));
            !is_skipped
        });
    }

    /// Drops new findings below their floor. One that was posted stays until it is fixed or dismissed.
    pub(crate) fn sift(&self, Report { findings, summary, dropped, .. }: &mut Report) {
        for list in [findings, &mut summary.findings] {
            let low = list
                .extract_if(.., |it| it.earlier.is_none() && it.severity < self.floor_of(&it.path));
            dropped.extend(low.map(|it| it.dropped("it is below the severity floor".to_owned())));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_that_is_too_long_to_compile_is_refused() {
        assert!("?".repeat(MAX_GLOB_BYTES).parse::<Glob>().is_ok());
        assert!("?".repeat(250_000).parse::<Glob>().is_err());
    }
}
