//! The standard streams. Text from elsewhere is made visible first, so that it cannot steer a terminal.

use std::io::{self, IsTerminal, Read, Write};

use anyhow::ensure;
use console::{Alignment, measure_text_width, pad_str};
use fleet_review::visible;
use fleet_sdk::{Block, BlockView, MAX_PROMPT_BYTES};

/// A longer cell is printed whole, and does not widen the other rows.
const WIDEST_COLUMN: usize = 200;

/// Tells the user something beside the result. A closed standard error stops no work.
pub(crate) fn tell(words: &str) {
    let _ = writeln!(io::stderr(), "fleet: {}", visible(words));
}

/// A program gets an answer as it is. A terminal would obey the escapes in it.
pub(crate) fn for_stdout(text: String) -> String {
    if io::stdout().is_terminal() {
        text.lines().map(visible).collect::<Vec<_>>().join("\n")
    } else {
        text
    }
}

pub(crate) fn prompt_from_stdin() -> anyhow::Result<String> {
    ensure!(!io::stdin().is_terminal(), "give a prompt, or pipe one in");
    let mut bytes = Vec::new();
    io::stdin().take(MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(crate) fn write_json_line(value: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}

pub(crate) fn write_block(prefix: &str, speaker: &str, block: &Block) -> io::Result<()> {
    let (heading, text) = match block.view() {
        BlockView::Text(text) => (speaker.to_owned(), text),
        BlockView::ToolUse(call) => (format!("call {}", call.name), call.input.to_string()),
        BlockView::Other(kind) => match block.result_text() {
            Some(text) => ("result".to_owned(), text),
            None => (kind, String::new()),
        },
    };
    write!(io::stdout(), "[{prefix}{}]\n{}", visible(&heading), indented(&text))
}

pub(crate) fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {}\n", visible(line))).collect()
}

/// Columns as wide as their cells.
pub(crate) fn table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| visible(&cell)));
    let rows: Vec<_> = std::iter::once(head.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| measure_text_width(&row[column]));
        widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

#[test]
fn a_table_lines_wide_characters_up_and_takes_a_cell_of_any_length() {
    let long = "x".repeat(70_000);
    let rows = [["日本", "1"], [long.as_str(), "2"], ["a", "3"]].map(|row| row.map(str::to_owned));
    assert_eq!(table(["A", "B"], rows), format!("A     B\n日本  1\n{long}  2\na     3\n"));
}
