//! Keeps a server's text within a limit.

/// `text` in at most `max_bytes`, ending in `mark` if it was cut.
pub(crate) fn cut(mut text: String, max_bytes: usize, mark: &str) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes.saturating_sub(mark.len())));
        text.push_str(mark);
        text.shrink_to_fit();
    }
    text
}

/// `text` with each run of spaces and control characters as one space.
pub(crate) fn one_line(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
