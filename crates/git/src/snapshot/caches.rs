//! Folders that tools fill.

use std::path::Path;

const CACHE_NAMES: &[&str] = &[
    "node_modules",
    "bower_components",
    "__pycache__",
    ".venv",
    "venv",
    ".tox",
    ".nox",
    ".cache",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".hypothesis",
    ".gradle",
    ".terraform",
    ".next",
    ".nuxt",
    ".turbo",
    ".parcel-cache",
    ".direnv",
];

/// Files with which tools mark their own folders.
const CACHE_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

/// Whether this folder claims that a tool, not a person, filled it.
pub(super) fn is_cache(folder: &Path) -> bool {
    CACHE_NAMES.iter().any(|name| folder.ends_with(name))
        || CACHE_MARKERS.iter().any(|marker| folder.join(marker).is_file())
}
