//! Runs the Bash grammar, within limits.

use std::ops::ControlFlow;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

/// How often the parser may report progress, which it does about every hundred operations.
const MAX_PARSER_REPORTS: usize = 1_000;

/// The parser is fed in pieces of this size, so that its rereading can be counted.
const PIECE_BYTES: usize = 256;

/// The most pieces that it may read. In a here-document it goes back to the start of the line at each `$`.
const MAX_PIECES: usize = 32 * 1024;

/// The most `|` in a line. Recovery from an error in a pipeline takes memory by the square of its length.
const MAX_PIPES: usize = 1_000;

/// The grammar's scanner keeps open here-documents in a buffer of 1,024 bytes, and aborts the process if it overflows.
const MAX_HEREDOC_STATE_BYTES: usize = 768;

/// What the scanner stores for a here-document besides its delimiter.
const HEREDOC_OVERHEAD_BYTES: usize = 8;

pub(super) fn parse(source: &str) -> Result<Tree, &'static str> {
    let text = masked(source);
    if overflows_scanner(&text) {
        return Err("it holds `<<` too often");
    }
    if source.matches('|').count() > MAX_PIPES {
        return Err("it holds `|` too often");
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).map_err(|_| "the grammar is broken")?;
    let mut reports = 0;
    let mut progress = |_: &ParseState| {
        reports += 1;
        if reports > MAX_PARSER_REPORTS {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let mut pieces = 0;
    let mut read = |at: usize, _| {
        pieces += 1;
        let rest = text.get(at..).filter(|_| pieces <= MAX_PIECES).unwrap_or_default();
        &rest[..rest.len().min(PIECE_BYTES)]
    };
    let tree = parser.parse_with_options(&mut read, None, Some(options));
    tree.filter(|_| pieces <= MAX_PIECES).ok_or("it is too hard to parse")
}

/// Hides what the grammar mistakes, though to Bash it is an ordinary part of a word: bytes that it takes for spaces,
/// and the lone `-` that it drops from `python3 - <<EOF`. Offsets are kept.
fn masked(source: &str) -> Vec<u8> {
    let visible = |byte: u8| byte.is_ascii_graphic() || b" \t\n".contains(&byte);
    source
        .replace(" - ", " _ ")
        .bytes()
        .map(|byte| if visible(byte) { byte } else { b'_' })
        .collect()
}

/// Assumes the worst: that every `<<` opens a here-document, and that none is closed.
fn overflows_scanner(text: &[u8]) -> bool {
    let mut state = 0;
    (0..text.len()).filter_map(|at| text[at..].strip_prefix(b"<<")).any(|rest| {
        state += HEREDOC_OVERHEAD_BYTES + delimiter_bytes(rest);
        state > MAX_HEREDOC_STATE_BYTES
    })
}

/// At most how much of the text after `<<` the scanner takes for a delimiter.
fn delimiter_bytes(rest: &[u8]) -> usize {
    let mut rest = rest.strip_prefix(b"-").unwrap_or(rest).trim_ascii_start().iter().peekable();
    let quote = rest.next_if(|byte| b"'\"".contains(byte));
    let ends =
        |byte: &u8| quote.map_or(byte.is_ascii_whitespace(), |q| byte == q || *byte == b'\n');
    let mut length = 0;
    while let Some(byte) = rest.next_if(|byte| !ends(byte)) {
        length += 1;
        if *byte == b'\\' {
            rest.next();
        }
    }
    length
}
