//! The changes that never come back, because something on this machine would obey them unasked.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    fs::File,
    io::Read,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use fleet_guest::tree::{Content, IGNORE_FILE, Kind, Tree, Version};
use fleet_process::Environment;
use fleet_tools::{limits::MAX_LINKS, resolve_path};
use tokio::runtime::Handle;

use crate::{git::Git, hook_programs};

/// These grant rights or make programs run, at any depth.
const CONTROLS: [&str; 6] = [".git", ".husky", ".claude", ".fleet", ".mcp.json", "fleet.toml"];

/// What is protected in one folder.
pub(crate) struct Protection {
    /// As the agent knows it.
    pub(crate) root: PathBuf,
    /// Relative and [folded](fold).
    paths: HashSet<PathBuf>,
    /// The folders, from the root, whose repositories' hooks and settings are among the paths.
    surveyed: HashSet<PathBuf>,
    /// The user's home folder, if it is in this one. Its hidden files hold credentials and start programs.
    home: Option<PathBuf>,
    /// What is not even copied in.
    pub(crate) withheld: Vec<OsString>,
}

impl Protection {
    /// `potent` and `home` are absolute, and may be anywhere. Blocks.
    pub(crate) fn new(root: &Path, potent: &[PathBuf], state: &Path, home: Option<&Path>) -> Self {
        let inside = |path: &Path| Some(path.strip_prefix(root).ok()?.to_owned());
        let named = CONTROLS.map(|name| root.join(name)).into_iter().chain([state.to_owned()]);
        let home = home.and_then(|home| inside(&resolve_path(home)));
        let listed = home.iter().flat_map(|home| root.join(home).read_dir()).flatten().flatten();
        let hidden = listed.filter(|entry| is_hidden(&entry.file_name())).map(|entry| entry.path());
        let withheld = hidden.chain([resolve_path(state)]).filter_map(|path| inside(&path));
        let mut protection = Self {
            root: root.to_owned(),
            paths: HashSet::new(),
            surveyed: HashSet::new(),
            withheld: withheld.map(OsString::from).collect(),
            home: home.as_deref().map(fold),
        };
        protection.add(named.chain(potent.iter().cloned()), root);
        protection
    }

    /// `top` may be named as a folder of hooks, and cannot be protected whole.
    fn add(&mut self, paths: impl Iterator<Item = PathBuf>, top: &Path) {
        let spellings = paths.flat_map(|it| [resolve_path(&it), it]);
        let parts = spellings.filter(|path| path != top && *path != self.root);
        self.paths.extend(parts.filter_map(|path| Some(fold(path.strip_prefix(&self.root).ok()?))));
    }

    /// Has the settings of the root's repository read again, as the user may have changed them.
    pub(crate) fn outdate(&mut self) {
        self.surveyed.remove(Path::new(""));
    }

    /// Adds what git would run or obey, before a change to `path` is judged. Blocks, on a thread of the runtime's pool.
    ///
    /// Any repository in the copy may have its hooks anywhere. One in an ignored folder is found on the way to `path`.
    pub(crate) fn survey(&mut self, git: &Git, path: &Path, tree: &Tree) {
        let is_outdated = !self.surveyed.contains(Path::new(""));
        let copied = if is_outdated { tree.versions() } else { Vec::new() };
        let copied = copied.iter().filter(|(_, Version(kind, _))| *kind == Kind::Folder);
        for folder in path.ancestors().skip(1).chain(copied.map(|(path, _)| Path::new(path))) {
            let whole = self.root.join(folder);
            if (whole == self.root || whole.join(".git").exists())
                && self.surveyed.insert(folder.to_owned())
                && let Some(survey) = Handle::current().block_on(git.at(&whole).survey())
            {
                let programs = hook_programs::reached_from(survey.programs, &survey.top);
                self.add(programs.into_iter().chain(survey.potent), &survey.top);
            }
        }
    }

    /// Whether `path` may not be given this content, or be deleted.
    pub(crate) fn forbids(&self, path: &Path, content: Option<&Content>) -> bool {
        let folded = fold(path);
        self.covers(&folded)
            || content.is_some_and(|content| match content.kind {
                Kind::Folder => false,
                Kind::Link => {
                    folded.ends_with("head")
                        || self.paths.iter().any(|below| below.starts_with(&folded))
                }
                Kind::File | Kind::Executable => is_head(path, &content.bytes),
            })
    }

