//! The Read tool: numbered lines of one file.

use std::io::{self, BufRead, Read as _};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use async_trait::async_trait;
use bstr::ByteSlice;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::blocking::{Cancel, run_blocking};
use crate::limits::{DEFAULT_READ_LINES, MAX_COUNTED_FILE_BYTES, MAX_READ_LINE_BYTES};
use crate::page::{Page, char_start, counted, show_path, with_notes};
use crate::text::{Buffers, Text};
use crate::{FileError, Tool, Workspace};

/// Reads a text file.
pub(crate) struct Read;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    file_path: PathBuf,
    offset: Option<usize>,
    limit: Option<NonZeroUsize>,
}

#[async_trait]
impl Tool for Read {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "Read".into(),
            description: "Read a text file in the workspace. Each line comes as its number, a tab and its text. \
                          If the output is cut short, a closing note says how to continue."
                .into(),
            input_schema: json!({
                "type": "object",
                "properties": {
                    "file_path": {"type": "string", "description": "Relative to the workspace root, or absolute"},
                    "offset": {"type": "integer", "description": "First line to read, from 1"},
                    "limit": {"type": "integer", "description": format!("Lines to read (default {DEFAULT_READ_LINES})")},
                },
                "required": ["file_path"],
                "additionalProperties": false,
            }),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, workspace: &Workspace) -> ToolOutput {
        run_blocking(input, workspace, read).await
    }
}

fn read(input: Input, workspace: &Workspace, cancel: &Cancel) -> Result<ToolOutput, ToolOutput> {
    let place = workspace.resolve(&input.file_path)?;
    let file = place.open_file()?;
    let count_all = file.size <= MAX_COUNTED_FILE_BYTES;
    let first = input.offset.unwrap_or(1).max(1);
    let mut page = Page::new(0, input.limit.map_or(DEFAULT_READ_LINES, NonZeroUsize::get));
    let total =
        fill_page(&mut page, Text::open(file, &mut Buffers::default(), cancel)?, first, count_all)
            .map_err(|error| FileError::from_io(&place.path, &error))?;

    let shown = page.lines();
    let got_what_was_asked = input.limit.is_some_and(|limit| limit.get() == shown);
    let note = match total {
        Some(0) => Some("The file is empty.".to_owned()),
        Some(total) if shown == 0 => Some(format!("The file has only {}.", counted(total, "line"))),
        _ if page.overflowed() && !got_what_was_asked => {
            let (next, total) =
                (first + shown, total.map_or("a very large file".to_owned(), |n| n.to_string()));
            Some(format!(
                "Showing lines {first}-{} of {total}. Use offset={next} to continue.",
                next - 1
            ))
        }
        _ => None,
    };
    let facts = json!({"filePath": show_path(&place.path), "numLines": shown, "startLine": first, "totalLines": total});
    Ok(ToolOutput::ok(with_notes(page.into_text(), note))
        .with_data(json!({"type": "text", "file": facts})))
}

/// Fills the page from line `first`. Gives the file's number of lines, if it got to the end.
fn fill_page(
    page: &mut Page,
    mut text: Text<'_>,
    first: usize,
    count_all: bool,
) -> io::Result<Option<usize>> {
    let mut number = skip_lines(&mut text, first - 1)?;
    while let Some(line) = next_line(&mut text)? {
        number += 1;
        if !page.offer(|| format!("{number}\t{line}")) {
            return count_all.then(|| Ok(number + skip_lines(&mut text, usize::MAX)?)).transpose();
        }
    }
    Ok(Some(number))
}

/// Passes over up to `most` lines, and says how many there were.
fn skip_lines(text: &mut Text<'_>, most: usize) -> io::Result<usize> {
    let mut skipped = 0;
    while skipped < most && text.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    Ok(skipped)
}

/// The next line as it is shown. A long one is never held whole.
fn next_line(text: &mut Text<'_>) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    if text.by_ref().take(MAX_READ_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    line.pop_if(|last| *last == b'\n');
    if line.len() <= MAX_READ_LINE_BYTES {
        return Ok(Some(line.to_str_lossy().into_owned()));
    }
    text.skip_until(b'\n')?;
    let kept = char_start(&line, MAX_READ_LINE_BYTES);
    let start = line[..kept].to_str_lossy();
    Ok(Some(format!(
        "{start} [line clipped after {kept} bytes; use Grep with -o to see other parts]"
    )))
}
