//! What a fleet needs from its surroundings, and the variables that give it.

use std::{
    collections::BTreeMap, ffi::OsString, fmt, ops::RangeInclusive, path::PathBuf, sync::Arc,
    time::Duration,
};

use fleet_api::{Client, ClientError};
use fleet_budget::Catalog;
use fleet_bus::BusError;
use fleet_coordinator::Unavailable;
use fleet_model::{Endpoint, EndpointError, endpoint_from_variables};
use fleet_process::Environment;

const DEFAULT_MAX_RETRIES: u32 = 8;

/// A fleet cannot start. Nothing has been spent.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A variable, or the file that it names, is wrong.
    #[error("{0}: {1}")]
    Variable(&'static str, String),
    /// The API's address or key is missing or cannot be used.
    #[error(transparent)]
    Endpoint(#[from] EndpointError),
    /// The state folder cannot be used.
    #[error(transparent)]
    Bus(#[from] BusError),
    /// The ledger cannot be used.
    #[error(transparent)]
    Coordinator(#[from] Unavailable),
    /// The fleet at `FLEET_URL` cannot be joined.
    #[error(transparent)]
    Fleet(#[from] ClientError),
    /// The supervisor did not start.
    #[error("cannot start the worker: {0}")]
    Worker(String),
}

/// Environment variables. Fleet reads the process's own in one place, so that a host or a test can give others.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<OsString, OsString>);

impl fmt::Debug for Variables {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.0.keys()).finish()
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Variables {
    /// This process's.
    pub fn of_process() -> Self {
        std::env::vars_os().collect()
    }

    /// Each of them, credentials too.
    pub fn pairs(&self) -> impl Iterator<Item = (OsString, OsString)> + use<> {
        self.0.clone().into_iter()
    }

    /// The fleet that `FLEET_URL` names, if it names one.
    pub fn fleet(&self) -> Result<Option<Client>, SetupError> {
        let Some(url) = self.text("FLEET_URL") else { return Ok(None) };
        let no_token = || {
            SetupError::Variable(
                "FLEET_TOKEN",
                "set it to a token of the fleet at FLEET_URL".to_owned(),
            )
        };
        let client = Client::new(&url, &self.text("FLEET_TOKEN").ok_or_else(no_token)?)?;
        Ok(Some(client.under(fleet_telemetry::caller(&|name| self.text(name)))))
    }

    /// A blank variable counts as unset: CI systems pass a missing secret that way.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.0.get(&OsString::from(name))?.to_string_lossy().trim().to_owned())
            .filter(|value| !value.is_empty())
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(&OsString::from(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    fn number(
        &self,
        name: &'static str,
        range: RangeInclusive<u32>,
    ) -> Result<Option<u32>, SetupError> {
        let bad = || {
            SetupError::Variable(
                name,
                format!("it must be a whole number from {} to {}", range.start(), range.end()),
            )
        };
        self.text(name)
            .map(|text| text.parse().ok().filter(|number| range.contains(number)).ok_or_else(bad))
            .transpose()
    }

    /// The user's home folder.
    pub fn home(&self) -> Option<PathBuf> {
        self.path("HOME").filter(|home| home.is_absolute())
    }

    fn xdg_folder(&self, name: &str, in_home: &str) -> Option<PathBuf> {
        let base = self
            .path(name)
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(self.home()?.join(in_home)));
        Some(base?.join("fleet"))
    }

    /// Where journals are kept.
    pub fn state_dir(&self) -> Result<PathBuf, SetupError> {
        let folder = self
            .path("FLEET_STATE_DIR")
            .or_else(|| self.xdg_folder("XDG_STATE_HOME", ".local/state"));
        folder.ok_or_else(|| {
            SetupError::Variable(
                "FLEET_STATE_DIR",
                "set it to a folder, as HOME is not set".to_owned(),
            )
        })
    }

    /// The operator's `fleet.toml`. Only one that was named has to exist.
    pub fn fleet_toml(&self) -> Result<Option<PathBuf>, SetupError> {
        match self.path("FLEET_CONFIG") {
            Some(file) if !file.is_file() => Err(SetupError::Variable(
                "FLEET_CONFIG",
                format!("{} is not a file", file.display()),
            )),
            named => Ok(named.or_else(|| {
                Some(self.xdg_folder("XDG_CONFIG_HOME", ".config")?.join("fleet.toml"))
            })),
        }
    }

    /// The built-in models, with the file named by `FLEET_MODELS` put over them.
    pub fn catalog(&self) -> Result<Catalog, SetupError> {
        // Other providers have prices of their own, which only the user knows.
        let is_first_party = endpoint_from_variables(&|name| self.text(name))
            .map_or(true, |endpoint| endpoint.is_first_party());
        let base = if is_first_party { Catalog::built_in() } else { Catalog::default() };
        let base = ["fable", "opus", "sonnet", "haiku"].into_iter().fold(base, |base, alias| {
            match self.text(&format!("ANTHROPIC_DEFAULT_{}_MODEL", alias.to_uppercase())) {
                Some(id) => base.with_alias(alias, id),
                None => base,
            }
        });
        let Some(path) = self.path("FLEET_MODELS") else { return Ok(base) };
        let failed = |cause: &dyn fmt::Display| {
            SetupError::Variable("FLEET_MODELS", format!("{}: {cause}", path.display()))
        };
        base.with_overrides(&fleet_settings::read_text_file(&path).map_err(|cause| failed(&cause))?)
            .map_err(|cause| failed(&cause))
    }
}

/// What a fleet needs from its surroundings.
#[derive(Clone, Debug)]
pub struct Config {
    /// The Messages API.
    pub endpoint: Endpoint,
    /// Where journals are kept.
    pub state_dir: PathBuf,
    /// Models and prices.
    pub catalog: Arc<Catalog>,
    /// How often a failed call is tried again.
    pub max_retries: u32,
    /// Where the home folder and the tools' environment come from.
    pub variables: Variables,
}

impl Config {
    /// Reads this process's environment.
    pub fn from_env() -> Result<Self, SetupError> {
        Self::from_variables(Variables::of_process())
    }

    /// Reads these variables, and nothing of the real environment.
    pub fn from_variables(variables: Variables) -> Result<Self, SetupError> {
        let mut endpoint = endpoint_from_variables(&|name| variables.text(name))?;
        if let Some(seconds) = variables.number("FLEET_IDLE_TIMEOUT_SECS", 1..=3_600)? {
            endpoint.idle_timeout = Duration::from_secs(seconds.into());
        }

        Ok(Self {
            state_dir: variables.state_dir()?,
            catalog: variables.catalog()?.into(),
            max_retries: variables
                .number("FLEET_MAX_RETRIES", 0..=100)?
                .unwrap_or(DEFAULT_MAX_RETRIES),
            endpoint,
            variables,
        })
    }

    /// What child processes get: the variables, less Fleet's credentials.
    pub fn environment(&self) -> Environment {
        // `git status` runs without approval, and must not take settings from files that only look like a repository.
        let settings = self
            .variables
            .text("GIT_CONFIG_COUNT")
            .and_then(|count| count.parse::<u16>().ok())
            .map_or(0, u32::from);
        Environment::new(self.variables.0.clone())
            .without(|name| {
                self.endpoint.is_credential_variable(name) || name.starts_with("FLEET_NATS")
            })
            .with([
                ("GIT_CONFIG_COUNT".to_owned(), (settings + 1).to_string()),
                (format!("GIT_CONFIG_KEY_{settings}"), "safe.bareRepository".to_owned()),
                (format!("GIT_CONFIG_VALUE_{settings}"), "explicit".to_owned()),
            ])
    }
}
