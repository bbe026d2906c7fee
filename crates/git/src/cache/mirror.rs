//! One bare mirror. It never loses an object, because working copies borrow them.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::remote::{PROTOCOLS, Reference, Url, file_name_for, is_hex, without_credentials};
use crate::command::{Git, unless_refused};
use crate::environment::Environment;
use crate::error::could_not;
use crate::{GitError, revisions, scratch};

/// Every fetch is kept as a pack, which appears whole or not at all.
const CONFIG: &str = "[core]\nrepositoryFormatVersion = 0\nbare = true\nlogAllRefUpdates = false\n\
    fsync = committed,pack-metadata\n[fetch]\nunpackLimit = 1\nwriteCommitGraph = false\n\
    [gc]\nauto = 0\n[maintenance]\nauto = false\n\
    [http]\nfollowRedirects = false\nlowSpeedLimit = 1\nlowSpeedTime = 60\n";

/// Written after the first fetch that succeeds. A mirror without it is thrown away.
const USED: &str = "fleet-used";

const BRANCHES_AND_TAGS: &str = "+refs/heads/*:refs/heads/* +refs/tags/*:refs/tags/*";

/// Each pack slows every lookup, so past this many they are joined.
const MAX_PACKS: usize = 50;

/// How git says that a remote has no such ref or commit.
const ABSENCES: [&str; 3] = ["couldn't find remote ref", "not our ref", "unadvertised object"];

/// Whether the remote had what was asked for, or why it could not be asked.
type Outcome = Result<bool, String>;

pub(crate) struct Mirror {
    pub(crate) dir: PathBuf,
    fetching: Environment,
    isolated: Environment,
    fetch_time: Duration,
    filled: AtomicBool,
    /// The fetches that are running or waiting, by their refspecs.
    flights: Mutex<HashMap<String, Arc<OnceLock<Outcome>>>>,
    writing: Mutex<()>,
}

impl Mirror {
    pub(super) fn new(dir: PathBuf, environment: &Environment, fetch_time: Duration) -> Self {
        // Left alone, ssh would ask its questions on the terminal.
        let fetching = (environment.clone().with("GIT_DIR", &dir))
            .with("GIT_ALLOW_PROTOCOL", PROTOCOLS)
            .with("SSH_ASKPASS", "false")
            .with("SSH_ASKPASS_REQUIRE", "force")
            .with("GCM_INTERACTIVE", "never");
        Self {
            fetching,
            isolated: environment.clone().isolated().with("GIT_DIR", &dir),
            fetch_time,
            filled: dir.join(USED).exists().into(),
            flights: Mutex::default(),
            writing: Mutex::default(),
            dir,
        }
    }

    pub(super) fn is_filled(&self) -> bool {
        self.filled.load(Ordering::Acquire)
    }

    pub(super) fn last_used(&self) -> Option<SystemTime> {
        self.dir.join(USED).metadata().and_then(|facts| facts.modified()).ok()
    }

    /// Tells the next process how recently this mirror was wanted.
    pub(super) fn note_use(&self) {
        if self.is_filled() {
            fs::write(self.dir.join(USED), "\n").ok();
        }
    }

    pub(super) fn resolve(&self, url: &Url, reference: Reference) -> Result<String, GitError> {
        let (name, commit) = match reference {
            Reference::Commit(id) => (id, self.resolve_id(url, id)?),
            Reference::Full(name) => (name, self.fetch_one(url, name)?),
            Reference::Short(name) => (name, self.resolve_short(url, name)?),
        };
        commit.ok_or_else(|| GitError::NotInRemote {
            url: without_credentials(url.text),
            name: name.to_owned(),
        })
    }

    fn resolve_id(&self, url: &Url, id: &str) -> Result<Option<String>, GitError> {
        if let Some(commit) = self.whole_commit(id)? {
            return Ok(Some(commit));
        }
        // Not every server gives out a commit by its id, and this fetch is one that others can share.
        self.fetch(url, BRANCHES_AND_TAGS)?;
        self.whole_commit(id)?.map_or_else(|| self.fetch_one(url, id), |commit| Ok(Some(commit)))
    }

