//! Grep's first pass: which files match, and how often. It keeps no text, so it can run in any order.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use grep_searcher::{Searcher, Sink, SinkMatch};

use super::filter::Filter;
use super::input::{Mode, Query};
use super::scanner::{Scanner, each_match};
use crate::blocking::Cancel;
use crate::limits::MAX_PAGED_FILES;
use crate::shortlist::Shortlist;
use crate::walk::{Entry, Gaps, Walk};
use crate::workspace::{FileError, Place, RegularFile, Workspace};

/// What matched.
pub(super) struct Survey {
    /// The first matching files by path, with their counts: enough to fill the page and see if more follows.
    pub(super) first: Vec<(OsString, usize)>,
    /// How many files match.
    pub(super) files: usize,
    /// How many matches they hold. Not counted when only paths are wanted.
    pub(super) matches: usize,
}

/// Searches the file or folder at `start`. A file that is named is searched whatever the filter says.
pub(super) fn survey(
    query: &Query,
    filter: &Filter,
    start: &Place,
    workspace: &Workspace,
    gaps: &Gaps,
    cancel: &Cancel,
) -> Result<Survey, FileError> {
    let found = Shortlist::new(
        query.offset.saturating_add(query.max_lines).saturating_add(1).min(MAX_PAGED_FILES),
    );
    let matches = AtomicUsize::new(0);
    let search = |scanner: &mut Scanner<'_>, file: RegularFile, path: &Path| {
        let mut tally = Tally { query, cancel, count: 0 };
        let shortfall = scanner.scan(file, &mut tally)?;
        let is_settled = query.mode == Mode::FilesWithMatches && tally.count > 0;
        if let Some(shortfall) = shortfall.filter(|_| !is_settled) {
            gaps.add(path, shortfall);
        }
        if tally.count > 0 {
            matches.fetch_add(tally.count, Ordering::Relaxed);
            found.offer((path.as_os_str().to_owned(), tally.count));
        }
        Ok(())
    };

    if start.is_file {
        search(&mut Scanner::for_counting(query, cancel), start.open_file()?, &start.path)?;
    } else {
        let enters = |folder: &Path| filter.enters(folder);
        Walk {
            workspace,
            honour_ignore_files: workspace.honours_ignore_files(),
            enters: &enters,
            gaps,
            cancel,
        }
        .run(start, || {
            let mut scanner = Scanner::for_counting(query, cancel);
            move |entry: Entry<'_>| {
                // What a link inside the workspace leads to is searched under its own name.
                if !entry.is_link
                    && filter.selects(&entry.path)
                    && let Err(FileError::Io { kind, .. }) =
                        entry.open().and_then(|file| search(&mut scanner, file, &entry.path))
                {
                    gaps.add(&entry.path, kind);
                }
            }
        });
    }
    let (first, files) = found.finish();
    Ok(Survey { first, files, matches: matches.into_inner() })
}

/// Counts one file's matching lines, or its matches when they can span lines.
struct Tally<'a> {
    query: &'a Query,
    cancel: &'a Cancel,
    count: usize,
}

impl Sink for Tally<'_> {
    type Error = io::Error;

    fn matched(&mut self, searcher: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let is_counting = self.query.mode != Mode::FilesWithMatches;
        let mut hits = 0;
        // The searcher hands over multiline matches on adjoining lines as one.
        if is_counting && searcher.multi_line_with_matcher(&self.query.matcher) {
            each_match(&self.query.matcher, found, |_| {
                hits += 1;
                !self.cancel.is_set()
            });
        }
        self.count += hits.max(1);
        Ok(is_counting && !self.cancel.is_set())
    }
}
