//! File names in headers: quoting, timestamps and the prefixes that tell the two sides apart.

use std::borrow::Cow;

use bstr::ByteSlice;

/// Bounds the work of splitting a line that holds two names.
const MAX_SPLITS: usize = 256;

/// The name of a side that does not exist.
pub(crate) const NO_FILE: &str = "/dev/null";

/// A path as text. A byte that is not UTF-8 is spelt like `\xE9`, so that two such names stay apart.
pub fn path_label(path: &[u8]) -> String {
    let mut label = String::with_capacity(path.len());
    for chunk in path.utf8_chunks() {
        label.push_str(chunk.valid());
        label.extend(chunk.invalid().escape_bytes());
    }
    label
}

/// What follows `---` or `+++`.
pub(crate) struct Side<'a> {
    pub(crate) name: Cow<'a, str>,
    /// A date or a revision; often empty.
    pub(crate) stamp: &'a str,
}

impl<'a> Side<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let (name, stamp) = split_quoted(text).unwrap_or_else(|| {
            let end = text.find('\t').or_else(|| stamp_after_spaces(text));
            let (name, stamp) = text.split_at(end.unwrap_or(text.len()));
            (name.into(), stamp)
        });
        Self { name, stamp: stamp.trim() }
    }

    pub(crate) fn is_absent(&self) -> bool {
        self.name == NO_FILE
    }
}

/// Copying from a terminal turns the tab before a stamp into spaces.
fn stamp_after_spaces(text: &str) -> Option<usize> {
    let is_stamp = |rest: &str| {
        let shape =
            rest.bytes().take(14).map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
        shape.eq(*b"0000-00-00 00:")
            || ["(revision ", "(working copy)", "(nonexistent)"]
                .iter()
                .any(|word| rest.starts_with(word))
    };
    let (space, _) = text.match_indices(' ').find(|(at, _)| is_stamp(&text[at + 1..]))?;
    Some(text[..space].trim_end().len())
}

/// Splits a leading C-quoted name from what follows it.
fn split_quoted(text: &str) -> Option<(Cow<'_, str>, &str)> {
    if !text.starts_with('"') {
        return None;
    }
    let (name, used) = gix_quote::ansi_c::undo(text.into()).ok()?;
    Some((path_label(&name).into(), text.get(used..)?))
}

/// Undoes git's quoting, if `text` is one quoted name.
pub(crate) fn unquote(text: &str) -> Cow<'_, str> {
    match split_quoted(text) {
        Some((name, "")) => name,
        _ => text.into(),
    }
}

/// The ways to read `text` as two names round `separator`, with halves of equal length first.
pub(crate) fn splits<'a>(
    text: &'a str,
    separator: &'a str,
) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> {
    let middle = text.len().saturating_sub(separator.len()) / 2;
    let others = text.match_indices(separator).map(|(at, _)| at).take(MAX_SPLITS);
    std::iter::once(middle).chain(others).filter_map(move |at| {
        let (old, rest) = text.split_at_checked(at)?;
        Some((unquote(old), unquote(rest.strip_prefix(separator)?)))
    })
}

/// The path that two names share: all of them, or what is left without one prefix each.
pub(crate) fn shared_path<'a>(old: &str, new: &'a str) -> Option<&'a str> {
    if old == new {
        return Some(new);
    }
    let ((_, old), (_, new)) = (old.split_once('/')?, new.split_once('/')?);
    (old == new).then(|| new.trim_start_matches('/'))
}

/// The best label for a file whose sides have these names.
pub(crate) fn label<'a>(old: &'a str, new: &'a str) -> &'a str {
    match (old.strip_prefix("a/"), new.strip_prefix("b/")) {
        (path, _) if new == NO_FILE => path.unwrap_or(old),
        (_, path) if old == NO_FILE => path.unwrap_or(new),
        (Some(_), Some(path)) => path,
        _ => below_compared_folders(old, new).unwrap_or(new),
    }
}

/// `diff -r v1 v2` names a file `v1/src/x` and `v2/src/x`; its own path is `src/x`.
fn below_compared_folders<'a>(old: &str, new: &'a str) -> Option<&'a str> {
    if old.matches('/').count() != new.matches('/').count() {
        return None;
    }
    let shared = old.rsplit('/').zip(new.rsplit('/')).take_while(|(old, new)| old == new);
    let length = shared.map(|(_, part)| part.len() + 1).sum::<usize>().checked_sub(1)?;
    Some(&new[new.len() - length..])
}
