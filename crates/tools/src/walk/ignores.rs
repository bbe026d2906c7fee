//! The ignore files that apply in a folder: its own, and those of the folders between it and the root.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use cap_std::fs::Dir;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;

use super::below;
use crate::limits::MAX_IGNORE_FILE_BYTES;
use crate::text::read_whole;
use crate::workspace::RegularFile;

/// Strongest first, as in ripgrep: any `.ignore` outranks every `.gitignore`.
const FILE_NAMES: [&str; 2] = [".ignore", ".gitignore"];
const CACHED_FILES: usize = 64;
const CACHED_FILE_BYTES: usize = 16 * 1024;

/// Compiled rules by their text. Compiling a usual `.gitignore` costs more than searching a small tree.
static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Gitignore>>>> = LazyLock::new(Mutex::default);

/// For each of `FILE_NAMES`, the files in force, outermost first.
#[derive(Clone, Default)]
pub(super) struct Ignores([Vec<Arc<IgnoreFile>>; FILE_NAMES.len()]);

struct IgnoreFile {
    folder: PathBuf,
    rules: Arc<Gitignore>,
}

impl Ignores {
    /// Whether a file of this name may be an ignore file. Some file systems ignore case.
    pub(super) fn reads(name: &OsStr) -> bool {
        FILE_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known))
    }

    /// Adds the ignore files in `folder`. One that is a link, too large or unreadable hides nothing.
    pub(super) fn load(&mut self, folder: &Dir, path: &Path) {
        for (name, files) in FILE_NAMES.iter().zip(&mut self.0) {
            let text = RegularFile::open(folder, name.as_ref(), name.as_ref())
                .and_then(|file| read_whole(file, MAX_IGNORE_FILE_BYTES));
            if let Some(rules) = text.ok().and_then(compile) {
                files.push(Arc::new(IgnoreFile { folder: path.to_owned(), rules }));
            }
        }
    }

    /// Whether the strongest, innermost file with a rule for `path` excludes it.
    pub(super) fn exclude(&self, path: &Path, is_folder: bool) -> bool {
        self.0
            .iter()
            .flat_map(|files| files.iter().rev())
            .map(|file| file.rules.matched(below(&file.folder, path), is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

fn compile(text: String) -> Option<Arc<Gitignore>> {
    let cache = || COMPILED.lock();
    if let Some(rules) = cache().get(&text) {
        return Some(rules.clone());
    }
    let mut builder = GitignoreBuilder::new(".");
    for line in text.lines() {
        // Like git, pass over a malformed line and keep the others.
        let _ = builder.add_line(None, line);
    }
    let rules = Arc::new(builder.build().ok()?);
    if text.len() <= CACHED_FILE_BYTES {
        let mut cache = cache();
        if cache.len() >= CACHED_FILES {
            cache.clear();
        }
        cache.insert(text, rules.clone());
    }
    Some(rules)
}
