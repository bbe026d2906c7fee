//! JSON into the tree.

use std::fmt;

use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Document, Lines, Node, Value, bad_syntax};
use crate::SettingsError;

impl Document {
    /// A blank text is an empty object.
    pub(crate) fn json(name: &str, text: &str) -> Result<Self, SettingsError> {
        if text.trim().is_empty() {
            return Ok(Self::empty(name));
        }
        // The full parse words its errors better than the raw one, and bounds the depth.
        let mut parser = serde_json::Deserializer::from_str(text);
        if let Err(error) = serde_path_to_error::deserialize::<_, serde_json::Value>(&mut parser) {
            let key = error.path().to_string().trim_end_matches(['.', '?']).to_owned();
            return Err(SettingsError { key, ..not_json(name, text, error.inner()) });
        }
        let root = serde_json::from_str(text).and_then(|raw| node(raw, text, &Lines::of(text)));
        Ok(Self {
            name: name.to_owned(),
            root: root.map_err(|error| not_json(name, text, &error))?,
        })
    }

    /// JSON that arrived parsed, and so has no lines.
    pub(crate) fn from_value(name: &str, value: &serde_json::Value) -> Self {
        Self { name: name.to_owned(), root: without_lines(value) }
    }
}

fn not_json(name: &str, text: &str, error: &serde_json::Error) -> SettingsError {
    let place = format!(" at line {} column {}", error.line(), error.column());
    let cause = error.to_string().replace(&place, "");
    let problem = format!("not valid JSON: {cause} at column {}", error.column());
    bad_syntax(name, text, Some(error.line()), problem)
}

/// A raw value borrows from the text, so its address gives its line.
fn node(raw: &RawValue, text: &str, lines: &Lines) -> serde_json::Result<Node> {
    let source = raw.get();
    let value = if source.starts_with('{') {
        let entries = serde_json::Deserializer::from_str(source).deserialize_map(RawEntries)?;
        let entries = entries.into_iter().map(|(key, raw)| Ok((key, node(raw, text, lines)?)));
        Value::Table(entries.collect::<serde_json::Result<_>>()?)
    } else if source.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(source)?;
        Value::List(items.into_iter().map(|raw| node(raw, text, lines)).collect::<Result<_, _>>()?)
    } else {
        without_lines(&serde_json::from_str(source)?).value
    };
    Ok(Node { line: Some(lines.at(source.as_ptr().addr() - text.as_ptr().addr())), value })
}

fn without_lines(value: &serde_json::Value) -> Node {
    use serde_json::Value as Json;
    let value = match value {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Flag(*flag),
        Json::Number(number) => Value::Number(number.to_string()),
        Json::String(text) => Value::Text(text.clone()),
        Json::Array(items) => Value::List(items.iter().map(without_lines).collect()),
        Json::Object(entries) => Value::Table(
            entries.iter().map(|(key, value)| (key.clone(), without_lines(value))).collect(),
        ),
    };
    Node { line: None, value }
}

/// Keeps repeated keys, which a map would drop unseen.
struct RawEntries;

impl<'de> Visitor<'de> for RawEntries {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
