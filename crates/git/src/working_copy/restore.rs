//! Makes a folder equal to a snapshot. All that could refuse it comes before the first change.

use std::path::Path;

use bstr::{BString, ByteSlice};

use super::folder::{Folder, Kind};
use super::format::{Contents, damaged};
use super::history::GitFolder;
use super::index::{Index, Moment, Stamp, Versions};
use super::walk::has_below;
use super::{Origin, State};
use crate::blobs::{self, Request};
use crate::error::could_not_at;
use crate::{GitError, tree};

impl State {
    pub(super) fn restore(
        &mut self,
        origin: &Origin,
        folder: &Path,
        bytes: &[u8],
    ) -> Result<(), GitError> {
        let contents = Contents::decode(bytes)?;
        if contents.base != origin.commit().unwrap_or_default() {
            let base = if contents.base.is_empty() { "an empty folder" } else { contents.base };
            return Err(damaged(format!("it has another base, {}", base.escape_debug())));
        }
        let outline = contents.outline();
        let mut wanted = self.base.clone();
        for (path, change) in &outline.changes {
            match change {
                Some(version) => wanted.insert(path.clone(), *version),
                None => wanted.remove(path),
            };
        }
        let is_taken = |above: &[u8]| wanted.contains_key(above[..above.len() - 1].as_bstr());
        if let Some(path) = wanted.keys().find(|path| tree::folders(path).any(is_taken)) {
            return Err(damaged(format!("{} lies below a file or symlink", tree::label(path))));
        }
        let git_folder = (contents.refs.as_ref())
            .map(|refs| GitFolder::build(origin, refs, contents.pack, None))
            .transpose()?;
        let (stored, start) = (origin.store(bytes)?, origin.now()?);

        let root = super::open_for_writing(folder)?;
        let mut missing = wanted.clone();
        Pruning {
            root: &root,
            wanted: &wanted,
            missing: &mut missing,
            index: &mut self.index,
            start,
        }
        .visit(&root, b"")?;
        let mut from_base = Versions::new();
        for (path, version) in missing {
            match contents.changes.get(&path) {
                Some(Some((kind, content))) => create(&root, &path, *kind, content)?,
                _ if version.kind == Kind::Folder => create(&root, &path, Kind::Folder, b"")?,
                _ => drop(from_base.insert(path, version)),
            }
        }
        write_from_base(origin, &root, &from_base)?;
        git_folder.map(|git_folder| git_folder.install(&root)).transpose()?;

        (self.packed_refs, self.pack) = (contents.refs, contents.pack.to_vec());
        (self.kept, self.last, self.stored) = (contents.kept, outline, Some(stored));
        Ok(())
    }
}

fn create(root: &Folder, path: &[u8], kind: Kind, content: &[u8]) -> Result<(), GitError> {
    root.create(path, kind, content).map_err(could_not_at("write", path))
}

fn write_from_base(origin: &Origin, root: &Folder, files: &Versions) -> Result<(), GitError> {
    let Some(commit) = origin.commit().filter(|_| !files.is_empty()) else { return Ok(()) };
    let scratch = origin.scratch()?;
    let mut entries = tree::list(&scratch, commit)?;
    entries.retain(|entry| files.contains_key(&entry.path));
    let requests: Vec<_> = entries.iter().map(|entry| Request::Id(&entry.id)).collect();
    blobs::each(&scratch, &requests, u64::MAX, |at, content| {
        let path = &entries[at].path;
        create(root, path, files[path].kind, content)
    })
}

/// Removes all that is not as it should be, and strikes the rest off `missing`.
struct Pruning<'a> {
    root: &'a Folder,
    wanted: &'a Versions,
    missing: &'a mut Versions,
    index: &'a mut Index,
    start: Moment,
}

impl Pruning<'_> {
    fn visit(&mut self, folder: &Folder, prefix: &[u8]) -> Result<(), GitError> {
        for (name, facts) in folder.entries().map_err(could_not_at("read", prefix))? {
            let path = BString::from([prefix, &name].concat());
            let (below, failed) = ([&path[..], b"/"].concat(), could_not_at("replace", &path));
            let stamp = Stamp::of(&facts);
            if Kind::of(&facts) == Some(Kind::Folder) && has_below(self.wanted, &below) {
                self.visit(&folder.writable_child(&name).map_err(failed)?, &below)?;
            } else if stamp.is_some_and(|stamp| self.is_right(&path, stamp)) {
                self.missing.remove(&path);
            } else {
                folder.remove(&name).map_err(failed)?;
            }
        }
        Ok(())
    }

    /// A file that cannot be read is replaced, and so is a folder that should be empty.
    fn is_right(&mut self, path: &BString, stamp: Stamp) -> bool {
        self.wanted.get(path).is_some_and(|wanted| {
            stamp.kind != Kind::Folder
                && stamp.size == wanted.size
                && (self.index.version(self.root, path, stamp, self.start))
                    .is_ok_and(|found| found == Some(*wanted))
        })
    }
}