    fn covers(&self, folded: &Path) -> bool {
        let in_home =
            self.home.as_ref().and_then(|home| folded.strip_prefix(home).ok()?.iter().next());
        folded.iter().any(|name| CONTROLS.iter().any(|control| name == *control))
            || folded.ancestors().any(|path| self.paths.contains(path))
            || in_home.is_some_and(is_hidden)
    }

    /// Any other link would show what the sandbox could not see, to the next program that follows it.
    pub(crate) fn leads_to_a_copied_file(&self, link: &Path, target: &[u8], tree: &Tree) -> bool {
        let (mut link, mut target) = (link.to_owned(), target.to_vec());
        for _ in 0..MAX_LINKS {
            let Some(reached) =
                self.reached_by(&link, &target).filter(|it| !self.covers(&fold(it)))
            else {
                return false;
            };
            match tree.version(reached.as_os_str()) {
                Some(Version(Kind::Link, _)) => {}
                other => return other.is_some(),
            }
            let Ok(Some(Content { kind: Kind::Link, bytes, .. })) = tree.read(reached.as_os_str())
            else {
                return false;
            };
            (link, target) = (reached, bytes);
        }
        false
    }

    /// Where a link leads, from the root, if its text alone says so.
    fn reached_by(&self, link: &Path, target: &[u8]) -> Option<PathBuf> {
        let target = Path::new(OsStr::from_bytes(target));
        let (mut reached, way) = match target.strip_prefix(&self.root) {
            Ok(way) => (PathBuf::new(), way),
            Err(_) => (link.parent()?.to_owned(), target),
        };
        let mut has_descended = false;
        for part in way.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if !has_descended && reached.pop() => {}
                Component::Normal(name) => {
                    has_descended = true;
                    reached.push(name);
                }
                _ => return None,
            }
        }
        Some(reached)
    }
}

/// These variables, with a `PATH` on which no program of these folders is found.
pub(crate) fn away_from(folders: &[PathBuf], environment: &Environment) -> Environment {
    let is_elsewhere = |entry: &PathBuf| {
        let resolved = resolve_path(entry);
        entry.is_absolute() && !folders.iter().any(|folder| resolved.starts_with(folder))
    };
    let entries = std::env::split_paths(environment.get("PATH").unwrap_or_default());
    let path = std::env::join_paths(entries.filter(is_elsewhere)).unwrap_or_default();
    let path = path.into_string().ok().filter(|path| !path.is_empty());
    environment
        .clone()
        .with([("PATH".to_owned(), path.unwrap_or_else(|| "/usr/bin:/bin".to_owned()))])
}

/// Whether `path` is in a repository that is not called `.git`, or would complete one around a HEAD that is already there.
pub(crate) fn is_in_repository(root: &Path, path: &Path) -> bool {
    path.ancestors().any(|entry| {
        let (Some(folder), Some(name)) = (entry.parent(), entry.file_name()) else { return false };
        let folder = root.join(folder);
        let has = |part: &str| {
            fold(Path::new(name)) == Path::new(part) || folder.join(part).symlink_metadata().is_ok()
        };
        has_head(&folder) && (has("commondir") || has("objects") && has("refs"))
    })
}

fn has_head(folder: &Path) -> bool {
    let (head, mut start) = (folder.join("HEAD"), Vec::new());
    head.symlink_metadata().is_ok_and(|found| {
        found.is_symlink()
            || found.is_file()
                && File::open(&head).and_then(|file| file.take(40).read_to_end(&mut start)).is_ok()
                && names_a_commit(&start)
    })
}

/// The path under which a file can be set aside without making a repository there.
pub(crate) fn defused(path: &Path, bytes: &[u8]) -> PathBuf {
    let mut defused = PathBuf::new();
    for name in path {
        defused.push(name);
        if fold(Path::new(name)) == Path::new(".git") {
            defused.as_mut_os_string().push(".saved");
        }
    }
    if is_head(path, bytes) {
        defused.as_mut_os_string().push(".saved");
    }
    defused
}

pub(crate) fn is_ignore_file(path: &Path) -> bool {
    fold(path).ends_with(IGNORE_FILE)
}

/// With such a file, git takes a folder for a repository, and obeys the `config` beside it.
fn is_head(path: &Path, bytes: &[u8]) -> bool {
    fold(path).ends_with("head") && names_a_commit(bytes)
}

fn names_a_commit(bytes: &[u8]) -> bool {
    bytes.starts_with(b"ref:")
        || bytes.get(..40).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit))
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b".")
}

/// The spelling that a file system which ignores case would go by.
fn fold(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}
