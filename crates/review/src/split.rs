//! Packs a diff into parts that each fit one context. Nothing is left out, however large.

use std::fmt::Write;

use fleet_diff::FileDiff;

use crate::{
    digest::digest,
    render::{self, Margin, Row},
    triage::line_weight,
};

/// More files than this are more than a reviewer can follow up.
const MAX_FILES_PER_PART: usize = 100;

/// What one group of reviewers reads.
#[derive(Debug, Default)]
pub(crate) struct Part {
    /// Indexes into the changeset's files. A file that is too large for one part is in several.
    pub(crate) files: Vec<usize>,
    pub(crate) diff: String,
    /// Names the diff, whatever its line numbers.
    pub(crate) fingerprint: String,
    /// Changed lines, weighted by risk.
    pub(crate) weight: usize,
}

#[derive(Default)]
struct Packer {
    parts: Vec<Part>,
    open: Part,
    size: usize,
    unnumbered: String,
}

pub(crate) fn split<'a>(
    files: impl IntoIterator<Item = (usize, &'a FileDiff)>,
    max_bytes: usize,
) -> Vec<Part> {
    let mut packer = Packer::default();
    for (index, file) in files {
        let (heading, rows) = (render::heading(file), render::rows(file));
        let size = heading.len() + rows.iter().map(Row::size).sum::<usize>();
        if packer.size + size > max_bytes || packer.open.files.len() == MAX_FILES_PER_PART {
            packer.close();
        }
        let (mut rest, mut note) = (rows.as_slice(), "");
        loop {
            let (taken, more) = rest.split_at(rows_that_fit(
                rest,
                max_bytes.saturating_sub(packer.size + heading.len()),
            ));
            packer.add(index, file, &format!("{heading}{note}"), taken);
            if more.is_empty() {
                break;
            }
            packer.close();
            (rest, note) = (more, ", continued");
        }
    }
    packer.close();
    packer.parts
}

/// At least one row, so that packing ends. It stops between hunks unless that would leave the part half empty.
fn rows_that_fit(rows: &[Row], room: usize) -> usize {
    let sizes = rows.iter().scan(0, |size, row| {
        *size += row.size();
        Some(*size)
    });
    let fitting = sizes.take_while(|size| *size <= room).count().max(1);
    if fitting >= rows.len() {
        return rows.len();
    }
    (fitting.div_ceil(2)..=fitting)
        .rev()
        .find(|index| rows[*index].margin == Margin::HunkStart)
        .unwrap_or(fitting)
}

impl Packer {
    fn add(&mut self, index: usize, file: &FileDiff, heading: &str, rows: &[Row]) {
        let _ = writeln!(self.open.diff, "{heading}");
        self.unnumbered.extend([heading, "\n"]);
        for row in rows {
            let _ = write!(self.open.diff, "{row}");
            self.unnumbered.extend([row.sign(), row.text, "\n"]);
        }
        self.size += heading.len() + rows.iter().map(Row::size).sum::<usize>();
        // A rename or a change of mode has no lines, and is a change all the same.
        let lines = rows.iter().filter(|row| row.is_change()).count().max(1);
        self.open.weight += lines * file.paths().map(line_weight).max().unwrap_or(1);
        self.open.files.push(index);
    }

    fn close(&mut self) {
        if !self.open.files.is_empty() {
            let fingerprint = digest([std::mem::take(&mut self.unnumbered)]);
            self.parts.push(Part { fingerprint, ..std::mem::take(&mut self.open) });
            self.size = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use fleet_diff::{Change, Hunk, Line, LineKind};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn file(path: String, hunks: &[Vec<usize>], first_line: u32) -> FileDiff {
        let line = |(new, length): (u32, &usize)| Line {
            kind: LineKind::Added,
            old: 1,
            new,
            text: "é".repeat(*length),
            crlf: false,
            no_newline: false,
        };
        let hunk = |lengths: &Vec<usize>| Hunk {
            heading: String::new(),
            lines: (first_line..).zip(lengths).map(line).collect(),
        };
        let hunks = hunks.iter().map(hunk).collect();
        FileDiff { hunks, ..FileDiff::new(path, Change::Modified) }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_byte_is_in_a_part_that_fits_whatever_its_line_numbers(
            shapes in prop::collection::vec(prop::collection::vec(prop::collection::vec(prop_oneof![9 => 0..40_usize, 1 => 0..6_000_usize], 1..12), 0..4), 0..8),
        ) {
            let pack = |first_line| {
                let files: Vec<_> = shapes.iter().enumerate().map(|(n, hunks)| file(format!("f{n}"), hunks, first_line)).collect();
                split(files.iter().enumerate(), 4_000)
            };
            let (parts, moved) = (pack(1), pack(9_990));
            let letters: usize = parts.iter().map(|part| part.diff.matches('é').count()).sum();
            prop_assert_eq!(letters, shapes.iter().flatten().flatten().sum::<usize>());
            prop_assert!((0..shapes.len()).all(|index| parts.iter().any(|part| part.files.contains(&index))));
            prop_assert!(parts.iter().all(|part| part.diff.len() <= 4_000 + 20));
            prop_assert!(parts.iter().map(|part| &part.fingerprint).eq(moved.iter().map(|part| &part.fingerprint)));
        }
    }
}
