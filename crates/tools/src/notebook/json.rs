//! JSON as it is written: where its parts are, and how to lay out more in the same style.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;
use serde_json::value::RawValue;

/// An object's members in their written order, each value as its text.
pub(super) fn members(object: &str) -> serde_json::Result<Vec<(String, &str)>> {
    let by_key: BTreeMap<String, &RawValue> = serde_json::from_str(object)?;
    let mut members: Vec<_> = by_key.into_iter().map(|(key, value)| (key, value.get())).collect();
    members.sort_by_key(|(_, value)| value.as_ptr());
    Ok(members)
}

/// The text of the member with this key.
pub(super) fn member<'a>(members: &[(String, &'a str)], key: &str) -> Option<&'a str> {
    members.iter().find(|(name, _)| name == key).map(|(_, value)| *value)
}

/// The text of each item of an array.
pub(super) fn items(array: &str) -> serde_json::Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(array)?.into_iter().map(RawValue::get).collect())
}

/// Where `part`, a slice of `whole`, lies in it.
pub(super) fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// `text` as a JSON string.
pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// A document's use of white space.
pub(super) struct Layout<'a> {
    /// Empty if it is all on one line.
    newline: &'a str,
    indent: &'a str,
    colon: &'a str,
}

impl<'a> Layout<'a> {
    /// Learns from how `document`, an object, leads up to its first value.
    pub(super) fn of(document: &'a str, first_value: &str) -> Self {
        let lead = &document[..span(document, first_value).start];
        let gap = lead.split(['{', '"']).nth(1).unwrap_or_default();
        let colon = lead.rsplit('"').next().unwrap_or(":");
        match gap.rsplit_once('\n') {
            Some((before, indent)) => {
                Self { newline: if before.ends_with('\r') { "\r\n" } else { "\n" }, indent, colon }
            }
            None => Self { newline: "", indent: "", colon },
        }
    }

    /// What goes between two items that are `depth` levels in.
    pub(super) fn separator(&self, depth: usize) -> String {
        let is_spaced = self.newline.is_empty() && self.colon.ends_with(' ');
        if is_spaced { ", ".to_owned() } else { format!(",{}", self.line_start(depth)) }
    }

    /// An array of these items, which is itself `depth` levels in.
    pub(super) fn array(&self, items: &[String], depth: usize) -> String {
        format!("[{}]", self.inside(items, depth))
    }

    /// An object of these members, which is itself `depth` levels in.
    pub(super) fn object(&self, members: &[(String, String)], depth: usize) -> String {
        let write =
            |(key, value): &(String, String)| format!("{}{}{value}", quoted(key), self.colon);
        format!("{{{}}}", self.inside(&members.iter().map(write).collect::<Vec<_>>(), depth))
    }

    fn inside(&self, items: &[String], depth: usize) -> String {
        if items.is_empty() {
            return String::new();
        }
        let items = items.join(&self.separator(depth + 1));
        format!("{}{items}{}", self.line_start(depth + 1), self.line_start(depth))
    }

    fn line_start(&self, depth: usize) -> String {
        format!("{}{}", self.newline, self.indent.repeat(depth))
    }
}
