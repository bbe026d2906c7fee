//! Knows a line by its content, so that it can be found again after edits and rebases.

use serde::{Deserialize, Serialize};

use crate::{anchor::squeeze, digest::digest};

const DIGITS: usize = 10;

/// One neighbour is too often blank, or a brace.
const NEIGHBOURS: usize = 2;

/// Digests of a line and of the lines on each side, white space aside. It holds none of the code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    above: String,
    line: String,
    below: String,
}

/// A line that has a mark's content.
pub(crate) struct Hit<'a> {
    pub(crate) line: u32,
    pub(crate) text: &'a str,
    /// Whether it has the same neighbours on some side.
    pub(crate) is_in_place: bool,
}

fn short(lines: &[(u32, &str)]) -> String {
    digest(lines.iter().map(|(_, text)| squeeze(text).collect::<String>()))[..DIGITS].to_owned()
}

impl Mark {
    pub(crate) fn of(lines: &[(u32, &str)], index: usize) -> Self {
        Self {
            above: short(&lines[index.saturating_sub(NEIGHBOURS)..index]),
            line: short(&lines[index..=index]),
            below: short(&lines[index + 1..lines.len().min(index + 1 + NEIGHBOURS)]),
        }
    }

    pub(crate) fn shares_a_side(&self, other: &Self) -> bool {
        self.above == other.above || self.below == other.below
    }

    pub(crate) fn find<'a>(&self, lines: &[(u32, &'a str)]) -> Vec<Hit<'a>> {
        let same = (0..lines.len()).filter(|index| short(&lines[*index..=*index]) == self.line);
        let hit = |index: usize| {
            let (line, text) = lines[index];
            Hit { line, text, is_in_place: self.shares_a_side(&Self::of(lines, index)) }
        };
        same.map(hit).collect()
    }

    pub(crate) fn is_in_place_among(&self, lines: &[(u32, &str)]) -> bool {
        self.find(lines).iter().any(|hit| hit.is_in_place)
    }
}
