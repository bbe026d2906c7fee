//! Puts the arguments of a skill or a command into its text.

use crate::limits::MAX_FILLED_BYTES;

/// Replaces `$ARGUMENTS` with `args` and `$1` to `$9` with its words, where quotes make several words one.
///
/// It is one pass, so placeholders in `args` stay text. So does a number with no word, which may be a price or
/// part of a script. Arguments that had no place are appended. Past [`MAX_FILLED_BYTES`] no more are put in.
pub fn fill_arguments(body: &str, args: &str) -> String {
    let args = args.trim();
    let mut pieces = body.split('$');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    let words: Vec<_> = words(args).take(9).collect();
    let mut is_placed = args.is_empty();
    for piece in pieces {
        let whole = piece.strip_prefix("ARGUMENTS").map(|rest| [args, rest]);
        let found = whole.or_else(|| match piece.as_bytes() {
            [_, b'0'..=b'9', ..] => None,
            [digit @ b'1'..=b'9', ..] => Some([words.get(usize::from(digit - b'1'))?, &piece[1..]]),
            _ => None,
        });
        let found = found.filter(|_| filled.len() <= MAX_FILLED_BYTES);
        is_placed |= found.is_some();
        filled.extend(found.unwrap_or(["$", piece]));
    }
    if is_placed { filled } else { format!("{}\n\nARGUMENTS: {args}", filled.trim_end()) }
}

/// Not a shell's rules, which would lose `#12` as a comment and fail on `it's`.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let text = rest.trim_start();
        let first = text.chars().next()?;
        let quoted = text.strip_prefix(['"', '\'']).and_then(|inside| inside.split_once(first));
        let (word, after) =
            quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""));
        rest = after;
        Some(word)
    })
}
