//! Matches commands against the pattern of a Bash rule.
//!
//! An allow rule must fit the command as it stands. A deny or ask rule is tried on every spelling that runs the same
//! program.

use super::{options::listed, script::Command, word::Word};
use crate::wildcard::Wildcard;

/// Variables that may be set before an allowed command, as they cannot change what runs.
const HARMLESS_VARIABLES: &str = "CI FORCE_COLOR GOARCH GOOS LANG LC_ALL NODE_ENV NO_COLOR \
    PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TZ";

/// How many words of options a deny rule looks past, to find `push` in `git -C folder push`.
const MAX_SKIPPED_OPTIONS: usize = 32;

const OPERATORS: [char; 6] = ['&', '|', ';', '\n', '<', '>'];

#[derive(Debug)]
pub(crate) struct CommandPattern {
    /// The pattern as written, and without its last ` *` or `:*`.
    strict: Vec<Wildcard>,
    /// The same without quotes, and without the program's folder.
    loose: Vec<Wildcard>,
    /// The pattern's commands, if it joins several.
    parts: Vec<Wildcard>,
}

/// The ways to write a command, as rules are held against it.
pub(super) struct Spellings {
    strict: Vec<String>,
    loose: Vec<String>,
    /// The known starts of the loose ones, if the command has unknown parts.
    heads: Vec<String>,
}

impl CommandPattern {
    pub(crate) fn parse(pattern: &str) -> Result<Self, String> {
        if pattern == ":*" {
            return Err("it names no command".into());
        }
        let loose = loosen(pattern);
        let (program, rest) = loose.split_at(loose.find([' ', ':']).unwrap_or(loose.len()));
        let name = program.rsplit('/').next().filter(|_| !program.contains(['*', '=']));
        let anywhere = name.filter(|name| *name != program).map(|name| format!("{name}{rest}"));
        let parts = pattern.split(OPERATORS).filter(|_| pattern.contains(OPERATORS));
        Ok(Self {
            strict: forms(pattern),
            loose: anywhere.iter().chain([&loose]).flat_map(|text| forms(text)).collect(),
            parts: parts.flat_map(|part| forms(part.trim())).collect(),
        })
    }

    /// Whether the pattern is this very line, with no wildcard.
    pub(super) fn is_exactly(&self, line: &str) -> bool {
        matches!(&self.strict[..], [only] if only.exact() == Some(line))
    }

    /// Whether, in an allow rule, it approves this command of `line`.
    pub(super) fn approves(&self, command: &Spellings, line: &str) -> bool {
        any_match(&self.strict, &command.strict)
            || (any_match(&self.parts, &command.strict) && any_match(&self.strict, &[line]))
    }

    /// Whether, in a deny or ask rule, it covers the command.
    pub(super) fn covers(&self, command: &Spellings) -> bool {
        any_match(&self.strict, &command.strict) || any_match(&self.loose, &command.loose)
    }

    /// Whether it could cover the command once the unknown parts are filled in.
    pub(super) fn may_cover(&self, command: &Spellings) -> bool {
        let fits =
            |form: &Wildcard, head: &str| form.may_match(head) || form.matches(head.trim_end());
        self.loose.iter().any(|form| command.heads.iter().any(|head| fits(form, head)))
    }

    /// Whether it holds an operator, as `curl * | sh` does, and covers this chain or pipeline.
    pub(super) fn covers_statement(&self, statement: &str) -> bool {
        !self.parts.is_empty() && any_match(&self.loose, &[loosen(statement)])
    }
}

impl Spellings {
    pub(super) fn of(command: &Command) -> Self {
        let harmless = |word: &Word| {
            word.is_literal() && word.assigns().is_some_and(|name| listed(HARMLESS_VARIABLES, name))
        };
        let mut strict = vec![command.written()];
        if command.assignments.iter().all(harmless) && !command.words.is_empty() {
            // A word with a space keeps its quotes, so that it cannot pass for two.
            let unquoted =
                |word: &'_ Word| word.is_literal() && !word.text.contains(char::is_whitespace);
            strict.push(join(command.words.iter().map(|word| word.raw.as_str())));
            strict.push(join(
                command.words.iter().map(|w| if unquoted(w) { &*w.text } else { &w.raw }),
            ));
        }

        let (mut loose, mut heads) = (vec![loosen(&strict[0])], Vec::new());
        if let Some((name, arguments)) = command.words.split_first() {
            let bare = name.text.rsplit('/').next().unwrap_or_default();
            let mut names = vec![name.text.clone(), bare.into(), name.program()];
            names.dedup();
            for (name, tail) in
                names.iter().flat_map(|name| tails(arguments).map(move |t| (name, t)))
            {
                let texts = tail.iter().map(|word| word.text.as_str());
                loose.push(loosen(&join([name.as_str()].into_iter().chain(texts))));
                heads.extend(known_start(name, tail));
            }
        }
        Self { strict, loose, heads }
    }
}

/// The arguments, and what is left of them after each leading option and its possible value.
fn tails(arguments: &[Word]) -> impl Iterator<Item = &[Word]> {
    let is_option = |at: usize| arguments[at].text.starts_with(['-', '+']);
    let skippable = (0..arguments.len().min(MAX_SKIPPED_OPTIONS))
        .take_while(|at| is_option(*at) || (*at > 0 && is_option(at - 1)))
        .count();
    (0..=skippable).filter(|at| *at == 0 || *at < arguments.len()).map(|at| &arguments[at..])
}

/// The command up to its first unknown part, if it has one.
fn known_start(name: &str, arguments: &[Word]) -> Option<String> {
    let (index, cut) =
        arguments.iter().enumerate().find_map(|(i, w)| Some((i, w.unknown_from?)))?;
    let known = arguments[..index].iter().map(|word| word.text.as_str());
    let words = loosen(&join([name].into_iter().chain(known)));
    Some(format!("{words} {}", loosen(&arguments[index].text[..cut])))
}

/// `npm *` and `npm:*` both stand for `npm` alone and for `npm` with arguments.
fn forms(pattern: &str) -> Vec<Wildcard> {
    match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(stem) => [pattern, stem, &format!("{stem} *")].map(Wildcard::new).into(),
        None => vec![Wildcard::new(pattern)],
    }
}

/// Takes out quotes, puts one space between words, and none round operators.
fn loosen(text: &str) -> String {
    let unquoted = text.replace(['\'', '"'], "");
    let mut loose = String::new();
    for word in unquoted.split_whitespace() {
        if !loose.is_empty() && !loose.ends_with(OPERATORS) && !word.starts_with(OPERATORS) {
            loose.push(' ');
        }
        loose.push_str(word);
    }
    loose
}

fn join<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.collect::<Vec<_>>().join(" ")
}

fn any_match(forms: &[Wildcard], texts: &[impl AsRef<str>]) -> bool {
    forms.iter().any(|form| texts.iter().any(|text| form.matches(text.as_ref())))
}
