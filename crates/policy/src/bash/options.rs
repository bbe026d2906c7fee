//! Tells a program's options from its operands.
//!
//! Options are listed, not excluded: programs accept abbreviations, and gain new options.

use super::word::Word;

/// The options that are known, separated by spaces.
#[derive(Clone, Copy)]
pub(super) struct Options {
    /// Those that take no value, or take one only after `=`. `-0` stands for any number.
    pub(super) switches: &'static str,
    /// Those that take a value.
    pub(super) valued: &'static str,
}

/// A command's arguments, sorted.
#[derive(Default)]
pub(super) struct Arguments<'a> {
    /// Each option, with its value or an empty one.
    options: Vec<(String, &'a str)>,
    pub(super) operands: Vec<&'a Word>,
    /// Whether an option is not on the lists.
    pub(super) unknown: bool,
}

pub(super) fn listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == name)
}

impl<'a> Arguments<'a> {
    /// The value of the last option that is on `list`.
    pub(super) fn value(&self, list: &str) -> Option<&'a str> {
        self.options.iter().rev().find(|(name, _)| listed(list, name)).map(|(_, value)| *value)
    }

    pub(super) fn has(&self, list: &str) -> bool {
        self.value(list).is_some()
    }
}

impl Options {
    /// Reads the options before the first operand, and gives the words from there on.
    pub(super) fn leading<'a>(self, mut words: &'a [Word]) -> (Arguments<'a>, &'a [Word]) {
        let mut found = Arguments::default();
        while let [word, rest @ ..] = words
            && is_option(word)
        {
            if word.text == "--" {
                return (found, rest);
            }
            let took_next = self.read(word, rest.first(), &mut found);
            words = &rest[usize::from(took_next)..];
        }
        (found, words)
    }

    /// Reads all the arguments. After an operand a value counts as an operand too, as it is one to BSD's programs.
    pub(super) fn all<'a>(self, mut words: &'a [Word]) -> Arguments<'a> {
        let mut found = Arguments::default();
        while let [word, rest @ ..] = words {
            words = rest;
            if word.text == "--" {
                found.operands.extend(rest);
                break;
            } else if !is_option(word) {
                found.operands.push(word);
            } else if self.read(word, rest.first(), &mut found) {
                found.operands.extend(rest.first().filter(|_| !found.operands.is_empty()));
                words = &rest[1..];
            }
        }
        found
    }

    /// Reads one word of options, and says whether it took `next` as a value.
    fn read<'a>(self, word: &'a Word, next: Option<&'a Word>, found: &mut Arguments<'a>) -> bool {
        let text = word.text.as_str();
        if text[1..].bytes().all(|byte| byte.is_ascii_digit()) && listed(self.switches, "-0") {
            return false;
        }
        let names: Vec<(String, Option<&str>)> = match text.split_once('=') {
            Some((name, value)) if text.starts_with("--") => vec![(name.into(), Some(value))],
            _ if text.starts_with("--") => vec![(text.into(), None)],
            _ => (text.char_indices().skip(1))
                .map(|(at, c)| (format!("-{c}"), text.get(at + 1..).filter(|v| !v.is_empty())))
                .collect(),
        };
        for (name, attached) in names {
            if listed(self.valued, &name) {
                let value = attached.or(next.map(|word| word.text.as_str()));
                found.options.push((name, value.unwrap_or_default()));
                return attached.is_none() && next.is_some();
            }
            found.unknown |= !listed(self.switches, &name);
            found.options.push((name, ""));
        }
        false
    }
}

fn is_option(word: &Word) -> bool {
    word.text.len() > 1 && word.text.starts_with('-')
}
