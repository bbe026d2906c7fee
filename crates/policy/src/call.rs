//! A tool call, and the path that it names.

use std::path::{Path, PathBuf};

use fleet_protocol::{Behavior, ToolSpec};
use serde_json::Value;

use crate::path::{Resolve, Target};

/// A tool call to be judged.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The tool.
    pub tool: &'a ToolSpec,
    /// Its arguments.
    pub input: &'a Value,
    /// The folder where Bash now stands.
    pub shell_cwd: &'a Path,
    /// Resolves the symlinks and `..` in an absolute path. A missing tail is kept.
    pub resolve: Resolve<'a>,
    /// What the PreToolUse hooks decided.
    pub hook_says: Option<Behavior>,
}

/// The resolved path that a file tool would touch. `None` for other tools, or if the input names no path.
pub fn path_of(call: &Call<'_>, root: &Path) -> Option<PathBuf> {
    call.target(root).map(|target| target.resolved)
}

impl Call<'_> {
    /// An argument, if it is text.
    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.input.get(key)?.as_str()
    }

    pub(crate) fn target(&self, root: &Path) -> Option<Target> {
        let folder = || root.join(self.text("path").unwrap_or_default());
        let path = match self.tool.name.as_str() {
            "Read" | "Write" | "Edit" => root.join(self.text("file_path")?),
            "NotebookEdit" => root.join(self.text("notebook_path")?),
            "Grep" => folder(),
            "Glob" => reach_of_glob(folder(), self.text("pattern").unwrap_or_default()),
            _ => return None,
        };
        Some(Target::new(&path, self.resolve))
    }
}

/// The folder that holds every match: `base`, unless the pattern is absolute or climbs.
fn reach_of_glob(base: PathBuf, pattern: &str) -> PathBuf {
    let climbs = |text: &str| text.split(['/', '{', ',', '}']).filter(|name| *name == "..").count();
    if pattern.starts_with('{') && (pattern.contains("{/") || pattern.contains(",/")) {
        return PathBuf::from("/");
    }
    if !pattern.starts_with('/') && climbs(pattern) == 0 {
        return base;
    }
    let literal = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
    let (folder, rest) = pattern.split_at(pattern[..literal].rfind('/').map_or(0, |at| at + 1));
    base.join(folder).join("../".repeat(climbs(rest)))
}
