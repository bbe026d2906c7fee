//! The few user settings that a snapshot obeys: those that say how the work tree came to be.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::command::{fields, unless_refused};
use crate::tree::label;
use crate::{GitError, Repository};

/// What the file system can record, as git found when it made the repository.
const ABILITIES: [&str; 4] =
    ["core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode"];

pub(super) struct Settings {
    /// Those of [`ABILITIES`] that are set.
    pub(super) abilities: Vec<(&'static str, bool)>,
    pub(super) checks_out_crlf: bool,
    /// The names of the filters that have a program.
    pub(super) filters: HashSet<String>,
    /// The user's own ignore files, weakest first.
    pub(super) ignore_files: Vec<PathBuf>,
}

impl Settings {
    pub(super) fn read(repository: &Repository, root: &Path) -> Result<Self, GitError> {
        let output = repository.git("config").args(["-z", "--list"]).bytes()?;
        let values: HashMap<_, _> = fields(&output)
            .map(|entry| entry.split_once_str("\n").unwrap_or((entry, b"true")))
            .map(|(name, value)| (label(name), label(value).to_ascii_lowercase()))
            .collect();
        let flag = |name| {
            values.get(name).map(|value| ["true", "yes", "on", "1"].contains(&value.as_str()))
        };
        let filters = values.keys().filter_map(|key| {
            let (name, program) = key.strip_prefix("filter.")?.rsplit_once('.')?;
            ["clean", "process"].contains(&program).then(|| name.to_owned())
        });
        let ignore_files = global_ignore_file(repository, root)?.into_iter();
        let ignore_files = ignore_files.chain([repository.common_dir.join("info/exclude")]);
        Ok(Self {
            abilities: ABILITIES.into_iter().filter_map(|name| Some((name, flag(name)?))).collect(),
            checks_out_crlf: flag("core.autocrlf") == Some(true),
            filters: filters.collect(),
            ignore_files: ignore_files.filter(|file| file.is_file()).collect(),
        })
    }
}

fn global_ignore_file(repository: &Repository, root: &Path) -> Result<Option<PathBuf>, GitError> {
    let git = repository.git("config").args(["-z", "--type=path", "--get", "core.excludesFile"]);
    if let Some(output) = unless_refused(git.bytes())? {
        return Ok(fields(&output).next().map(|path| root.join(OsStr::from_bytes(path))));
    }
    let below = |variable, path| {
        repository.environment.get(variable).map(|folder| Path::new(folder).join(path))
    };
    Ok(below("XDG_CONFIG_HOME", "git/ignore").or_else(|| below("HOME", ".config/git/ignore")))
}
