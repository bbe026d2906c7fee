//! The working folder and exported variables, which pass from one command to the next through memory.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fleet_process::{Environment, MARKER_PREFIX};
use fleet_protocol::Memory;
use serde::Deserialize;
use serde_json::json;

use crate::exports;
use crate::limits::MAX_VARIABLES_BYTES;

const FOLDER_KEY: &str = "shell.folder";
const VARIABLES_KEY: &str = "shell.variables";

/// Each shell sets these for itself, or would be set up by them.
const SHELL_VARIABLES: [&str; 14] = [
    "_",
    "BASH",
    "BASHOPTS",
    "BASH_ENV",
    "IFS",
    "OLDPWD",
    "OPTIND",
    "PIPESTATUS",
    "PS1",
    "PS2",
    "PS4",
    "PWD",
    "SHELLOPTS",
    "SHLVL",
];

/// The folder in which this agent's next command starts, unless that is the workspace's root.
pub fn working_folder(memory: &Memory) -> Option<PathBuf> {
    memory.get(FOLDER_KEY)?.as_str().map(PathBuf::from)
}

/// How an agent's shell differs from a new one.
#[derive(Clone)]
pub(crate) struct State {
    /// `None` in the workspace's root.
    pub(crate) folder: Option<PathBuf>,
    /// `None` for a variable that was unset.
    variables: BTreeMap<String, Option<String>>,
}

impl State {
    pub(crate) fn recall(memory: &Memory) -> Self {
        let variables =
            memory.get(VARIABLES_KEY).and_then(|value| Deserialize::deserialize(value).ok());
        Self { folder: working_folder(memory), variables: variables.unwrap_or_default() }
    }

    /// The entries of memory that would turn `earlier` into this.
    pub(crate) fn changes_since(&self, earlier: &Self) -> Memory {
        let mut changes = Memory::new();
        if self.folder != earlier.folder {
            changes.insert(FOLDER_KEY.into(), json!(self.folder.as_deref().and_then(Path::to_str)));
        }
        if self.variables != earlier.variables {
            changes.insert(VARIABLES_KEY.into(), json!(self.variables));
        }
        changes
    }

    /// The variables that the next command starts with.
    pub(crate) fn environment(&self, base: &Environment) -> Environment {
        let exported =
            self.variables.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
        base.clone().without(|name| self.variables.contains_key(name)).with(exported)
    }

    /// Takes over what a shell reported. Returns notes on anything that could not be kept.
    pub(crate) fn update(
        &mut self,
        report: &Report,
        root: &Path,
        base: &Environment,
    ) -> Vec<String> {
        let mut notes = Vec::new();
        match report.folder.to_str().map(Path::new) {
            Ok(folder) if folder.is_absolute() => {
                self.folder = (folder != root).then(|| folder.to_owned());
            }
            _ => notes.push("The new working folder was not kept: it has no path in UTF-8.".into()),
        }
        match differences(report, base) {
            Ok(variables) => self.variables = variables,
            Err(cause) => notes.push(format!("This command's variables were not kept: {cause}.")),
        }
        notes
    }
}

fn differences(
    report: &Report,
    base: &Environment,
) -> Result<BTreeMap<String, Option<String>>, String> {
    let now = report.variables.as_ref().ok_or("`export -p` could not list them")?;
    let mut changed = BTreeMap::new();
    for name in base.iter().filter_map(|(name, _)| persistent_name(name.as_bytes())) {
        if !now.contains_key(name) {
            changed.insert(name.to_owned(), None);
        }
    }
    for (name, value) in now {
        if base.get(name).map(OsStrExt::as_bytes) != Some(value.as_slice()) {
            let value = value.to_str().map_err(|_| format!("{name:.100} is not UTF-8"))?;
            changed.insert(name.clone(), Some(value.to_owned()));
        }
    }
    let sizes =
        changed.iter().map(|(name, value)| name.len() + value.as_ref().map_or(0, String::len));
    if sizes.sum::<usize>() > MAX_VARIABLES_BYTES {
        return Err(format!("they are over {MAX_VARIABLES_BYTES} bytes"));
    }
    Ok(changed)
}

/// Names that a shell cannot assign to are left out too, which covers exported functions.
fn persistent_name(name: &[u8]) -> Option<&str> {
    name.to_str().ok().filter(|name| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !SHELL_VARIABLES.contains(name)
            && !name.starts_with(MARKER_PREFIX)
            && !name.starts_with("__fleet_")
    })
}

/// A shell's last words. Each of these ends in a zero byte: its start-up warnings, `$PWD`, what `pwd -P`
/// prints, and what `export -p` does.
pub(crate) struct Report<'a> {
    folder: &'a [u8],
    /// `None` if the list is not whole.
    variables: Option<BTreeMap<String, Vec<u8>>>,
}

impl<'a> Report<'a> {
    /// `None` if the shell never got to report, as after `exec` or a kill.
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (_warnings, rest) = bytes.split_once_str(b"\0")?;
        let (named, rest) = rest.split_once_str(b"\0")?;
        let (real, rest) = rest.split_once_str(b"\0")?;
        // A folder that was removed has no real path.
        let folder = real.strip_suffix(b"\n").filter(|path| !path.is_empty()).unwrap_or(named);
        let listed = rest.split_once_str(b"\0").and_then(|(list, _)| exports::parse(list));
        let persistent =
            |(name, value): (Vec<u8>, _)| Some((persistent_name(&name)?.to_owned(), value));
        let variables = listed.map(|pairs| pairs.into_iter().filter_map(persistent).collect());
        Some(Self { folder, variables })
    }
}
