//! The Read tool: numbered lines of a text file, or an image or a PDF to look at.

mod image;
mod media;
mod pdf;

use std::io::{self, BufRead, Read as _};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use async_trait::async_trait;
use bstr::ByteSlice;
use fleet_protocol::{ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use self::image::Format;
pub use self::media::check_image;
use crate::blocking::{Cancel, run_blocking};
use crate::fingerprint::Fingerprint;
use crate::limits::{
    DEFAULT_READ_LINES, MAX_COUNTED_FILE_BYTES, MAX_PDF_PAGES, MAX_READ_LINE_BYTES,
};
use crate::page::{Page, char_start, counted, show_path, with_notes};
use crate::text::{Buffers, Text};
use crate::tool::{failure, object_schema};
use crate::workspace::RegularFile;
use crate::{FileError, Tool, ToolContext};

/// Reads a file.
pub(crate) struct Read;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    file_path: PathBuf,
    offset: Option<usize>,
    limit: Option<NonZeroUsize>,
    pages: Option<String>,
}

#[async_trait]
impl Tool for Read {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "Read".into(),
            description: "Read a text file (each line as number, tab, text), an image or a PDF."
                .into(),
            input_schema: object_schema(
                json!({
                    "file_path": {"type": "string", "description": "Relative to the workspace root, or absolute"},
                    "offset": {"type": "integer", "description": "First line, from 1"},
                    "limit": {"type": "integer", "description": format!("Lines (default {DEFAULT_READ_LINES})")},
                    "pages": {"type": "string", "description": format!("PDF pages, such as 3 or 1-5; at most {MAX_PDF_PAGES}")},
                }),
                &["file_path"],
            ),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, context: &ToolContext) -> ToolOutput {
        run_blocking(input, context, read).await
    }
}

fn read(input: Input, context: &ToolContext, cancel: &Cancel) -> Result<ToolOutput, ToolOutput> {
    let file = context.workspace.resolve(&input.file_path)?.open_file()?;
    let extension = file.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let pages = input.pages.as_deref().filter(|pages| !pages.is_empty());
    if extension == "pdf" {
        let pages = pdf::parse_pages(pages.unwrap_or("1-")).ok_or_else(|| {
            failure(
                "Invalid parameter `pages`: expected a page or a range from 1, such as 3 or 1-5.",
            )
        })?;
        media::read_pdf(file, pages, cancel)
    } else if pages.is_some() {
        Err(failure(&format!(
            "`pages` is only for PDFs, and {} is not one.",
            show_path(&file.path)
        )))
    } else if let Some(format) = Format::from_extension(&extension) {
        media::read_image(file, format, cancel)
    } else {
        read_lines(&input, file, cancel)
    }
}

fn read_lines(input: &Input, file: RegularFile, cancel: &Cancel) -> Result<ToolOutput, ToolOutput> {
    let path = file.path.clone();
    let count_all = file.size <= MAX_COUNTED_FILE_BYTES;
    let first = input.offset.unwrap_or(1).max(1);
    let mut page = Page::new(0, input.limit.map_or(DEFAULT_READ_LINES, NonZeroUsize::get));
    let (mut fingerprint, mut buffers) = (count_all.then(Fingerprint::default), Buffers::default());
    let text = Text::open(file, fingerprint.as_mut(), &mut buffers, cancel)?;
    let total = fill_page(&mut page, text, first, count_all)
        .map_err(|error| FileError::from_io(&path, &error))?;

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
    let facts = json!({"filePath": show_path(&path), "numLines": shown, "startLine": first, "totalLines": total});
    let output = ToolOutput::ok(with_notes(page.into_text(), note))
        .with_data(json!({"type": "text", "file": facts}));
    Ok(match fingerprint {
        Some(fingerprint) => fingerprint.record(&path, output),
        None => output,
    })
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
