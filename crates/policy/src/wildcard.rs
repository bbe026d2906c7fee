//! Text in which `*` stands for any run of characters.

/// A pattern, as the pieces between its stars. There is always at least one.
#[derive(Debug)]
pub struct Wildcard(Vec<String>);

impl Wildcard {
    /// Reads a pattern, in which a backslash makes `*`, a bracket or a backslash stand for itself.
    pub fn new(pattern: &str) -> Self {
        let (mut pieces, mut piece) = (Vec::new(), String::new());
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '*' => pieces.push(std::mem::take(&mut piece)),
                '\\' => piece.push(chars.next_if(|next| is_special(*next)).unwrap_or(c)),
                _ => piece.push(c),
            }
        }
        pieces.push(piece);
        Self(pieces)
    }

    /// The pattern that matches only `text`.
    pub(crate) fn escape(text: &str) -> String {
        text.chars().flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c])).collect()
    }

    /// The only text that matches, if the pattern has no star.
    pub(crate) fn exact(&self) -> Option<&str> {
        (self.0.len() == 1).then(|| self.0[0].as_str())
    }

    /// Whether the whole of `text` matches.
    pub fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &self.0[..] else { return self.0[0] == text };
        text.strip_prefix(first.as_str())
            .and_then(|rest| {
                middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece.as_str())?.1))
            })
            .is_some_and(|rest| rest.ends_with(last.as_str()))
    }

    /// Whether some text that starts with `head` matches.
    pub(crate) fn may_match(&self, head: &str) -> bool {
        self.0[0].starts_with(head) || (self.exact().is_none() && head.starts_with(&self.0[0]))
    }
}

fn is_special(c: char) -> bool {
    matches!(c, '*' | '(' | ')' | '\\')
}
