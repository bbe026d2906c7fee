//! A snapshot's bytes: the line `fleet-snapshot 1`, a run of fields, and the SHA-256 of all that.
//!
//! A field is a big-endian 32-bit length and that many bytes. They are: the base commit, `HEAD`, the
//! refs, the pack, and then a tag, a path and the content for each change. A tag is a letter for
//! the kind, then `k` if the path is kept. What is absent is empty.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};
use sha2::{Digest, Sha256};

use super::folder::{Kind, MAX_DEPTH};
use super::index::{Changes, Version};
use super::refs::Refs;
use crate::{GitError, MAX_SNAPSHOT_BYTES, tree};

const NAME: &str = "fleet-snapshot ";
const VERSION: &str = "1";
const KINDS: [(u8, Option<Kind>); 5] = [
    (b'f', Some(Kind::File)),
    (b'x', Some(Kind::Executable)),
    (b'l', Some(Kind::Symlink)),
    (b'd', Some(Kind::Folder)),
    (b'-', None),
];

/// The most that a change takes besides its path and content.
pub(super) const BYTES_PER_CHANGE: u64 = 14;

const MAX_NAME_BYTES: usize = 255;
const MAX_LINK_BYTES: usize = 4095;

/// How a folder differs from its base commit.
pub(super) struct Contents<'a> {
    pub(super) base: &'a str,
    /// `None` if there is no repository.
    pub(super) refs: Option<Refs>,
    /// The objects that the refs need and the base lacks.
    pub(super) pack: &'a [u8],
    /// `None` for a path that was removed.
    pub(super) changes: BTreeMap<BString, Option<(Kind, &'a [u8])>>,
    pub(super) kept: BTreeSet<BString>,
}

/// Enough of a snapshot to tell whether another would be the same.
#[derive(Default, PartialEq)]
pub(super) struct Outline {
    pub(super) refs: Option<Refs>,
    pub(super) changes: Changes,
    pub(super) kept: BTreeSet<BString>,
}

pub(super) fn damaged(reason: impl Into<String>) -> GitError {
    GitError::BadSnapshot { reason: reason.into() }
}

impl<'a> Contents<'a> {
    pub(super) fn outline(&self) -> Outline {
        let changes = self.changes.iter().map(|(path, change)| {
            (path.clone(), change.map(|(kind, content)| Version::of(kind, content)))
        });
        Outline { refs: self.refs.clone(), changes: changes.collect(), kept: self.kept.clone() }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = format!("{NAME}{VERSION}\n").into_bytes();
        let mut put = |field: &[u8]| {
            bytes.extend((field.len() as u32).to_be_bytes());
            bytes.extend_from_slice(field);
        };
        put(self.base.as_bytes());
        put(self.refs.as_ref().map_or(b"", |refs| refs.head.as_bytes()));
        put(self.refs.as_ref().map(Refs::packed).unwrap_or_default().as_bytes());
        put(self.pack);
        for (path, change) in &self.changes {
            let kind = change.map(|(kind, _)| kind);
            let letter = KINDS.iter().filter(|known| known.1 == kind).map(|known| known.0);
            put(&letter.chain(self.kept.contains(path).then_some(b'k')).collect::<Vec<_>>());
            put(path);
            put(change.map_or(b"", |(_, content)| content));
        }
        let checksum = Sha256::digest(&bytes);
        bytes.extend_from_slice(&checksum);
        bytes
    }

    pub(super) fn decode(bytes: &'a [u8]) -> Result<Self, GitError> {
        if bytes.len() as u64 > MAX_SNAPSHOT_BYTES {
            return Err(damaged(format!("it is larger than {} MiB", MAX_SNAPSHOT_BYTES >> 20)));
        }
        let (version, body) = (bytes.strip_prefix(NAME.as_bytes()))
            .and_then(|rest| rest.split_once_str("\n"))
            .ok_or_else(|| damaged("it is not a Fleet snapshot"))?;
        if version != VERSION.as_bytes() {
            let version = tree::label(&version[..version.len().min(20)]);
            return Err(damaged(format!(
                "it has version {version}, and this Fleet reads {VERSION}"
            )));
        }
        let (body, _) = (body.split_last_chunk::<32>())
            .filter(|(_, sum)| Sha256::digest(&bytes[..bytes.len() - sum.len()])[..] == sum[..])
            .ok_or_else(|| damaged("it is damaged, for its checksum is wrong"))?;
        Self::parse(body).ok_or_else(|| damaged("it holds a malformed field or an unsafe path"))
    }

    fn parse(mut body: &'a [u8]) -> Option<Self> {
        let mut fields = Vec::new();
        while !body.is_empty() {
            let (length, rest) = body.split_first_chunk()?;
            let (field, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
            fields.push(field);
            body = rest;
        }
        let (&[base, head, packed, pack], rest) = fields.split_first_chunk()?;
        let refs = if head.is_empty() { None } else { Some(Refs::parse(head, packed)?) };
        let (mut changes, mut kept) = (BTreeMap::new(), BTreeSet::new());
        for change in rest.chunks(3) {
            let &[&[letter, ref flags @ ..], path, content] = change else { return None };
            let kind = KINDS.iter().find(|known| known.0 == letter)?.1;
            if !can_be_made(path, kind, content) {
                return None;
            }
            changes.insert(path.into(), kind.map(|kind| (kind, content)));
            kept.extend((flags == b"k").then(|| path.into()));
        }
        Some(Self { base: base.to_str().ok()?, refs, pack, changes, kept })
    }
}

/// Anything that would fail half way through a restore is refused before it starts.
fn can_be_made(path: &[u8], kind: Option<Kind>, content: &[u8]) -> bool {
    tree::is_safe(path)
        && tree::folders(path).count() <= MAX_DEPTH
        && path.split_str("/").all(|name| name.len() <= MAX_NAME_BYTES)
        && (kind != Some(Kind::Symlink)
            || ((1..=MAX_LINK_BYTES).contains(&content.len()) && !content.contains(&0)))
}
