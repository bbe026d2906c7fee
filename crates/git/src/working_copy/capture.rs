//! Takes a snapshot. No process starts unless the agent's refs have moved.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bstr::BString;

use super::folder::Folder;
use super::format::{BYTES_PER_CHANGE, Contents, Outline};
use super::index::{Changes, Moment, Stamp, Versions};
use super::refs::Refs;
use super::{Origin, State, history, walk};
use crate::error::{could_not, could_not_at};
use crate::{GitError, MAX_SNAPSHOT_BYTES, tree};

/// How many paths the error for a large snapshot names.
const LARGEST_NAMED: usize = 5;

impl State {
    /// Takes the folder as it stands for the base.
    pub(super) fn learn_base(&mut self, origin: &Origin, root: &Folder) -> Result<(), GitError> {
        let start = origin.now()?;
        let stamps = walk::list_all(root)?;
        self.base = self.versions(root, stamps, start)?;
        Ok(())
    }

    pub(super) fn capture(
        &mut self,
        origin: &Origin,
        root: &Folder,
    ) -> Result<Option<Vec<u8>>, GitError> {
        let changes = self.changes(origin, root)?;
        let refs = self.pack_history(origin, root)?;
        let kept = self.kept.iter().filter(|path| matches!(changes.get(*path), Some(Some(_))));
        let outline = Outline { refs, kept: kept.cloned().collect(), changes };
        if outline == self.last {
            return Ok(None);
        }

        let pack = &self.pack[..];
        let git_folder = BString::from(".git");
        let sizes = || {
            let files = outline.changes.iter();
            let files = files.map(|(path, version)| (path, version.map_or(0, |known| known.size)));
            files.chain([(&git_folder, pack.len() as u64)])
        };
        check_size(sizes())?;
        let (mut read, mut room) = (Vec::new(), MAX_SNAPSHOT_BYTES);
        for (path, version) in &outline.changes {
            let content = version.map(|version| root.read(path, version.kind, room + 1));
            let content = content.transpose().map_err(could_not_at("read", path))?.flatten();
            // A background process may have grown the file since it was measured.
            let size = content.as_ref().map_or(0, |content| content.len() as u64);
            room = room.checked_sub(size).ok_or_else(|| too_large([(path, size)]))?;
            read.push((path, version.map(|version| version.kind).zip(content)));
        }
        let changes = read.iter().map(|(path, change)| {
            ((*path).clone(), change.as_ref().map(|(kind, content)| (*kind, &content[..])))
        });
        let contents = Contents {
            base: origin.commit().unwrap_or_default(),
            refs: outline.refs.clone(),
            pack,
            changes: changes.collect(),
            kept: outline.kept.clone(),
        };
        let bytes = contents.encode();
        if bytes.len() as u64 > MAX_SNAPSHOT_BYTES {
            return Err(too_large(sizes()));
        }
        (self.last, self.stored) = (contents.outline(), Some(origin.store(&bytes)?));
        Ok(Some(bytes))
    }

    fn changes(&mut self, origin: &Origin, root: &Folder) -> Result<Changes, GitError> {
        let start = origin.now()?;
        let stamps = walk::list(root, &self.base, &self.kept)?;
        // Sizes alone refuse a huge file, before any of it is read.
        let resized = (stamps.iter())
            .filter(|(path, stamp)| self.base.get(*path).is_none_or(|old| old.size != stamp.size));
        check_size(resized.map(|(path, stamp)| (path, stamp.size)))?;

        let present = self.versions(root, stamps, start)?;
        let removed = self.base.keys().filter(|path| !present.contains_key(*path));
        let mut changes: Changes = removed.map(|path| (path.clone(), None)).collect();
        let differing = present.into_iter().filter(|(path, new)| self.base.get(path) != Some(new));
        changes.extend(differing.map(|(path, new)| (path, Some(new))));
        Ok(changes)
    }

    fn versions(
        &mut self,
        root: &Folder,
        stamps: BTreeMap<BString, Stamp>,
        start: Moment,
    ) -> Result<Versions, GitError> {
        self.index.narrow_to(&stamps);
        let mut versions = Vec::with_capacity(stamps.len());
        for (path, stamp) in stamps {
            let version = self.index.version(root, &path, stamp, start);
            let version = version.map_err(could_not_at("read", &path))?;
            versions.extend(version.map(|version| (path, version)));
        }
        Ok(versions.into_iter().collect())
    }

    /// A `.git` that is broken or gone must not cost the files, so the last good history stands.
    fn pack_history(&mut self, origin: &Origin, root: &Folder) -> Result<Option<Refs>, GitError> {
        if let Some(refs) = Refs::read(root).map_err(could_not("read the refs in .git"))?
            && self.packed_refs.as_ref() != Some(&refs)
            && let Some(pack) = history::pack(origin, root, &refs)?
        {
            (self.packed_refs, self.pack) = (Some(refs), pack);
        }
        Ok(self.packed_refs.clone())
    }
}

fn check_size<'a>(sizes: impl Iterator<Item = (&'a BString, u64)> + Clone) -> Result<(), GitError> {
    let costs = sizes.clone().map(|(path, size)| size + path.len() as u64 + BYTES_PER_CHANGE);
    if costs.fold(0, u64::saturating_add) > MAX_SNAPSHOT_BYTES {
        Err(too_large(sizes))
    } else {
        Ok(())
    }
}

/// Names the largest files, and top folders too, since the bulk is often many small files.
fn too_large<'a>(sizes: impl IntoIterator<Item = (&'a BString, u64)>) -> GitError {
    let mut totals = BTreeMap::<&[u8], u64>::new();
    for (path, size) in sizes {
        for name in tree::folders(path).take(1).chain([path.as_slice()]) {
            let total = totals.entry(name).or_default();
            *total = total.saturating_add(size);
        }
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|(_, size)| Reverse(*size));
    let named = totals.iter().take(LARGEST_NAMED).map(|(path, size)| {
        format!("{} ({:.1} MiB)", tree::label(path), *size as f64 / f64::from(1 << 20))
    });
    GitError::SnapshotTooLarge { largest: named.collect::<Vec<_>>().join(", ") }
}
