//! A position in a patch's lines.

/// Who wrote the text, and so whether it may have been damaged on its way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    User,
    Git,
}

/// Walks over lines that end in LF. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    current: Option<&'a str>,
    after: &'a str,
    /// The 1-based number of the current line.
    pub(crate) number: usize,
    pub(crate) source: Source,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str, source: Source) -> Self {
        Self { current: None, after: text, number: 0, source }.following()
    }

    pub(crate) fn advance(&mut self) {
        let (line, after) = self.after.split_once('\n').unwrap_or((self.after, ""));
        self.current = (!self.after.is_empty()).then_some(line);
        self.after = after;
        self.number += 1;
    }

    /// A cursor at the next line.
    pub(crate) fn following(mut self) -> Self {
        self.advance();
        self
    }

    /// The current line, with any carriage return.
    pub(crate) fn raw(&self) -> Option<&'a str> {
        self.current
    }

    /// The current line without a final carriage return; empty at the end.
    pub(crate) fn line(&self) -> &'a str {
        let line = self.current.unwrap_or_default();
        line.strip_suffix('\r').unwrap_or(line)
    }

    /// Moves past the current line if it starts with `prefix`, and gives the rest of it.
    pub(crate) fn take(&mut self, prefix: &str) -> Option<&'a str> {
        let rest = self.line().strip_prefix(prefix)?;
        self.advance();
        Some(rest)
    }

    pub(crate) fn skip_while(&mut self, skip: impl Fn(&str) -> bool) {
        while self.current.is_some() && skip(self.line()) {
            self.advance();
        }
    }

    /// Whether only white space is left.
    pub(crate) fn is_spent(&self) -> bool {
        self.line().trim_start().is_empty() && self.after.trim_start().is_empty()
    }

    /// Whether a line after the current one starts with `prefix`.
    pub(crate) fn has_ahead(&self, prefix: &str) -> bool {
        self.after.split('\n').any(|line| line.starts_with(prefix))
    }
}
