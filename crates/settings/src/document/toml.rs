//! TOML into the tree.

use toml::de::{DeTable, DeValue};
use toml_parser::{Source, lexer::TokenKind};

use super::{Document, Lines, Node, Value, bad_syntax};
use crate::SettingsError;

/// How deep brackets and dotted keys may nest, together.
const MAX_DEPTH: usize = 64;

impl Document {
    pub(crate) fn toml(name: &str, text: &str) -> Result<Self, SettingsError> {
        let lines = Lines::of(text);
        if let Some(offset) = too_deep_at(text) {
            let problem = format!("it nests more than {MAX_DEPTH} deep");
            return Err(SettingsError::new(name, Some(lines.at(offset)), problem));
        }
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

/// The parser limits brackets and dots each alone, and their product overflows the stack.
fn too_deep_at(text: &str) -> Option<usize> {
    let (mut depth, mut open) = (0, Vec::new());
    Source::new(text).lex().find_map(|token| {
        match token.kind() {
            TokenKind::Dot => depth += 1,
            TokenKind::LeftCurlyBracket | TokenKind::LeftSquareBracket => {
                depth += 1;
                open.push(depth);
            }
            TokenKind::RightCurlyBracket | TokenKind::RightSquareBracket => drop(open.pop()),
            TokenKind::Comma => depth = open.last().copied().unwrap_or(0),
            TokenKind::Newline if open.is_empty() => depth = 0,
            _ => {}
        }
        (depth > MAX_DEPTH).then(|| token.span().start())
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_and_brackets_count_towards_one_depth() {
        let opening = format!("{{{}a = ", "a.".repeat(70));
        let deep = format!("\na = {}1{}", opening.repeat(70), "}".repeat(70));
        let mistake = Document::toml("a.toml", &deep).err().unwrap();
        assert_eq!(mistake.to_string(), "a.toml:2: it nests more than 64 deep");

        let wide = format!("a = [{}]\nb = '{}'\n", "{c.d = 1.5},".repeat(99), "[.".repeat(99));
        assert!(Document::toml("a.toml", &format!("[[e.f]]\n{wide}").repeat(99)).is_ok());
    }
}
