//! The files of one commit or tree.

use std::collections::HashMap;
use std::sync::OnceLock;

use bstr::{BString, ByteSlice};
use fleet_diff::Mode;
pub(crate) use fleet_diff::path_label as label;

use crate::blobs::{self, Request};
use crate::command::fields;
use crate::scratch::Scratch;
use crate::threads::in_shares;
use crate::{GitError, listings};

/// A file, symlink or submodule.
pub(crate) struct Entry {
    pub(crate) path: BString,
    pub(crate) mode: Mode,
    pub(crate) id: String,
}

impl Entry {
    fn parse(record: &[u8]) -> Option<Self> {
        let (mode, id, path) = listings::tree_entry(record)?;
        Some(Self { path: path.into(), mode, id: id.to_owned() })
    }

    /// Whether this is a regular file with the given name, in any folder.
    pub(crate) fn is_file_named(&self, name: &str) -> bool {
        self.mode.is_regular() && file_name(&self.path) == name.as_bytes()
    }

    /// The line that puts this entry in an index.
    pub(crate) fn index_record(&self) -> Vec<u8> {
        [format!("{} {}\t", self.mode.octal(), self.id).as_bytes(), &self.path, b"\0"].concat()
    }
}

/// Lists every entry of a commit or tree.
pub(crate) fn list(scratch: &Scratch, id: &str) -> Result<Vec<Entry>, GitError> {
    let output = scratch.git("ls-tree").args(["-r", "-z", id]).bytes()?;
    fields(&output)
        .map(|record| Entry::parse(record).ok_or(GitError::Unreadable("list of files")))
        .collect()
}

/// A commit or tree that is listed once, when first needed.
pub(crate) struct Tree {
    pub(crate) id: String,
    listing: OnceLock<Listing>,
}

pub(crate) struct Listing {
    pub(crate) entries: Vec<Entry>,
    by_label: HashMap<String, usize>,
}

impl Listing {
    /// Finds an entry by its label.
    pub(crate) fn get(&self, label: &str) -> Option<&Entry> {
        self.by_label.get(label).map(|&at| &self.entries[at])
    }

    /// Finds an entry by its exact path.
    pub(crate) fn find(&self, path: &[u8]) -> Option<&Entry> {
        let at = self.entries.binary_search_by(|entry| entry.path.as_slice().cmp(path)).ok()?;
        self.entries.get(at)
    }

    fn passes_a_symlink(&self, label: &str) -> bool {
        let ends = label.match_indices('/').map(|(at, _)| at).chain([label.len()]);
        ends.filter_map(|end| self.get(&label[..end])).any(|entry| entry.mode == Mode::Symlink)
    }
}

impl Tree {
    pub(crate) fn new(id: String) -> Self {
        Self { id, listing: OnceLock::new() }
    }

    pub(crate) fn listing(&self, scratch: &Scratch) -> Result<&Listing, GitError> {
        if let Some(listing) = self.listing.get() {
            return Ok(listing);
        }
        let entries = list(scratch, &self.id)?;
        let by_label =
            entries.iter().enumerate().map(|(at, entry)| (label(&entry.path), at)).collect();
        Ok(self.listing.get_or_init(|| Listing { entries, by_label }))
    }

    /// The first `max_bytes` of each path that is, or leads to, a regular file in this tree.
    pub(crate) fn read(
        &self,
        scratch: &Scratch,
        labels: &[&str],
        max_bytes: usize,
    ) -> Result<Vec<Option<Vec<u8>>>, GitError> {
        let listing = self.listing(scratch)?;
        // Git reads the folders anew for each path that it looks up, so ids are much faster.
        let requests =
            labels.iter().enumerate().filter_map(|(at, &label)| match listing.get(label) {
                Some(entry) if entry.mode.is_regular() => Some((at, Request::Id(&entry.id))),
                _ if listing.passes_a_symlink(label) && !label.contains(['\n', '\0']) => {
                    Some((at, Request::Path { tree: &self.id, path: label }))
                }
                _ => None,
            });
        let (places, requests): (Vec<_>, Vec<_>) = requests.unzip();
        let shares = in_shares(&requests, blobs::FEWEST_PER_PROCESS, |requests| {
            let mut found = vec![None; requests.len()];
            blobs::each(scratch, requests, max_bytes as u64, |at, content| {
                found[at] = Some(content.to_vec());
                Ok(())
            })
            .map(|()| found)
        });
        let found = shares.into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut contents = vec![None; labels.len()];
        for (at, content) in places.into_iter().zip(found.into_iter().flatten()) {
            contents[at] = content;
        }
        Ok(contents)
    }
}

pub(crate) fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit_once_str("/").map_or(path, |(_, name)| name)
}

/// The folders above a path, outermost first, each with its final slash.
pub(crate) fn folders(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.find_iter("/").map(|at| &path[..=at])
}

/// Whether a path stays inside its root and out of any `.git` folder.
pub(crate) fn is_safe(path: &[u8]) -> bool {
    !path.contains(&0)
        && path
            .split_str("/")
            .all(|part| !matches!(part, b"" | b"." | b"..") && !part.eq_ignore_ascii_case(b".git"))
}
