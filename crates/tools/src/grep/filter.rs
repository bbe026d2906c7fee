//! Which files Grep's `glob` and `type` parameters select.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fleet_protocol::ToolOutput;
use globset::GlobSet;
use ignore::types::{FileTypeDef, TypesBuilder};

use super::input::Input;
use crate::Workspace;
use crate::patterns::{Pattern, check_length, compile};
use crate::tool::failure;
use crate::walk::below;

/// ripgrep's table of file types, which is slow to build.
static FILE_TYPES: LazyLock<Vec<FileTypeDef>> =
    LazyLock::new(|| TypesBuilder::new().add_defaults().definitions());

/// Selects files during a walk. An empty set restricts nothing.
pub(super) struct Filter {
    start: PathBuf,
    included: GlobSet,
    excluded: GlobSet,
    of_type: GlobSet,
}

impl Filter {
    /// The filter that `input` asks for, in a search of the folder `start`.
    pub(super) fn new(
        input: &Input,
        start: &Path,
        workspace: &Workspace,
    ) -> Result<Self, ToolOutput> {
        let list = input.glob.as_deref().unwrap_or_default();
        check_length(list)?;
        let (mut included, mut excluded) = (Vec::new(), Vec::new());
        for item in split_list(list) {
            let (globs, text) =
                item.strip_prefix('!').map_or((&mut included, item), |text| (&mut excluded, text));
            globs.push(Pattern::parse(text, workspace)?.to_glob()?);
        }
        let of_type = match input.file_type.as_deref() {
            None | Some("") => GlobSet::empty(),
            Some(name) => compile(globs_of_type(name)?.iter().map(|glob| format!("**/{glob}")))?,
        };
        Ok(Self {
            start: start.to_owned(),
            included: compile(included)?,
            excluded: compile(excluded)?,
            of_type,
        })
    }

    /// Whether to look inside this folder.
    pub(super) fn enters(&self, folder: &Path) -> bool {
        !self.matches(&self.excluded, folder)
    }

    /// Whether to search this file.
    pub(super) fn selects(&self, file: &Path) -> bool {
        (self.of_type.is_empty() || self.of_type.is_match(file))
            && (self.included.is_empty() || self.matches(&self.included, file))
            && !self.matches(&self.excluded, file)
    }

    /// Models write globs both from the root and from the folder searched, so either counts.
    fn matches(&self, globs: &GlobSet, path: &Path) -> bool {
        !globs.is_empty()
            && (globs.is_match(path)
                || (!self.start.as_os_str().is_empty() && globs.is_match(below(&self.start, path))))
    }
}

fn globs_of_type(name: &str) -> Result<&'static [String], ToolOutput> {
    let known =
        FILE_TYPES.iter().find(|file_type| file_type.name() == name).map(FileTypeDef::globs);
    known.ok_or_else(|| {
        failure(&format!(
            "Unknown file type `{name}`. Use a name such as rust or py, or use `glob`."
        ))
    })
}

/// Splits at commas and spaces, except inside braces and brackets.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let is_separator = move |character: char| {
        match character {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && matches!(character, ',' | ' ')
    };
    list.split(is_separator).filter(|item| !item.is_empty())
}
