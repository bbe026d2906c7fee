//! `.fleet/review.toml`: what a repository asks of the reviews of its pull requests.

use std::{fmt::Display, str::FromStr};

use fleet_protocol::Money;

use crate::{
    SettingsError,
    document::{Document, Field},
    fleet_toml::check_version,
};

const MAX_PATH_RULES: usize = 100;

/// A repository's wishes. The caller gives the types that read a severity and a glob.
#[derive(Debug)]
pub struct RepositoryReview<Severity, Glob> {
    /// The reviewers to use. Chosen by size if empty.
    pub reviewers: Vec<String>,
    /// The least severe finding to report.
    pub severity_floor: Option<Severity>,
    /// The most open inline comments.
    pub max_comments: Option<u32>,
    /// The most that one run may spend.
    pub max_budget_usd: Option<Money>,
    /// Whether to record instead of posting.
    pub shadow: bool,
    /// In the order written.
    pub paths: Vec<PathRule<Severity, Glob>>,
}

/// What holds for some paths.
#[derive(Debug)]
pub struct PathRule<Severity, Glob> {
    /// Which.
    pub globs: Vec<Glob>,
    /// Whether they are left out.
    pub skip: Option<bool>,
    /// The least severe finding to report in them.
    pub severity_floor: Option<Severity>,
}

/// Reads the file's text. `name` is for errors.
pub fn parse_repository_review<S: FromStr<Err: Display>, G: FromStr<Err: Display>>(
    name: &str,
    text: &str,
) -> Result<RepositoryReview<S, G>, SettingsError> {
    let document = Document::toml(name, text)?;
    let root = document.root();
    check_version(&root)?;
    root.only(&[
        "version",
        "reviewers",
        "severity_floor",
        "max_comments",
        "max_budget_usd",
        "shadow",
        "paths",
    ])?;
    let rules = root.list("paths")?;
    if let Some(extra) = rules.get(MAX_PATH_RULES) {
        return Err(extra.mistake(format!("there may be at most {MAX_PATH_RULES} rules")));
    }
    let rule = |rule: &Field<'_>| {
        rule.only(&["match", "skip", "severity_floor"])?;
        let globs = rule.require("match")?.one_or_many();
        Ok(PathRule {
            globs: globs.iter().map(Field::choice).collect::<Result<_, _>>()?,
            skip: rule.read("skip", Field::flag)?,
            severity_floor: rule.read("severity_floor", Field::choice)?,
        })
    };
    Ok(RepositoryReview {
        reviewers: root.list("reviewers")?.iter().map(Field::filled).collect::<Result<_, _>>()?,
        severity_floor: root.read("severity_floor", Field::choice)?,
        max_comments: root.read("max_comments", Field::count)?,
        max_budget_usd: root.read("max_budget_usd", Field::dollars)?,
        shadow: root.read("shadow", Field::flag)?.unwrap_or(false),
        paths: rules.iter().map(rule).collect::<Result<_, SettingsError>>()?,
    })
}
