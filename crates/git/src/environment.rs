//! Which variables git gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// The variables that point git at a repository, or at a part of one.
const LOCATIONS: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_DIR GIT_INDEX_FILE \
    GIT_NAMESPACE GIT_OBJECT_DIRECTORY GIT_QUARANTINE_PATH GIT_SHALLOW_FILE GIT_WORK_TREE";

/// The variables that git runs with.
#[derive(Clone)]
pub(crate) struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// Takes the caller's variables, less those of the model and the fleet, and whatever would change git's answers.
    ///
    /// Forge tokens stay, since the user's credential helper may need them.
    pub(crate) fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self(variables.into_iter().collect())
            .without(|name| {
                name.starts_with(b"ANTHROPIC_")
                    || name == b"FLEET_TOKEN"
                    || name.starts_with(b"GIT_TRACE")
            })
            .with("LC_ALL", "C")
            .with("GIT_NO_REPLACE_OBJECTS", "1")
            .with("GIT_GRAFT_FILE", "")
            .with("GIT_NO_LAZY_FETCH", "1")
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0")
    }

    /// Drops everything that leads git to the user's repository or settings.
    pub(crate) fn isolated(self) -> Self {
        self.without(|name| {
            name.starts_with(b"GIT_") && name != b"GIT_ALTERNATE_OBJECT_DIRECTORIES"
        })
        .with("GIT_CONFIG_NOSYSTEM", "1")
        .with("GIT_CONFIG_GLOBAL", "/dev/null")
        .with("GIT_ATTR_NOSYSTEM", "1")
        .with("GIT_FLUSH", "0")
    }

    /// Keeps the user's settings, but not the repository that Fleet was started in.
    pub(crate) fn outside_any_repository(self) -> Self {
        self.without(|name| LOCATIONS.split(' ').any(|location| location.as_bytes() == name))
    }

    pub(crate) fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.insert(name.into(), value.as_ref().into());
        self
    }

    pub(crate) fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    fn without(mut self, unwanted: impl Fn(&[u8]) -> bool) -> Self {
        self.0.retain(|name, _| !unwanted(name.as_bytes()));
        self
    }
}
