//! The operator's file that says which pull requests a fleet reviews, and how.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
};

use fleet_protocol::{Effort, Money};
use serde::{Deserialize, Serialize};

use crate::{
    SettingsError,
    document::{Document, Field},
    fleet_toml::check_version,
    read_text_file,
};

/// The file.
#[derive(Debug)]
pub struct ReviewService<Severity> {
    /// How often to look for what webhooks missed. Zero is never.
    pub poll_secs: Option<u32>,
    /// The patterns of each entry, and what it says, in the order written.
    pub repositories: Vec<(Vec<String>, ReviewRules<Severity>)>,
}

macro_rules! rules {
    ($($(#[$doc:meta])* $key:ident: $kind:ty = $read:expr,)*) => {
        /// What holds for some repositories. The caller gives the type that reads a severity.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct ReviewRules<Severity> {
            $($(#[$doc])* pub $key: Option<$kind>,)*
        }

        impl<Severity> Default for ReviewRules<Severity> {
            fn default() -> Self {
                Self { $($key: None,)* }
            }
        }

        impl<Severity: FromStr<Err: Display>> ReviewRules<Severity> {
            /// These rules, and `earlier` where these are silent.
            #[must_use]
            pub fn over(self, earlier: Self) -> Self {
                Self { $($key: self.$key.or(earlier.$key),)* }
            }

            fn read(entry: &Field<'_>) -> Result<Self, SettingsError> {
                entry.only(&["match", $(stringify!($key)),*])?;
                Ok(Self { $($key: entry.read(stringify!($key), $read)?,)* })
            }
        }
    };
}

rules! {
    /// Whether they are left out.
    skip: bool = Field::flag,
    /// The team that pays.
    team: String = Field::filled,
    /// A model's id or alias.
    model: String = Field::filled,
    /// How hard it works.
    effort: Effort = Field::choice,
    /// The most that one review may spend.
    max_budget_usd: Money = Field::dollars,
    /// The most open inline comments.
    max_comments: u32 = Field::count,
    /// The least severe finding that fails the status.
    fail_on: Severity = Field::choice,
    /// The reviewers, whatever the repository asks for.
    reviewers: Vec<String> = texts,
    /// A folder of further reviewers, on every worker.
    reviewers_dir: PathBuf = absolute_path,
    /// Whether to record instead of posting.
    shadow: bool = Field::flag,
    /// Whether drafts are reviewed.
    drafts: bool = Field::flag,
    /// Whether the pull requests of people without write access are.
    outsiders: bool = Field::flag,
    /// Only for these base branches.
    branches: Vec<String> = texts,
    /// Only with one of these labels.
    labels: Vec<String> = texts,
    /// Not with one of these.
    skip_labels: Vec<String> = texts,
    /// Only by these authors.
    authors: Vec<String> = texts,
    /// Not by these.
    skip_authors: Vec<String> = texts,
}

fn texts(field: &Field<'_>) -> Result<Vec<String>, SettingsError> {
    field.one_or_many().iter().map(Field::filled).collect()
}

fn absolute_path(field: &Field<'_>) -> Result<PathBuf, SettingsError> {
    let path = Some(PathBuf::from(field.filled()?)).filter(|path| path.is_absolute());
    path.ok_or_else(|| field.mistake("write the whole path, as workers have it"))
}

/// Reads the file.
pub fn load_review_service<S: FromStr<Err: Display>>(
    file: &Path,
) -> Result<ReviewService<S>, SettingsError> {
    let text = read_text_file(file).map_err(|cause| SettingsError::in_file(file, cause))?;
    let name = file.to_string_lossy();
    let document = Document::toml(&name, &text)?;
    let root = document.root();
    check_version(&root)?;
    root.only(&["version", "poll_secs", "repositories"])?;
    let seconds = |it: &Field<'_>| if it.number() == Some(0.0) { Ok(0) } else { it.count() };
    let entry = |entry: &Field<'_>| {
        let rules = ReviewRules::read(entry)?;
        Ok((texts(&entry.require("match")?)?, rules))
    };
    let repositories: Result<_, SettingsError> =
        root.list("repositories")?.iter().map(entry).collect();
    Ok(ReviewService { poll_secs: root.read("poll_secs", seconds)?, repositories: repositories? })
}
