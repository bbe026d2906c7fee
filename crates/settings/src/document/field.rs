//! One value of a document, read as the type that its key calls for.

use std::{collections::HashSet, fmt::Display, str::FromStr};

use fleet_protocol::{Money, NotMoney};

use super::{Node, Value};
use crate::SettingsError;

type Result<T> = std::result::Result<T, SettingsError>;

/// Every value below a key holds a copy of its name, for mistakes.
const MAX_SHOWN_NAME_CHARS: usize = 128;

const REPEATED: &str = "this key appears twice, so one would be lost; merge them";

/// A value that knows its file, line and key.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    file: &'a str,
    key: String,
    node: &'a Node,
}

impl<'a> Field<'a> {
    pub(super) fn root(file: &'a str, node: &'a Node) -> Self {
        Self { file, key: String::new(), node }
    }

    pub(crate) fn mistake(&self, problem: impl Display) -> SettingsError {
        let key = self.key.clone();
        SettingsError { key, ..SettingsError::new(self.file, self.node.line, problem) }
    }

    /// The value of a key. A null counts as absent.
    pub(crate) fn get(&self, key: &str) -> Result<Option<Self>> {
        let mut found = self.written()?.filter(|(name, _)| *name == key).map(|(_, field)| field);
        match (found.next(), found.next()) {
            (_, Some(again)) => Err(again.mistake(REPEATED)),
            (first, None) => Ok(first.filter(|field| !matches!(field.node.value, Value::Null))),
        }
    }

