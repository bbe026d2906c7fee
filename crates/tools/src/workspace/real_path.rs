//! Where a path leads, for the permission check and for paths that leave the root.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::resolve::names_last_first;
use crate::limits::{MAX_LINKS, MAX_PATH_BYTES};

/// Never fewer than a tool follows: it does not count links in the root's own path, which each target may repeat.
const MAX_LINKS_IN_ALL: usize = (MAX_LINKS + 1) * (MAX_LINKS + 1);

/// The path that the tools reach through `absolute`, free of symbolic links and `..`. Blocks.
///
/// A dangling link is followed and a missing tail is kept. A loop is left unresolved, and no tool opens it.
pub fn resolve_path(absolute: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    let mut pending: Vec<OsString> = names_last_first(absolute).collect();
    let mut links = 0;
    while let Some(name) = pending.pop() {
        if name == ".." {
            resolved.pop();
            continue;
        }
        // An absolute path starts with the name `/`, which replaces what came before.
        resolved.push(name);
        // No system opens a longer path, and asking about each of its steps would take quadratic time.
        if links < MAX_LINKS_IN_ALL
            && resolved.as_os_str().len() <= MAX_PATH_BYTES
            && let Ok(target) = resolved.read_link()
        {
            links += 1;
            resolved.pop();
            pending.extend(names_last_first(&target));
        }
    }
    resolved
}
