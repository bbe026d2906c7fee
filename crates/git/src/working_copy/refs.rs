//! The refs of the agent's `.git`, read as plain files so that git never runs there.

use std::collections::BTreeMap;
use std::io;

use bstr::ByteSlice;

use super::folder::{Folder, Kind, MAX_DEPTH, unless_gone};
use crate::cache::{is_commit_id, is_ref_name};

/// The branch that a working copy starts on.
const FIRST_BRANCH: &str = "refs/heads/fleet";

const MAX_REF_BYTES: u64 = 4096;
const MAX_PACKED_REFS_BYTES: u64 = 8 << 20;

#[derive(Clone, PartialEq)]
pub(super) struct Refs {
    /// A commit's id, or `ref: ` and a name.
    pub(super) head: String,
    pub(super) ids: BTreeMap<String, String>,
}

impl Refs {
    pub(super) fn starting_at(commit: &str) -> Self {
        let ids = BTreeMap::from([(FIRST_BRANCH.to_owned(), commit.to_owned())]);
        Self { head: format!("ref: {FIRST_BRANCH}"), ids }
    }

    /// Gives `None` unless `.git` is a folder with a `HEAD` that makes sense.
    pub(super) fn read(root: &Folder) -> io::Result<Option<Self>> {
        let Some(git) = unless_gone(root.child(b".git"))? else { return Ok(None) };
        let read = |folder: &Folder, path: &[u8], limit| {
            folder.read(path, Kind::File, limit).map(Option::unwrap_or_default)
        };
        // Loose refs come first, as git packs a ref before it removes the loose one.
        let mut loose = Vec::new();
        if let Some(refs) = unless_gone(git.child(b"refs"))? {
            for name in refs.files_below(MAX_DEPTH)? {
                let id = read(&refs, &name, MAX_REF_BYTES)?;
                loose.extend([b"\n", id.trim_ascii(), b" refs/", &name].concat());
            }
        }
        let all = [read(&git, b"packed-refs", MAX_PACKED_REFS_BYTES)?, loose].concat();
        Ok(Self::parse(&read(&git, b"HEAD", MAX_REF_BYTES)?, &all))
    }

    /// Reads lines of an id and a name, passing over any others. A later line wins.
    pub(super) fn parse(head: &[u8], packed: &[u8]) -> Option<Self> {
        let is_full_name = |name: &str| name.starts_with("refs/") && is_ref_name(name);
        let head = head.trim_ascii().to_str().ok()?;
        let lines = packed.lines().filter_map(|line| line.to_str().ok()?.split_once(' '));
        let ids = lines.filter(|(id, name)| is_commit_id(id) && is_full_name(name));
        let ids = ids.map(|(id, name)| (name.to_owned(), id.to_owned())).collect();
        (is_commit_id(head) || head.strip_prefix("ref: ").is_some_and(is_full_name))
            .then(|| Self { head: head.to_owned(), ids })
    }

    /// The refs, as `packed-refs` holds them.
    pub(super) fn packed(&self) -> String {
        self.ids.iter().map(|(name, id)| format!("{id} {name}\n")).collect()
    }

    /// Every object that is named.
    pub(super) fn tips(&self) -> impl Iterator<Item = &str> {
        self.ids.values().chain([&self.head]).map(String::as_str).filter(|id| is_commit_id(id))
    }
}
