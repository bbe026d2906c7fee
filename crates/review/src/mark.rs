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

    /// Each line with this content, and whether it has the same neighbours on some side.
    pub(crate) fn find<'a>(&self, lines: &[(u32, &'a str)]) -> Vec<(u32, &'a str, bool)> {
        let same = (0..lines.len()).filter(|index| short(&lines[*index..=*index]) == self.line);
        same.map(|at| (lines[at].0, lines[at].1, self.shares_a_side(&Self::of(lines, at))))
            .collect()
    }
}
