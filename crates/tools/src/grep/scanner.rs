//! Runs the pattern over one file, in bounded memory.

use std::io::{self, BufRead, Read};

use bstr::ByteSlice;
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkMatch};

use super::input::Query;
use crate::blocking::Cancel;
use crate::limits::{MAX_SEARCH_BUFFER_BYTES, MAX_SEARCHED_LINE_BYTES};
use crate::text::{Buffers, Text};
use crate::workspace::{FileError, RegularFile};

/// Why part of a file was not searched.
#[derive(Debug, thiserror::Error)]
pub(super) enum Shortfall {
    /// The ends of some lines were passed over.
    #[error("only the first {MAX_SEARCHED_LINE_BYTES} bytes of each line were searched")]
    LongLine,
    /// The search needed more text at once than it may hold.
    #[error(
        "needs over {MAX_SEARCH_BUFFER_BYTES} bytes at once; search it without multiline or context"
    )]
    TooLarge,
    /// Reading failed.
    #[error("{0}")]
    Unreadable(io::ErrorKind),
}

/// One thread's means of searching, kept from one file to the next.
pub(super) struct Scanner<'a> {
    searcher: Searcher,
    /// A copy, because threads that share a regex contend for its caches.
    matcher: RegexMatcher,
    buffers: Buffers,
    cancel: &'a Cancel,
}

impl<'a> Scanner<'a> {
    /// A scanner that only finds matches.
    pub(super) fn for_counting(query: &Query, cancel: &'a Cancel) -> Self {
        Self::new(SearcherBuilder::new().line_number(false), query, cancel)
    }

    /// A scanner that also gives line numbers and context.
    pub(super) fn for_showing(query: &Query, cancel: &'a Cancel) -> Self {
        let mut builder = SearcherBuilder::new();
        builder
            .line_number(query.line_numbers)
            .before_context(query.before)
            .after_context(query.after);
        Self::new(&mut builder, query, cancel)
    }

    fn new(builder: &mut SearcherBuilder, query: &Query, cancel: &'a Cancel) -> Self {
        builder
            .multi_line(query.multiline)
            .bom_sniffing(false)
            .heap_limit(Some(MAX_SEARCH_BUFFER_BYTES));
        Self {
            searcher: builder.build(),
            matcher: query.matcher.clone(),
            buffers: Buffers::default(),
            cancel,
        }
    }

    /// Feeds the file's matches to `sink`, and says if it could not cover everything.
    pub(super) fn scan(
        &mut self,
        file: RegularFile,
        sink: impl Sink<Error = io::Error>,
    ) -> Result<Option<Shortfall>, FileError> {
        let text = Text::open(file, None, &mut self.buffers, self.cancel)?;
        let mut lines = ClippedLines { text, column: 0, clipped: false };
        let searched = match lines.text.whole() {
            Some(whole) => self.searcher.search_slice(&self.matcher, whole, sink),
            None => self.searcher.search_reader(&self.matcher, &mut lines, sink),
        };
        Ok(match searched {
            Ok(()) => lines.clipped.then_some(Shortfall::LongLine),
            Err(error) if error.raw_os_error().is_some() => {
                Some(Shortfall::Unreadable(error.kind()))
            }
            Err(_) => Some(Shortfall::TooLarge),
        })
    }
}

/// Calls `visit` with the range, within `found.bytes()`, of each match in it, until `visit` gives false.
pub(super) fn each_match(
    matcher: &RegexMatcher,
    found: &SinkMatch<'_>,
    mut visit: impl FnMut(std::ops::Range<usize>) -> bool,
) {
    let lines = found.bytes();
    // The matcher's error type has no values.
    let _ =
        matcher.find_iter(lines, |hit| hit.start() < lines.len() && visit(hit.start()..hit.end()));
}

/// Drops the far end of enormous lines, so that one of them does not cost the rest of its file.
struct ClippedLines<'a> {
    text: Text<'a>,
    column: usize,
    clipped: bool,
}

impl Read for ClippedLines<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            // A chunk is far shorter than the limit, so only its first line can pass it.
            let chunk = self.text.fill_buf()?;
            let rest_of_line = chunk.find_byte(b'\n').unwrap_or(chunk.len());
            let room = MAX_SEARCHED_LINE_BYTES - self.column;
            if room == 0 && rest_of_line > 0 {
                self.clipped = true;
                self.text.consume(rest_of_line);
                continue;
            }
            let mut allowed = if rest_of_line > room { &chunk[..room] } else { chunk };
            let amount = allowed.read(out)?;
            self.text.consume(amount);
            self.column = out[..amount]
                .rfind_byte(b'\n')
                .map_or(self.column + amount, |end| amount - end - 1);
            return Ok(amount);
        }
    }
}
