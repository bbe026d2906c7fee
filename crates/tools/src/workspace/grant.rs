//! Reaches what was granted beyond the root.
//!
//! The path is resolved first and judged as text. It is then opened a name at a time with no link followed, so
//! what is opened is what was judged.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;

use super::{Destination, FileError, Place, Workspace, is_git, resolve_path};
use crate::page::show_path;

impl Workspace {
    /// Finds where a path leads that leaves the root or enters `.git` on its way.
    pub(super) fn follow_granted(&self, path: &Path) -> Result<Destination, FileError> {
        let resolved = resolve_path(&self.root().join(path));
        let covering = self.grants.iter().map(PathBuf::as_path).chain([self.root()]);
        let below: Vec<_> = covering
            .filter(|grant| grant.has_root())
            .filter_map(|grant| resolved.strip_prefix(grant).ok())
            .collect();
        let depth = below
            .iter()
            .filter(|rest| !rest.iter().any(is_git))
            .map(|rest| rest.iter().count())
            .max()
            .ok_or(if below.is_empty() { FileError::Outside } else { FileError::GitFolder })?;

        let (mut found, shown) = match resolved.strip_prefix(self.root()) {
            Ok(inside) => (self.at_root(), inside),
            Err(_) => (at_top()?, resolved.as_path()),
        };
        let mut names = shown.iter().filter(|name| *name != "/").peekable();
        while let Some(name) = names.next() {
            if self.step(&mut found, name, names.peek().is_none())?.is_some() {
                return Err(FileError::TooManyLinks(show_path(shown)));
            }
        }
        // Folders above the grant were only passed through, so their ignore files must not be read.
        let ancestors = &mut found.place.ancestors;
        ancestors.drain(..ancestors.len().saturating_sub(depth));
        Ok(found)
    }

    /// Splits an absolute glob pattern into a folder, which is no pattern, and the rest. The root is empty.
    pub(crate) fn split_pattern<'a>(
        &self,
        pattern: &'a Path,
    ) -> Result<(PathBuf, &'a Path), FileError> {
        if let Ok(rest) = self.strip_root(pattern) {
            return Ok((PathBuf::new(), rest));
        }
        let top = (!self.grants.is_empty()).then_some(Path::new("/"));
        self.grants
            .iter()
            .map(PathBuf::as_path)
            .filter(|grant| *grant != pattern)
            .chain(top)
            .find_map(|folder| Some((folder.to_owned(), pattern.strip_prefix(folder).ok()?)))
            .ok_or(FileError::Outside)
    }
}

fn at_top() -> Result<Destination, FileError> {
    let top = Path::new("/");
    let folder = Dir::open_ambient_dir(top, cap_std::ambient_authority())
        .map_err(|error| FileError::from_io(top, &error))?;
    Ok(Place::start(top, Arc::new(folder)))
}
