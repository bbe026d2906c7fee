//! The gitignore-like patterns of path rules.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use globset::{Glob, GlobBuilder, GlobSet};

use super::{Name, Nearness, Resolve, Target, Workspace, normalize, shape::nearness};

const GLOB_CHARS: [char; 6] = ['*', '?', '[', '{', '}', '\\'];

/// A pattern, which covers the paths that it matches and everything below them.
#[derive(Debug)]
pub(crate) struct PathPattern {
    anchor: Anchor,
    /// The leading names that hold no wildcard.
    stem: PathBuf,
    /// What must follow the stem. Empty if anything may.
    globs: Vec<Glob>,
    matcher: OnceLock<Option<GlobSet>>,
    /// A deny or ask rule errs towards matching: it ignores letter case, as many disks do.
    guards: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Anchor {
    AnyDepth,
    Root,
    Home,
    Disk,
}

impl PathPattern {
    pub(crate) fn parse(pattern: &str, guards: bool) -> Result<Self, String> {
        let (anchor, rest) = anchor_of(pattern)?;
        let mut names: Vec<_> = rest.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        while names.pop_if(|name| *name == "**").is_some() {}
        let literal = |name: &&&str| anchor != Anchor::AnyDepth && !name.contains(GLOB_CHARS);
        let (stem, tail) = names.split_at(names.iter().take_while(literal).count());
        if tail.contains(&"..") {
            return Err("`..` cannot follow a wildcard".into());
        }
        let depth = if anchor == Anchor::AnyDepth { "**/" } else { "" };
        let glob = |below| {
            GlobBuilder::new(&format!("{depth}{}{below}", tail.join("/")))
                .literal_separator(true)
                .empty_alternates(true)
                .case_insensitive(guards)
                .build()
                .map_err(|error| error.kind().to_string())
        };
        let globs = if tail.is_empty() { Vec::new() } else { vec![glob("")?, glob("/**")?] };
        Ok(Self { anchor, stem: stem.iter().collect(), globs, matcher: OnceLock::new(), guards })
    }

    /// The pattern for just this absolute path.
    pub(crate) fn spelling(path: &Path, workspace: &Workspace) -> String {
        let (mut pattern, rest) = match path.strip_prefix(&workspace.places.root) {
            Ok(relative) => (String::from("./"), relative),
            Err(_) => (String::from("/"), path),
        };
        for c in rest.to_string_lossy().chars() {
            if GLOB_CHARS.contains(&c) || "()".contains(c) {
                pattern.push('\\');
            }
            pattern.push(c);
        }
        pattern
    }

    pub(crate) fn needs_home(&self) -> bool {
        self.anchor == Anchor::Home
    }

    /// Whether it covers this absolute path.
    pub(crate) fn covers(&self, path: &Path, workspace: &Workspace) -> bool {
        let rest = match self.base(workspace) {
            Some(base) => self.below(&base, path),
            None => workspace.relative(path).or(self.guards.then_some(path)),
        };
        rest.is_some_and(|rest| self.matches(rest))
    }

    /// Whether it covers the path as written or as resolved, even if the pattern itself names a symlink.
    pub(crate) fn covers_either(
        &self,
        target: &Target,
        workspace: &Workspace,
        resolve: Resolve<'_>,
    ) -> bool {
        let through_link = |base: PathBuf| {
            self.below(&resolve(&base), &target.resolved).is_some_and(|rest| self.matches(rest))
        };
        self.covers(&target.written, workspace)
            || self.covers(&target.resolved, workspace)
            || self.base(workspace).is_some_and(through_link)
    }

    /// Whether it might cover something in `folder`.
    pub(crate) fn may_cover_below(&self, folder: &Path, workspace: &Workspace) -> bool {
        self.base(workspace).is_none_or(|base| {
            self.below(folder, &base).is_some() || self.below(&base, folder).is_some()
        })
    }

    /// How near it comes to the paths that the names of a glob, if any, stand for below `stem`.
    pub(crate) fn nearness(
        &self,
        stem: &Target,
        rest: &[Name],
        workspace: &Workspace,
        resolve: Resolve<'_>,
    ) -> Nearness {
        let near = |base: &Path, stem: &Path| {
            nearness(&Name::all_of(base), self.glob(), &[&Name::all_of(stem), rest].concat())
        };
        let each = [&stem.written, &stem.resolved].map(|stem| match self.base(workspace) {
            Some(base) => near(&base, stem).max(near(&resolve(&base), stem)),
            None => near(Path::new(""), workspace.relative(stem).unwrap_or(stem)),
        });
        each[0].max(each[1])
    }

    /// The patterns that cover the same from a workspace that is `way` further down. This one was `written` so.
    pub(crate) fn seen_from_below(&self, written: &str, way: &Path) -> Vec<String> {
        let up = "../".repeat(way.iter().count());
        match self.anchor {
            Anchor::Root => {
                vec![format!("{up}{}", written.trim_start_matches("./").trim_start_matches('/'))]
            }
            // Names above the workspace count only in a pattern that starts there.
            Anchor::AnyDepth
                if nearness(&[], self.glob(), &Name::all_of(way)) > Nearness::AnyFolder =>
            {
                vec![written.to_owned(), format!("{up}**/{written}")]
            }
            Anchor::AnyDepth | Anchor::Home | Anchor::Disk => vec![written.to_owned()],
        }
    }

    fn glob(&self) -> &str {
        self.globs.first().map_or("", Glob::glob)
    }

    /// The folder or file that holds every match, unless the pattern matches at any depth.
    fn base(&self, workspace: &Workspace) -> Option<PathBuf> {
        let start = match self.anchor {
            Anchor::AnyDepth => return None,
            Anchor::Root => &workspace.places.root,
            Anchor::Home => workspace.places.home.as_deref()?,
            Anchor::Disk => Path::new("/"),
        };
        Some(normalize(&start.join(&self.stem)))
    }

    fn below<'a>(&self, base: &Path, path: &'a Path) -> Option<&'a Path> {
        let mut rest = path.iter();
        let follows = |name| {
            rest.next().is_some_and(|n| n == name || (self.guards && n.eq_ignore_ascii_case(name)))
        };
        base.iter().all(follows).then_some(rest.as_path())
    }

    fn matches(&self, rest: &Path) -> bool {
        if self.globs.is_empty() || rest.as_os_str().is_empty() {
            return self.globs.is_empty();
        }
        let matcher = self.matcher.get_or_init(|| GlobSet::new(&self.globs).ok());
        matcher.as_ref().map_or(self.guards, |matcher| matcher.is_match(rest))
    }
}

fn anchor_of(pattern: &str) -> Result<(Anchor, &str), String> {
    let one_name = !pattern.trim_end_matches('/').contains('/');
    match pattern.split_once('/').unwrap_or((pattern, "")) {
        ("", rest) if rest.starts_with('/') => Ok((Anchor::Disk, rest)),
        ("~", rest) => Ok((Anchor::Home, rest)),
        ("" | "." | "..", _) => Ok((Anchor::Root, pattern)),
        (first, _) if first.starts_with('!') => Err("a path cannot be negated with `!`".into()),
        (first, _) if first.starts_with(['~', '$']) && !one_name => {
            Err(format!("`{first}` is not expanded; start with ~/, // or ./"))
        }
        _ if pattern.ends_with(":*") => Err("`:*` is for Bash rules; write folder/**".into()),
        (first, _) if one_name || first == "**" => Ok((Anchor::AnyDepth, pattern)),
        _ => Ok((Anchor::Root, pattern)),
    }
}
