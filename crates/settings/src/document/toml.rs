//! TOML into the tree.

use toml::de::{DeTable, DeValue};

use super::{Document, Lines, Node, Value, bad_syntax};
use crate::SettingsError;

impl Document {
    pub(crate) fn toml(name: &str, text: &str) -> Result<Self, SettingsError> {
        let lines = Lines::of(text);
        let root = DeTable::parse(text).map_err(|error| {
            let line = error.span().map(|span| lines.at(span.start));
            let written = line.and_then(|line| text.lines().nth(line - 1)?.split_once('='));
            let key = written.map(|(key, _)| key.trim()).filter(|key| !key.contains(' '));
            SettingsError {
                key: key.unwrap_or_default().to_owned(),
                ..bad_syntax(name, text, line, format!("not valid TOML: {}", error.message()))
            }
        })?;
        let root = Node { line: Some(1), value: table(root.get_ref(), &lines) };
        Ok(Self { name: name.to_owned(), root })
    }
}

fn table(entries: &DeTable<'_>, lines: &Lines) -> Value {
    let entries = entries.iter().map(|(key, value)| {
        (key.get_ref().to_string(), node(value.get_ref(), key.span().start, lines))
    });
    Value::Table(entries.collect())
}

fn node(value: &DeValue<'_>, offset: usize, lines: &Lines) -> Node {
    let value = match value {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Integer(number) => Value::Number(number.to_string()),
        DeValue::Float(number) => Value::Number(number.to_string()),
        DeValue::Boolean(flag) => Value::Flag(*flag),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Array(items) => Value::List(
            items.iter().map(|item| node(item.get_ref(), item.span().start, lines)).collect(),
        ),
        DeValue::Table(entries) => table(entries, lines),
    };
    Node { line: Some(lines.at(offset)), value }
}
