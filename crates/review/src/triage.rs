//! Which files are not worth a reviewer's time, and how much attention the rest deserve.
//!
//! Whether a file is generated is asked of the base commit, so a change cannot excuse itself.

use fleet_diff::{Change, FileDiff, Mode};
use fleet_git::{Comparison, GitError, LeftOut};

use crate::{
    generated::{HEADER_BYTES, stays_generated},
    minified::is_minified,
};

const LOCK_FILES: &[&str] = &[
    ".terraform.lock.hcl",
    "Cargo.lock",
    "Chart.lock",
    "Gemfile.lock",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "composer.lock",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "go.work.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pixi.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "uv.lock",
    "yarn.lock",
];
const PROSE_ENDINGS: &[&str] = &[".md", ".rst", ".adoc"];

/// These steer agents, so they are not mere prose.
const INSTRUCTION_NAMES: &[&str] =
    &["claude.md", "claude.local.md", "agents.md", "review.md", ".claude", ".fleet"];
const RISKY_WORDS: &[&str] = &[
    "auth",
    "authentication",
    "authorization",
    "billing",
    "crypto",
    "dockerfile",
    "iam",
    "login",
    "migrations",
    "oauth",
    "password",
    "payment",
    "payments",
    "permissions",
    "rbac",
    "secrets",
    "security",
    "workflows",
];

/// A changed line in a risky file counts as this many.
const RISK_WEIGHT: usize = 4;

/// For each file, why it is skipped, if it is. A rename is skipped only if both of its paths would be.
pub(crate) fn skip_reasons(
    files: &[FileDiff],
    trees: Option<&Comparison>,
) -> Result<Vec<Option<&'static str>>, GitError> {
    let paths: Vec<_> = files.iter().flat_map(FileDiff::paths).collect();
    let (attributes, headers) = match trees {
        Some(trees) => (trees.generated_at_base(&paths)?, trees.base_files(&paths, HEADER_BYTES)?),
        None => Default::default(),
    };
    let mut at_base = attributes.into_iter().zip(headers);
    let mut reason_under = |path: &str, file: &FileDiff| {
        let (marked, header) = at_base.next().unwrap_or_default();
        let has_header =
            header.is_some_and(|header| stays_generated(file, &header, is_prose(path)));
        reason_in_itself(path, file)
            .or(marked.then_some("generated, says the base commit's .gitattributes"))
            .or(has_header.then_some("generated, says its header in the base commit"))
    };
    let reason = |file: &FileDiff| {
        let reasons = file.paths().map(|path| reason_under(path, file));
        reasons.reduce(|new, old| old.and(new)).flatten()
    };
    Ok(files.iter().map(reason).collect())
}

/// Counts a file that could not be diffed as skipped, if it would have been skipped anyway.
pub(crate) fn excuse(left_out: &mut [LeftOut], trees: Option<&Comparison>) -> Result<(), GitError> {
    let missed: Vec<_> = left_out.iter_mut().filter(|file| !file.by_choice).collect();
    let stand_in = |file: &&mut LeftOut| {
        let change =
            file.previous_path.clone().map_or(Change::Modified, |from| Change::Renamed { from });
        FileDiff::new(&file.path, change)
    };
    let reasons = skip_reasons(&missed.iter().map(stand_in).collect::<Vec<_>>(), trees)?;
    for (file, reason) in missed.into_iter().zip(reasons) {
        if let Some(reason) = reason {
            (file.by_choice, file.reason) = (true, reason.to_owned());
        }
    }
    Ok(())
}

fn reason_in_itself(path: &str, file: &FileDiff) -> Option<&'static str> {
    let name = path.rsplit('/').next().unwrap_or_default();
    match file.new_mode.as_ref().or(file.old_mode.as_ref()) {
        Some(Mode::Submodule)
            if file.old_mode.as_ref().is_none_or(|old| *old == Mode::Submodule) =>
        {
            Some("submodule: its commits belong to another repository")
        }
        Some(Mode::Symlink) => None,
        _ if file.binary => Some("binary"),
        _ if LOCK_FILES.contains(&name) => Some("lock file"),
        _ if is_minified(path, file) => Some("minified"),
        _ => None,
    }
}

fn is_prose(path: &str) -> bool {
    let path = path.to_lowercase();
    PROSE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

/// What one changed line of this file adds to the size of its part.
pub(crate) fn line_weight(path: &str) -> usize {
    let path = path.to_lowercase();
    let instructs = path.split('/').any(|name| INSTRUCTION_NAMES.contains(&name));
    match path.split(|c: char| !c.is_alphanumeric()).any(|word| RISKY_WORDS.contains(&word)) {
        _ if is_prose(&path) && !instructs => 0,
        true => RISK_WEIGHT,
        false => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn risky_paths_weigh_more_and_prose_nothing() {
        let weights =
            ["src/auth/token.py", "src/author.py", ".github/workflows/ci.yml", "docs/auth.md"]
                .map(line_weight);
        assert_eq!(weights, [RISK_WEIGHT, 1, RISK_WEIGHT, 0]);
    }

    #[test]
    fn instructions_to_agents_are_not_prose() {
        let paths = [
            "CLAUDE.md",
            "api/AGENTS.md",
            "REVIEW.md",
            ".claude/commands/x.md",
            ".fleet/reviewers/r.md",
        ];
        assert_eq!(paths.map(line_weight), [1; 5]);
    }
}
