//! What a search could not cover, so that "no matches" is never silently wrong.

use std::path::Path;

use crate::page::{shorten, show_path};
use crate::shortlist::Shortlist;

const NAMED_PATHS: usize = 5;
const NAMED_PATH_BYTES: usize = 300;

/// Paths that were skipped or only partly searched, each with the reason.
pub(crate) struct Gaps(Shortlist<(String, String)>);

impl Default for Gaps {
    fn default() -> Self {
        Self(Shortlist::new(NAMED_PATHS))
    }
}

impl Gaps {
    /// Records one path.
    pub(crate) fn add(&self, path: &Path, reason: impl ToString) {
        self.0.offer((shorten(&show_path(path), NAMED_PATH_BYTES), reason.to_string()));
    }

    /// A note for the model, if there were any.
    pub(crate) fn into_note(self) -> Option<String> {
        let (first, total) = self.0.finish();
        let mut named: Vec<_> =
            first.iter().map(|(path, reason)| format!("{path} ({reason})")).collect();
        if total > first.len() {
            named
                .push(format!("and {} more, which a narrower path will name", total - first.len()));
        }
        (total > 0).then(|| format!("Not fully searched: {}.", named.join("; ")))
    }
}