    fn resolve_short(&self, url: &Url, name: &str) -> Result<Option<String>, GitError> {
        self.fetch(url, BRANCHES_AND_TAGS)?;
        for kind in ["heads", "tags"] {
            if let Some(commit) = self.commit(&format!("refs/{kind}/{name}"))? {
                return Ok(Some(commit));
            }
        }
        if is_hex(name) { self.whole_commit(name) } else { Ok(None) }
    }

    fn fetch_one(&self, url: &Url, name: &str) -> Result<Option<String>, GitError> {
        // Under its own name, `a/b` could clash with an `a` that the remote has since dropped.
        let local = format!("refs/fleet/{}", file_name_for(name));
        if self.fetch(url, &format!("+{name}:{local}"))? { self.commit(&local) } else { Ok(None) }
    }

    pub(super) fn git<'a>(&self, name: &'static str) -> Git<'a> {
        Git::new(&self.isolated, &self.dir, name)
    }

    fn commit(&self, name: &str) -> Result<Option<String>, GitError> {
        if self.is_filled() {
            revisions::commit_named(self.git("rev-parse"), name)
        } else {
            Ok(None)
        }
    }

    /// A fetch that was cut short may have left a commit without all that it needs.
    pub(super) fn whole_commit(&self, id: &str) -> Result<Option<String>, GitError> {
        let Some(commit) = self.commit(id)? else { return Ok(None) };
        let walk = self.git("rev-list").args(["--objects", "--quiet", &commit, "--not", "--all"]);
        Ok(unless_refused(walk.bytes())?.map(|_| commit))
    }

    /// Fetches, or waits for the thread that is already fetching the same.
    fn fetch(&self, url: &Url, refspecs: &str) -> Result<bool, GitError> {
        let flight = Arc::clone(self.flights.lock().entry(refspecs.to_owned()).or_default());
        let outcome = flight.get_or_init(|| {
            let _alone = self.writing.lock();
            let outcome = match self.run_fetch(url, refspecs) {
                Ok(()) => Ok(true),
                Err(GitError::Failed { message, .. }) => {
                    let is_absent = ABSENCES.iter().any(|words| message.contains(words));
                    if is_absent { Ok(false) } else { Err(message) }
                }
                Err(other) => Err(other.to_string()),
            };
            self.flights.lock().remove(refspecs);
            outcome
        });
        outcome.clone().map_err(|cause| GitError::Fetch {
            url: without_credentials(url.text),
            cause: without_credentials(&cause),
        })
    }

    fn run_fetch(&self, url: &Url, refspecs: &str) -> Result<(), GitError> {
        let failed = could_not("write to the repository cache");
        if !self.is_filled() {
            scratch::lay_out(&self.dir, CONFIG).map_err(&failed)?;
        }
        remove_leftovers(&self.dir).map_err(&failed)?;
        let with_login = url.login.map(|login| login.offer(&self.fetching, url.text));
        Git::new(with_login.as_ref().unwrap_or(&self.fetching), &self.dir, "fetch")
            .args(["--quiet", "--prune", "--no-tags", "--no-recurse-submodules"])
            .args(["--no-write-fetch-head", "--update-shallow", "--end-of-options", url.text])
            .args(refspecs.split(' '))
            .within(self.fetch_time)?;
        self.filled.store(true, Ordering::Release);
        self.note_use();

        let files = fs::read_dir(self.dir.join("objects/pack")).map_err(&failed)?.flatten();
        if files.filter(|file| has_extension(&file.path(), "pack")).count() > MAX_PACKS {
            // The fetch stands if this fails, and the next one tries again.
            let join = self.git("repack").args(["-a", "-d", "-q", "-n", "--keep-unreachable"]);
            join.within(self.fetch_time).ok();
        }
        Ok(())
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

/// Removes the locks and half-written packs of a git that was killed.
fn remove_leftovers(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let (entry, is_packs) = (entry?, dir.ends_with("objects/pack"));
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if entry.file_type()?.is_dir() {
            remove_leftovers(&path)?;
        } else if has_extension(&path, "lock")
            || (name == "packed-refs.new" && dir.join(USED).exists())
            || (is_packs && (name.contains("tmp") || has_extension(&path, "keep")))
        {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
