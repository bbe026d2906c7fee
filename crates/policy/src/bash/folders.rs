//! Follows `cd` through a command line, to know what its relative paths name.

use std::{
    cell::Cell,
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use fleet_protocol::add_new;

use super::word::Word;
use crate::path::{Resolve, Target};

/// The most folders that the shell might be in before it counts as lost.
const MAX_FOLDERS: usize = 16;

/// The most bytes of paths that are worked out for one line. A short line can name many long ones, as every word is
/// joined to every folder, and every source of a copy to its destination.
const MAX_WORK_BYTES: usize = 2 << 20;

/// Where the shell might stand. A `cd` can fail or be skipped, so there may be several answers.
pub(super) struct Folders<'a> {
    now: Vec<PathBuf>,
    /// Everywhere that it may have been.
    ever: Vec<PathBuf>,
    /// Whether it may also be somewhere unknown.
    lost: bool,
    /// Paths that an earlier command replaces, so that what they resolve to now says nothing.
    replaced: BTreeSet<OsString>,
    work_bytes: Cell<usize>,
    home: Option<&'a Path>,
    resolve: Resolve<'a>,
}

impl<'a> Folders<'a> {
    pub(super) fn new(start: &Path, home: Option<&'a Path>, resolve: Resolve<'a>) -> Self {
        let now = vec![start.to_owned()];
        Self {
            ever: now.clone(),
            now,
            lost: false,
            replaced: BTreeSet::new(),
            work_bytes: Cell::new(0),
            home,
            resolve,
        }
    }

    /// Counts a path of this length against the limit, and says whether it may be worked out.
    pub(super) fn admits(&self, bytes: usize) -> bool {
        self.work_bytes.update(|work| work + bytes);
        !self.is_over_limit()
    }

    /// Whether some paths were left out, so that the rules have not seen them.
    pub(super) fn is_over_limit(&self) -> bool {
        self.work_bytes.get() > MAX_WORK_BYTES
    }

    /// The paths that a word might name. Unless [`Self::is_sure`], there may be others.
    pub(super) fn targets(&self, word: &Word) -> Vec<Target> {
        let after =
            |variables: [&str; 2]| variables.into_iter().find_map(|v| word.text.strip_prefix(v));
        let in_home =
            in_home(word).or(after(["$HOME/", "${HOME}/"]).filter(|_| !word.is_literal()));
        let path = match (in_home, self.home) {
            (Some(rest), Some(home)) => home.join(rest.trim_start_matches('/')),
            _ if word.is_literal() => PathBuf::from(&word.text),
            _ => PathBuf::from(after(["$PWD/", "${PWD}/"]).unwrap_or(&word.text)),
        };
        let folders = self
            .now
            .iter()
            .filter(|folder| self.admits(folder.as_os_str().len() + path.as_os_str().len()));
        folders.map(|folder| Target::new(&folder.join(&path), self.resolve)).collect()
    }

    /// Whether the word names one of its `targets`, and nothing else.
    pub(super) fn is_sure(&self, word: &Word, targets: &[Target]) -> bool {
        let placed = match in_home(word) {
            Some(_) => self.home.is_some(),
            None => !self.lost || word.text.starts_with('/'),
        };
        let climbs = word.text.split('/').any(|name| name == "..");
        let is_stale = |target: &Target| {
            // `/proc/self` is another process for the shell than for whoever resolves the path.
            target.written.starts_with("/proc")
                || (climbs && !self.replaced.is_empty())
                || target.resolved.ancestors().any(|path| self.replaced.contains(path.as_os_str()))
        };
        word.is_literal() && placed && !self.is_over_limit() && !targets.iter().any(is_stale)
    }

    /// Notes a `cd`. If it is `decisive`, the next steps run only if it succeeded.
    pub(super) fn enter(&mut self, targets: Vec<Target>, decisive: bool) {
        if decisive {
            self.now.clear();
        }
        for Target { written, resolved } in targets {
            // `cd` first takes `..` off the path as written, and follows the links if that fails.
            let differs = (self.resolve)(&written) != resolved;
            add_new(&mut self.now, &[written]);
            add_new(&mut self.now, differs.then_some(resolved).as_slice());
        }
        add_new(&mut self.ever, &self.now);
        self.lost |= self.ever.len() > MAX_FOLDERS;
        self.now.truncate(MAX_FOLDERS);
        self.ever.truncate(MAX_FOLDERS);
    }

    pub(super) fn lose(&mut self) {
        self.lost = true;
    }

    pub(super) fn rejoin(&mut self) {
        self.now.clone_from(&self.ever);
    }

    pub(super) fn replace(&mut self, targets: Vec<Target>) {
        self.replaced.extend(targets.into_iter().map(|target| target.resolved.into()));
    }
}

/// What follows a `~` that the shell expands.
fn in_home(word: &Word) -> Option<&str> {
    word.text.strip_prefix('~').filter(|_| word.raw == "~" || word.raw.starts_with("~/"))
}
