//! Compares two paths that both hold wildcards: a rule's pattern and a shell's glob. It errs towards a match.

use std::path::Path;

/// The most paths that the braces of one word or pattern may stand for.
const MAX_ALTERNATIVES: usize = 256;

/// The longest word or pattern whose braces and wildcards are worked out.
const MAX_PATTERN_BYTES: usize = 1024;

/// One name of a path, in lower case.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    parts: Vec<Part>,
    /// Whether it opens with a shell's wildcard, which never stands for a leading dot.
    skips_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Char(char),
    One,
    Any,
}

/// How near a path may come to what a rule covers, nearest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Nearness {
    Apart,
    /// The rule matches at any depth, so in this folder as in every other.
    AnyFolder,
    /// It is a folder on the rule's way.
    Above,
    Covered,
}

impl Name {
    pub(crate) fn literal(text: &str) -> Self {
        Self { parts: text.to_lowercase().chars().map(Part::Char).collect(), skips_hidden: false }
    }

    pub(crate) fn all_of(path: &Path) -> Vec<Self> {
        path.iter().map(|name| Self::literal(&name.to_string_lossy())).collect()
    }

    /// A name in a shell's glob. If some of the word was `quoted`, brackets may stand for themselves.
    pub(crate) fn of_glob(text: &str, quoted: bool) -> Self {
        Self { skips_hidden: text.starts_with(['*', '?', '[']), ..Self::parse(text, quoted) }
    }

    fn parse(text: &str, quoted: bool) -> Self {
        let (text, mut parts) = (text.to_lowercase(), Vec::new());
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            let closed = chars.as_str().rsplit_once(if c == '[' { ']' } else { '}' });
            parts.push(match (c, closed) {
                ('*', _) => Part::Any,
                ('?', _) => Part::One,
                ('\\', _) => Part::Char(chars.next().unwrap_or(c)),
                ('[' | '{', Some((inner, rest))) => {
                    chars = rest.chars();
                    if c == '{' || quoted || inner.contains(']') { Part::Any } else { Part::One }
                }
                _ => Part::Char(c),
            });
        }
        Self { parts, skips_hidden: false }
    }

    /// Whether it is only `*`, and so aims at no name above another.
    pub(crate) fn is_star(&self) -> bool {
        self.parts.iter().all(|part| *part == Part::Any)
    }

    /// Whether some file name fits both this and a rule's name.
    pub(crate) fn overlaps(&self, rule: &Self) -> bool {
        let (ours, theirs) = (&self.parts, &rule.parts);
        if self.skips_hidden && theirs.first() == Some(&Part::Char('.')) {
            return false;
        }
        // `row[j]` says whether the parts of ours so far can stand for the same text as `theirs[..j]`.
        let mut row = vec![false; theirs.len() + 1];
        row[0] = true;
        for ours in ours.iter().map(Some).chain([None]) {
            let mut next = vec![false; row.len()];
            for j in 0..row.len() {
                match (ours, theirs.get(j)) {
                    _ if !row[j] => {}
                    (None, None) => return true,
                    (Some(Part::Any), None) => next[j] = true,
                    (Some(Part::Any), _) | (_, Some(Part::Any)) => {
                        (next[j], row[j + 1]) = (true, true);
                    }
                    (Some(Part::Char(a)), Some(Part::Char(b))) if a != b => {}
                    (Some(_), Some(_)) => next[j + 1] = true,
                    (None, _) | (_, None) => {}
                }
            }
            row = next;
        }
        false
    }
}

/// How near `path` comes to a rule that covers `glob` below `base`.
pub(super) fn nearness(base: &[Name], glob: &str, path: &[Name]) -> Nearness {
    let escapes_braces = glob.contains('\\') && glob.contains(['{', '}']);
    let globs = alternatives(glob).filter(|_| !escapes_braces).unwrap_or(vec![String::new()]);
    let each = globs.iter().map(|glob| {
        let names = glob.split('/').filter(|name| !name.is_empty());
        let names = names.map(|name| (name != "**").then(|| Name::parse(name, false)));
        follow(&base.iter().cloned().map(Some).chain(names).collect::<Vec<_>>(), path)
    });
    each.max().unwrap_or(Nearness::Apart)
}

/// Walks a path along a rule's names, in which `None` is `**`.
fn follow(rule: &[Option<Name>], path: &[Name]) -> Nearness {
    let mut places = vec![0];
    for name in path.iter().map(Some).chain([None]) {
        let past_stars =
            |at: &usize| *at..=at + rule[*at..].iter().take_while(|n| n.is_none()).count();
        places = places.iter().flat_map(past_stars).collect();
        places.sort_unstable();
        places.dedup();
        if places.contains(&rule.len()) {
            return Nearness::Covered;
        }
        let Some(name) = name else { break };
        let step = |at: &usize| match &rule[*at] {
            None => Some(*at),
            Some(wanted) => name.overlaps(wanted).then_some(at + 1),
        };
        places = places.iter().filter_map(step).collect();
    }
    match places.last() {
        None => Nearness::Apart,
        Some(at) if rule[..*at].iter().all(Option::is_none) => Nearness::AnyFolder,
        Some(_) => Nearness::Above,
    }
}

/// Writes out each list such as `{a,b}`, unless that is too much. Other braces stay.
pub(crate) fn alternatives(text: &str) -> Option<Vec<String>> {
    let (mut pending, mut done) = (vec![text.to_owned()], Vec::new());
    while let Some(text) = pending.pop() {
        match first_list(&text) {
            Some(marks) => {
                let (before, after) = (&text[..marks[0]], &text[marks[marks.len() - 1] + 1..]);
                let items = marks.windows(2).map(|pair| &text[pair[0] + 1..pair[1]]);
                pending.extend(items.map(|item| format!("{before}{item}{after}")));
            }
            None => done.push(text.clone()),
        }
        if text.len() > MAX_PATTERN_BYTES || pending.len() + done.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(done)
}

/// Where the braces and commas of the first list to close stand.
fn first_list(text: &str) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, mark) in text.match_indices(['{', ',', '}']).take(MAX_PATTERN_BYTES) {
        if mark == "{" {
            open.push(Vec::new());
        }
        if let Some(marks) = open.last_mut() {
            marks.push(at);
        }
        if mark == "}"
            && let Some(marks) = open.pop().filter(|marks| marks.len() > 2)
        {
            return Some(marks);
        }
    }
    None
}
