//! The variables that children get.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::process::Stdio;
use std::sync::Arc;

use tokio::process::Command;

/// Fleet's own credentials. The base URL counts, as it may hold a password.
const CREDENTIALS: [&str; 11] = [
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_CUSTOM_HEADERS",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "FLEET_METRICS_TOKEN",
    "FLEET_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_APP_PRIVATE_KEY",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
];

/// What marks any other `ANTHROPIC_` variable as a credential.
const CREDENTIAL_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "HEADERS", "BASE_URL"];

/// How the names of `OTEL_` variables that may hold a credential end. An endpoint may hold a password.
const OTEL_CREDENTIALS: [&str; 5] = ["HEADERS", "ENDPOINT", "KEY", "PASSWORD", "TOKEN"];

/// The variables that children get. It is cheap to clone, and `Debug` shows names only.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment(Arc<BTreeMap<OsString, OsString>>);

impl Environment {
    /// These variables, less Fleet's credentials.
    pub fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self(Arc::new(variables.into_iter().collect())).without(is_credential)
    }

    /// Leaves out the variables whose names `drop` picks.
    #[must_use]
    pub fn without(mut self, drop: impl Fn(&str) -> bool) -> Self {
        Arc::make_mut(&mut self.0).retain(|name, _| !drop(&name.to_string_lossy()));
        self
    }

    /// Adds the operator's own variables. They are kept as given, credentials too.
    #[must_use]
    pub fn with(mut self, extra: impl IntoIterator<Item = (String, String)>) -> Self {
        let extra = extra.into_iter().map(|(name, value)| (name.into(), value.into()));
        Arc::make_mut(&mut self.0).extend(extra);
        self
    }

    /// One variable's value.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Every variable, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// A command that has these variables and no others, and none of Fleet's standard streams.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.iter());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.0.keys()).finish()
    }
}

/// Whether this variable holds one of Fleet's own credentials.
pub fn is_credential(name: &str) -> bool {
    CREDENTIALS.contains(&name)
        || matches!(name.strip_suffix("_WEBHOOK_SECRET"), Some("GITHUB" | "GITLAB" | "GITEA"))
        || name.starts_with("ANTHROPIC_") && CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
        || name.starts_with("OTEL_") && OTEL_CREDENTIALS.iter().any(|end| name.ends_with(end))
}
