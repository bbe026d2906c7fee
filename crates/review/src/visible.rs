//! Text from models and repositories, made safe to show.

/// Spells out the characters that would move a terminal's cursor or reorder the text round them. Tabs stay.
pub fn visible(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for c in line.chars() {
        match c {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' => {
                shown.extend(c.escape_default())
            }
            _ if c.is_control() && c != '\t' => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}
