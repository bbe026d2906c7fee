//! Glob patterns, as Glob and Grep's file filter both understand them.

use std::path::{Path, PathBuf};

use fleet_protocol::ToolOutput;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::limits::MAX_GLOB_BYTES;
use crate::tool::failure;
use crate::{FileError, Workspace};

/// A glob pattern, with the workspace's root taken off.
pub(crate) struct Pattern<'a> {
    text: &'a str,
    /// Where an absolute pattern starts, wherever the search does. Empty for the root.
    origin: Option<PathBuf>,
    /// A pattern with a slash matches whole paths; one without matches names at any depth.
    anchored: bool,
}

impl<'a> Pattern<'a> {
    /// Refuses a pattern that is too long, or absolute and outside the workspace.
    pub(crate) fn parse(text: &'a str, workspace: &Workspace) -> Result<Self, ToolOutput> {
        check_length(text)?;
        let (origin, rest) = workspace.split_pattern(Path::new(text))?;
        Ok(Self {
            text: rest.to_str().unwrap_or_default().trim_start_matches("./").trim_end_matches('/'),
            origin: Path::new(text).has_root().then_some(origin),
            anchored: text.trim_end_matches('/').contains('/'),
        })
    }

    /// Takes off the leading folders that hold no wildcard, and gives where a search of `base` can start.
    pub(crate) fn take_folder(&mut self, base: &Path) -> PathBuf {
        let literal = self.text.find(['*', '?', '[', '{', '\\']).unwrap_or(self.text.len());
        let (folder, rest) =
            self.text.split_at(self.text[..literal].rfind('/').map_or(0, |slash| slash + 1));
        self.text = rest;
        self.origin.take().as_deref().unwrap_or(base).join(folder)
    }

    /// At most how many folders down a match can be, if there is a limit.
    pub(crate) fn max_depth(&self) -> Option<usize> {
        (self.anchored && !self.text.contains("**")).then(|| self.text.matches('/').count())
    }

    /// The pattern for [`compile`]. One that reaches upwards is refused rather than left to match nothing.
    pub(crate) fn to_glob(&self) -> Result<String, FileError> {
        let leading_choices = self.text.strip_prefix('{').and_then(|rest| rest.split('}').next());
        let has_absolute_choice =
            leading_choices.is_some_and(|all| all.split(',').any(|one| one.starts_with('/')));
        if has_absolute_choice || self.text.split(['/', '{', ',', '}']).any(|name| name == "..") {
            return Err(FileError::Outside);
        }
        if let Some(origin) = &self.origin {
            let origin = PathBuf::from(globset::escape(&origin.to_string_lossy()));
            return Ok(origin.join(self.text).to_string_lossy().into_owned());
        }
        let as_written = self.anchored || self.text.is_empty();
        Ok(if as_written { self.text.to_owned() } else { format!("**/{}", self.text) })
    }
}

/// Refuses a pattern, or a list of them, that is too long.
pub(crate) fn check_length(text: &str) -> Result<(), ToolOutput> {
    if text.len() > MAX_GLOB_BYTES {
        return Err(failure(&format!("A glob pattern can have at most {MAX_GLOB_BYTES} bytes.")));
    }
    Ok(())
}

/// A matcher for paths that match any of `globs`.
pub(crate) fn compile(globs: impl IntoIterator<Item = String>) -> Result<GlobSet, ToolOutput> {
    let invalid =
        |error: globset::Error| failure(&format!("Invalid glob pattern: {}", error.kind()));
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        set.add(
            GlobBuilder::new(&glob)
                .literal_separator(true)
                .empty_alternates(true)
                .build()
                .map_err(invalid)?,
        );
    }
    set.build().map_err(invalid)
}
