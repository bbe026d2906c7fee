//! The `@path` imports in a file of rules.

/// The paths, from the repository's root, that the file at `path` imports. Code spans and blocks import nothing.
pub(crate) fn imports_of(path: &str, text: &str) -> Vec<String> {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let mut in_block = false;
    let prose = text.lines().filter(|line| {
        in_block ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        !in_block
    });
    prose
        .flat_map(|line| line.split('`').step_by(2))
        .flat_map(str::split_whitespace)
        .filter_map(|word| word.strip_prefix('@').filter(|name| !name.starts_with(['/', '~'])))
        .map(|name| name.trim_end_matches(['.', ',', ';', ':', ')', '!', '?']))
        .filter_map(|name| crate::claimed_path::tidy(&format!("{folder}/{name}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_relative_and_stay_in_the_tree() {
        let text = "@AGENTS.md\nSee @../docs/a.md, me@x.md, ` @span.md `\n```\n@block.md\n```\n@~/x @/etc/x @../../x";
        assert_eq!(imports_of("api/CLAUDE.md", text), ["api/AGENTS.md", "docs/a.md"]);
    }
}
