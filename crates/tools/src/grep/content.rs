//! Grep's second pass: the matching lines of the first files, in order, until the page is full.

use std::io;
use std::path::Path;

use bstr::ByteSlice;
use grep_matcher::Matcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};

use super::input::Query;
use super::scanner::{Scanner, Shortfall, each_match};
use crate::Workspace;
use crate::blocking::Cancel;
use crate::limits::MAX_GREP_LINE_BYTES;
use crate::page::{Page, char_start, show_path};
use crate::walk::Gaps;

/// How much of a clipped line comes before its first match.
const LEAD_IN_BYTES: usize = 200;

/// Fills the page with lines from `files`, in ripgrep's form.
pub(super) fn show_lines<'a>(
    page: &mut Page,
    files: impl Iterator<Item = &'a Path>,
    query: &Query,
    workspace: &Workspace,
    gaps: &Gaps,
    cancel: &Cancel,
) {
    let mut scanner = Scanner::for_showing(query, cancel);
    let has_context = query.before + query.after > 0;
    for (index, path) in files.enumerate() {
        if page.overflowed() || cancel.is_set() {
            break;
        }
        let printer = Printer {
            page,
            query,
            cancel,
            path: show_path(path),
            owes_break: has_context && index > 0,
        };
        match workspace.resolve(path).and_then(|place| scanner.scan(place.open_file()?, printer)) {
            // The first pass has reported long lines.
            Ok(None | Some(Shortfall::LongLine)) => {}
            Ok(Some(shortfall)) => gaps.add(path, shortfall),
            Err(_) => gaps.add(path, "changed during the search"),
        }
    }
}

struct Printer<'a> {
    page: &'a mut Page,
    query: &'a Query,
    cancel: &'a Cancel,
    path: String,
    /// Whether a `--` goes before the next line.
    owes_break: bool,
}

impl Printer<'_> {
    /// Offers one line, and says whether to go on. `mark` is `:` for a match and `-` for context.
    fn print(&mut self, mark: char, number: Option<u64>, line: &[u8]) -> bool {
        if std::mem::take(&mut self.owes_break) {
            self.page.offer(|| "--".to_owned());
        }
        let has_room = self.page.offer(|| {
            let number = number.map(|number| format!("{number}{mark}")).unwrap_or_default();
            format!(
                "{}{mark}{number}{}",
                self.path,
                excerpt(line.strip_suffix(b"\n").unwrap_or(line), self.query)
            )
        });
        has_room && !self.cancel.is_set()
    }

    fn print_matching(&mut self, first: Option<u64>, lines: &[u8]) -> bool {
        lines
            .lines_with_terminator()
            .zip(0..)
            .all(|(line, index)| self.print(':', first.map(|n| n + index), line))
    }
}

impl Sink for Printer<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let lines = found.bytes();
        if !self.query.only_matching {
            return Ok(self.print_matching(found.line_number(), lines));
        }
        let (mut number, mut counted_to, mut goes_on) = (found.line_number(), 0, true);
        each_match(&self.query.matcher, found, |hit| {
            number =
                number.map(|n| n + lines[counted_to..hit.start].find_iter("\n").count() as u64);
            counted_to = hit.start;
            goes_on = self.print_matching(number, &lines[hit]) && !self.cancel.is_set();
            goes_on
        });
        Ok(goes_on)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        Ok(self.print('-', context.line_number(), context.bytes()))
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        self.owes_break = true;
        Ok(true)
    }
}

/// The line, or if it is long, the part round its first match.
fn excerpt(line: &[u8], query: &Query) -> String {
    if line.len() <= MAX_GREP_LINE_BYTES {
        return line.to_str_lossy().into_owned();
    }
    let first_match = query.matcher.find(line).ok().flatten().map_or(0, |hit| hit.start());
    let start = char_start(line, first_match.saturating_sub(LEAD_IN_BYTES));
    let end = char_start(line, start + MAX_GREP_LINE_BYTES);
    let (part, length) = (line[start..end].to_str_lossy(), line.len());
    format!(
        "{part} [line clipped to bytes {}-{end} of {length}; use Read, or -o, to see other parts]",
        start + 1
    )
}
