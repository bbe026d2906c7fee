//! Where the workspace is, and which paths are protected.

mod pattern;
mod shape;

use std::path::{Component, Path, PathBuf};

pub(crate) use pattern::PathPattern;
pub(crate) use shape::{Name, Nearness, alternatives};

/// Files and folders of a project that grant rights or make programs run.
const PROJECT_CONTROLS: [&str; 5] = [".git", ".claude", ".fleet", ".mcp.json", "fleet.toml"];

/// Files that shells and other programs obey when they start.
const START_UP_FILES: [&str; 19] = [
    ".bash_aliases",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".claude.json",
    ".cshrc",
    ".envrc",
    ".gitconfig",
    ".kshrc",
    ".profile",
    ".ripgreprc",
    ".tcshrc",
    ".zlogin",
    ".zlogout",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    "config.fish",
];

/// Resolves the symlinks and `..` in an absolute path.
pub(crate) type Resolve<'a> = &'a dyn Fn(&Path) -> PathBuf;

/// The folders that path rules start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Places {
    /// The workspace's root, canonical.
    pub root: PathBuf,
    /// What `~` stands for.
    pub home: Option<PathBuf>,
}

/// The root and the added folders.
#[derive(Debug)]
pub(crate) struct Workspace {
    pub(crate) places: Places,
    pub(crate) directories: Vec<PathBuf>,
}

/// An absolute path that a call names.
#[derive(Debug)]
pub(crate) struct Target {
    /// With `.` and `..` taken out, and symlinks left in.
    pub(crate) written: PathBuf,
    pub(crate) resolved: PathBuf,
}

impl Target {
    pub(crate) fn new(path: &Path, resolve: Resolve<'_>) -> Self {
        // A missing tail may still hold `..`.
        Self { written: normalize(path), resolved: normalize(&resolve(path)) }
    }
}

impl Workspace {
    pub(crate) fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.places.root].into_iter().chain(&self.directories)
    }

    /// The path below the first of the workspace's folders that holds it.
    pub(crate) fn relative<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        self.folders().find_map(|folder| path.strip_prefix(folder).ok())
    }

    pub(crate) fn holds(&self, path: &Path) -> bool {
        self.relative(path).is_some()
    }

    /// The path for a message.
    pub(crate) fn show(&self, path: &Path) -> String {
        let short = self.without_root(path);
        if short.as_os_str().is_empty() { path } else { short }.display().to_string()
    }

    pub(crate) fn is_in_git(&self, path: &Path) -> bool {
        self.has_name(path, ".git")
    }

    /// The protected names on the way to a path, or that are links to it from the root.
    pub(crate) fn protected_names(&self, target: &Target, resolve: Resolve<'_>) -> Vec<&str> {
        let named = |name: &&str| {
            self.has_name(&target.written, name) || self.has_name(&target.resolved, name)
        };
        let linked =
            |name: &&str| target.resolved.starts_with(resolve(&self.places.root.join(name)));
        let controls = PROJECT_CONTROLS.into_iter().filter(|name| named(name) || linked(name));
        controls.chain(START_UP_FILES.into_iter().filter(named)).collect()
    }

    /// Names above the root do not count, as a work tree may live in `.claude/` or `.fleet/`.
    fn has_name(&self, path: &Path, name: &str) -> bool {
        self.without_root(path).iter().any(|part| part.eq_ignore_ascii_case(name))
    }

    fn without_root<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.places.root).unwrap_or(path)
    }
}

/// The protected names that a glob's name may stand for.
pub(crate) fn protected_like(name: &Name) -> impl Iterator<Item = &'static str> {
    let all = PROJECT_CONTROLS.into_iter().chain(START_UP_FILES);
    all.filter(|protected| name.overlaps(&Name::literal(protected)))
}

/// Takes `.` and `..` out of an absolute path, without a look at the disk.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            Component::Prefix(_) | Component::RootDir | Component::Normal(_) => plain.push(part),
        }
    }
    plain
}
