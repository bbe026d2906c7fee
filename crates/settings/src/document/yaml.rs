//! Front matter, as people write it, into the tree.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::Spanned;

use super::{Document, Node, Value, bad_syntax};
use crate::{SettingsError, agents::GUARD_KEYS, front_matter::split_front_matter};

/// Keys whose values people write as prose, with colons and brackets that YAML would take for syntax.
const PROSE_KEYS: [&str; 3] = ["description", "argument-hint", "when_to_use"];

impl Document {
    /// The front matter, which is empty if the text has none, and the body.
    pub(crate) fn markdown<'t>(
        name: &str,
        text: &'t str,
    ) -> Result<(Self, &'t str), SettingsError> {
        if !text.trim_start().starts_with("---") {
            return Ok((Self::empty(name), text.trim()));
        }
        let (yaml, body) =
            split_front_matter(text).map_err(|cause| SettingsError::new(name, Some(1), cause))?;
        let value = crate::front_matter::read_yaml(&quote_prose(yaml)).map_err(|error| {
            let line = error.location().map(|place| place.line() as usize);
            let written = line.and_then(|line| yaml.lines().nth(line.checked_sub(1)?));
            let key = written.and_then(|line| line.split_once(':')).map(|(key, _)| key.trim());
            let problem = format!("not valid YAML: {}", error.without_snippet());
            SettingsError {
                key: key.unwrap_or_default().to_owned(),
                ..bad_syntax(name, yaml, line, problem)
            }
        })?;
        Ok(match value {
            Value::Null => (Self::empty(name), body),
            value => (Self { name: name.to_owned(), root: Node { line: Some(1), value } }, body),
        })
    }
}

/// Puts bare prose, and values that open with a wildcard, in quotes. Every line keeps its number.
fn quote_prose(yaml: &str) -> String {
    let mut quoted = String::new();
    let mut lines = yaml.lines().peekable();
    while let Some(line) = lines.next() {
        let bare = line.split_once(':').filter(|(key, value)| match value.trim().chars().next() {
            None | Some('"' | '\'' | '|' | '>' | '#') => false,
            Some(first) => PROSE_KEYS.contains(key) || (first == '*' && !key.starts_with(' ')),
        });
        let Some((key, first)) = bare else {
            quoted.extend([line, "\n"]);
            continue;
        };
        let mut parts = vec![first];
        parts.extend(std::iter::from_fn(|| lines.next_if(|line| continues_prose(line))));
        // `#12` is prose, and `# words` is a comment.
        let words = parts.iter().map(|part| part.split(" # ").next().unwrap_or(part).trim());
        let prose = words.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
        quoted += &format!("{key}: {}{}", serde_json::Value::from(prose), "\n".repeat(parts.len()));
    }
    quoted
}

/// A guard that was indented by mistake must not vanish into the description above it.
fn continues_prose(line: &str) -> bool {
    let is_guard = line.split_once(':').is_some_and(|(key, _)| GUARD_KEYS.contains(&key.trim()));
    line.is_empty() || (line.starts_with([' ', '\t']) && !is_guard)
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number.to_string()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Number(number.to_string()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Number(number.to_string()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element::<Spanned<Value>>()? {
            items.push(Node { line: Some(item.referenced.line() as usize), value: item.value });
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Value>()? {
            entries.push((key.value, Node { line: Some(key.referenced.line() as usize), value }));
        }
        Ok(Value::Table(entries))
    }
}
