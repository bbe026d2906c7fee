//! Labels, and a bound on the values that submitters can give them.

use std::collections::HashSet;

use parking_lot::Mutex;

const MOST_NAMES: usize = 50;
const LONGEST_NAME: usize = 128;

pub(super) type Labels = Vec<(&'static str, String)>;

pub(super) fn of<const N: usize>(labels: [(&'static str, &str); N]) -> Labels {
    labels.map(|(name, value)| (name, value.to_owned())).into()
}

/// The values that one label has had.
#[derive(Default)]
pub(super) struct Names(Mutex<HashSet<String>>);

impl Names {
    /// The name, or `other` once there are too many.
    pub(super) fn admit<'a>(&self, name: &'a str) -> &'a str {
        let mut known = self.0.lock();
        let has_room = known.len() < MOST_NAMES && name.len() <= LONGEST_NAME;
        if known.contains(name) || has_room && known.insert(name.to_owned()) {
            name
        } else {
            "other"
        }
    }
}