    /// Reads the value of a key, if it has one.
    pub(crate) fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key)?.as_ref().map(read).transpose()
    }

    pub(crate) fn require(&self, key: &str) -> Result<Self> {
        self.get(key)?.ok_or_else(|| self.mistake(format!("`{key}` is missing")))
    }

    /// The value of a key, unless it is false or empty, and so asks for nothing.
    pub(crate) fn in_use(&self, key: &str) -> Result<Option<Self>> {
        Ok(self.get(key)?.filter(Self::asks_for_something))
    }

    pub(crate) fn asks_for_something(&self) -> bool {
        match &self.node.value {
            Value::Null => false,
            Value::Flag(flag) => *flag,
            Value::Number(_) => true,
            Value::Text(text) => !text.is_empty(),
            Value::List(items) => !items.is_empty(),
            Value::Table(entries) => !entries.is_empty(),
        }
    }

    /// The entries as written, less those that stand in for the comments that JSON lacks.
    pub(crate) fn written(&self) -> Result<impl Iterator<Item = (&'a str, Self)>> {
        let Value::Table(entries) = &self.node.value else {
            return Err(self.expected("keys with values"));
        };
        let is_comment = |key: &str| {
            key == "comment" || ["//", "_comment", "$comment"].iter().any(|m| key.starts_with(m))
        };
        Ok(entries.iter().filter(move |(name, _)| !is_comment(name)).map(|(name, node)| {
            let dot = if self.key.is_empty() { "" } else { "." };
            let key = format!("{}{dot}{name:.MAX_SHOWN_NAME_CHARS$}", self.key);
            (name.as_str(), Self { file: self.file, key, node })
        }))
    }

    /// The entries that are not null. No key may repeat.
    pub(crate) fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        let mut seen = HashSet::new();
        if let Some((_, again)) = self.written()?.find(|(name, _)| !seen.insert(*name)) {
            return Err(again.mistake(REPEATED));
        }
        Ok(self.written()?.filter(|(_, field)| !matches!(field.node.value, Value::Null)).collect())
    }

    /// Refuses every other key.
    pub(crate) fn only(&self, known: &[&str]) -> Result<()> {
        self.refuse_misspelt(known)?;
        match self.written()?.find(|(name, _)| !known.contains(name)) {
            Some((_, field)) => {
                Err(field.mistake(format!("unknown key; the keys here are {}", known.join(", "))))
            }
            None => Ok(()),
        }
    }

    /// Refuses keys that are nearly one of these, and lets others pass.
    pub(crate) fn refuse_misspelt(&self, known: &[&str]) -> Result<()> {
        for (name, field) in self.written()?.filter(|(name, _)| !known.contains(name)) {
            if let Some(meant) = nearest(name, known) {
                return Err(field.mistake(format!("unknown key; did you mean `{meant}`?")));
            }
        }
        Ok(())
    }

    pub(crate) fn items(&self) -> Result<Vec<Self>> {
        let Value::List(items) = &self.node.value else { return Err(self.expected("a list")) };
        let item = |(at, node)| Self { file: self.file, key: format!("{}[{at}]", self.key), node };
        Ok(items.iter().enumerate().map(item).collect())
    }

    /// The items of the list under a key, if there is one.
    pub(crate) fn list(&self, key: &str) -> Result<Vec<Self>> {
        Ok(self.read(key, Self::items)?.unwrap_or_default())
    }

    /// The items of a list, or else this value alone.
    pub(crate) fn one_or_many(&self) -> Vec<Self> {
        self.items().unwrap_or_else(|_| vec![self.clone()])
    }

    pub(crate) fn text(&self) -> Result<&'a str> {
        match &self.node.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("text")),
        }
    }

    /// Text that is not blank, trimmed.
    pub(crate) fn filled(&self) -> Result<String> {
        match self.text()?.trim() {
            "" => Err(self.mistake("it is empty")),
            text => Ok(text.to_owned()),
        }
    }

    /// Text, a number or a flag, as an argument or a variable would hold it.
    pub(crate) fn scalar(&self) -> Result<String> {
        match &self.node.value {
            Value::Text(text) if text.contains('\0') => Err(self.mistake("it holds a NUL")),
            Value::Text(text) | Value::Number(text) => Ok(text.clone()),
            Value::Flag(flag) => Ok(flag.to_string()),
            _ => Err(self.expected("text")),
        }
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        let flag = self.scalar().ok().and_then(|word| word.parse().ok());
        flag.ok_or_else(|| self.expected("true or false"))
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match &self.node.value {
            Value::Number(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    pub(crate) fn count(&self) -> Result<u32> {
        let fits = |n: &f64| n.fract() == 0.0 && (1.0..=f64::from(u32::MAX)).contains(n);
        let count = self.number().filter(fits).map(|n| n as u32);
        count.ok_or_else(|| self.mistake(format!("write a whole number from 1 to {}", u32::MAX)))
    }

    pub(crate) fn dollars(&self) -> Result<Money> {
        let dollars = self.scalar().ok().and_then(|digits| digits.parse().ok());
        dollars.ok_or_else(|| self.mistake(NotMoney))
    }

    pub(crate) fn choice<T: FromStr<Err: Display>>(&self) -> Result<T> {
        self.text()?.trim().parse().map_err(|cause| self.mistake(cause))
    }

    /// Names the kind of value and never the value, which may be a secret.
    fn expected(&self, wanted: &str) -> SettingsError {
        let found = match self.node.value {
            Value::Null => "nothing",
            Value::Flag(_) => "true or false",
            Value::Number(_) => "a number",
            Value::Text(_) => "text",
            Value::List(_) => "a list",
            Value::Table(_) => "keys with values",
        };
        self.mistake(format!("expected {wanted}, found {found}"))
    }
}

/// The known word that this one is a slip for, whatever its case and punctuation.
pub(crate) fn nearest<'k>(word: &str, known: &[&'k str]) -> Option<&'k str> {
    let letters = |word: &str| word.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    let word = letters(word);
    let slips = known.iter().filter_map(|known| {
        let allowed = if known.len() > 7 { 2 } else { 1 };
        let slips = strsim::osa_distance(&word, &letters(known));
        (slips <= allowed).then_some((slips, *known))
    });
    slips.min().map(|(_, known)| known)
}
