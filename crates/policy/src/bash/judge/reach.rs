//! Holds back a command that may reach a guarded path without naming it: by an expansion, or through a folder above it.

use super::Judge;
use crate::{
    bash::word::Word,
    files::{Access, Touch},
    findings::excerpt,
    path::{Name, Nearness, Target, alternatives, protected_like},
    rule::Rule,
};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// How much a command touches of what a word names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Itself,
    /// All below it too, whose own names stay as they are.
    Tree,
    /// It deletes all below it.
    Removal,
}

/// One of the things that a word expands to: a known path, and a glob's names below it.
struct Expansion {
    stem: Word,
    rest: Vec<Name>,
}

impl Judge<'_> {
    /// Asks if the word may lead to what a deny or ask rule covers, or to a write that `rules` do not spell out.
    pub(super) fn reach(&mut self, access: Access, word: &Word, extent: Extent, rules: &[&Rule]) {
        let is_pipe = word.raw.starts_with(['<', '>']) && word.raw.ends_with(')');
        if is_pipe || (word.is_literal() && extent == Extent::Itself && self.is_placed(word)) {
            return;
        }
        let Some(expansions) = expansions(word) else {
            if let Some((rule, _)) = self.policy.path_guards(access, "Bash").next() {
                self.findings.contest(may_reach(word, rule));
            }
            if access == Access::Write && !self.policy.allows_whole("Bash") {
                self.hold(format!("`{}` may name a protected path.", excerpt(&word.raw)));
            }
            return;
        };
        for Expansion { stem, rest } in expansions {
            let placed = self.is_placed(&stem);
            for target in self.folders.targets(&stem) {
                for (rule, pattern) in self.policy.path_guards(access, "Bash") {
                    match pattern.nearness(&target, &rest, &self.policy.workspace, self.resolve) {
                        Nearness::AnyFolder if extent == Extent::Removal => {
                            self.hold(may_reach(word, rule));
                        }
                        Nearness::AnyFolder => {}
                        Nearness::Apart if placed => {}
                        Nearness::Above if placed && extent == Extent::Itself => {}
                        _ => self.findings.contest(may_reach(word, rule)),
                    }
                }
                if access == Access::Write {
                    self.reach_protected(word, &target, &rest, extent, rules);
                }
            }
        }
    }

    fn reach_protected(
        &mut self,
        word: &Word,
        stem: &Target,
        rest: &[Name],
        extent: Extent,
        rules: &[&Rule],
    ) {
        let touch =
            Touch { access: Access::Write, tool: "Bash", target: stem, resolve: self.resolve };
        self.policy.protect(touch, &[rules, &self.exact].concat(), self.findings);
        // How many of the glob's names it takes to get down to the root, if they can.
        let to_root = self.policy.workspace.places.root.strip_prefix(&stem.resolved).ok();
        let depth = to_root
            .map(Name::all_of)
            .filter(|way| rest.iter().zip(way).all(|(name, folder)| name.overlaps(folder)))
            .map(|way| way.len());
        let takes_root = extent != Extent::Itself && depth.is_some_and(|depth| rest.len() <= depth);
        // Below the root, `folder/*` is no more than `folder`.
        let aimed =
            rest.iter().enumerate().filter(|(at, name)| !name.is_star() || depth == Some(*at));
        let mut names = aimed.flat_map(|(_, name)| protected_like(name));
        if takes_root || names.any(|name| !rules.iter().any(|rule| rule.spells(name))) {
            self.hold(format!("`{}` may take in a protected path.", excerpt(&word.raw)));
        }
    }

    fn is_placed(&self, word: &Word) -> bool {
        let known = Word { unknown_from: None, ..word.clone() };
        self.folders.is_sure(&known, &self.folders.targets(word))
    }

    /// Leaves the command to bypass, or to a rule that is this very line.
    fn hold(&mut self, reason: String) {
        if self.exact.is_empty() {
            self.findings.protected.get_or_insert(reason);
        }
    }
}

fn may_reach(word: &Word, rule: &Rule) -> String {
    let what =
        if word.raw.is_empty() { "Its input".into() } else { format!("`{}`", excerpt(&word.raw)) };
    format!("{what} may lead to a path that {} covers.", excerpt(&rule.text))
}

/// What a word expands to, unless it could be anything.
fn expansions(word: &Word) -> Option<Vec<Expansion>> {
    let Some(first) = word.unknown_from else {
        return Some(vec![Expansion { stem: word.clone(), rest: Vec::new() }]);
    };
    let variable =
        ["$HOME/", "${HOME}/", "$PWD/", "${PWD}/"].into_iter().find(|v| word.text.starts_with(v));
    let (start, text) = word.text.split_at(variable.map_or(0, str::len));
    let quoted = word.raw != word.text;
    let only_globs =
        variable.is_some() || (word.globs && word.text[first..].starts_with(WILDCARDS));
    if !only_globs || text.contains(['$', '`', '\\']) || (quoted && text.contains('{')) {
        return None;
    }
    let expansion = |text: &String| {
        let wild = text.find(WILDCARDS);
        let cut = wild.map_or(text.len(), |at| text[..at].rfind('/').map_or(0, |slash| slash + 1));
        let (stem, names) = (format!("{start}{}", &text[..cut]), text[cut..].split('/'));
        let rest: Vec<_> = (names.filter(|name| !matches!(*name, "" | ".")))
            .map(|name| Name::of_glob(name, quoted))
            .collect();
        let climbs = text[cut..].ends_with("/..")
            || rest.iter().rev().skip(1).any(|name| name.overlaps(&Name::literal("..")));
        let other_home = text.starts_with('~') && !text.starts_with("~/");
        // Only a range of digits or letters is left in braces that are understood.
        let odd_braces = text.contains('{') && (text.contains(',') || !text.contains(".."));
        let stem = Word { unknown_from: variable.map(|_| 0), ..Word::literal(&stem) };
        (!climbs && !other_home && !odd_braces).then_some(Expansion { stem, rest })
    };
    alternatives(text)?.iter().map(expansion).collect()
}
