//! What a fleet needs from its surroundings, and the variables that give it.

use std::{env, ops::RangeInclusive, path::PathBuf, sync::Arc, time::Duration};

use fleet_budget::Catalog;
use fleet_bus::BusError;
use fleet_coordinator::Unavailable;
use fleet_model::{Endpoint, EndpointError};

const DEFAULT_MAX_RETRIES: u32 = 8;

/// A fleet cannot start. Nothing has been spent.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// There is no key.
    #[error("ANTHROPIC_API_KEY is not set; export your Anthropic API key in it")]
    NoKey,
    /// A variable, or the file that it names, is wrong.
    #[error("{0}: {1}")]
    Variable(&'static str, String),
    /// The API's address or key cannot be used.
    #[error(transparent)]
    Endpoint(#[from] EndpointError),
    /// The state folder cannot be used.
    #[error(transparent)]
    Bus(#[from] BusError),
    /// The ledger cannot be used.
    #[error(transparent)]
    Coordinator(#[from] Unavailable),
    /// The supervisor did not start.
    #[error("cannot start the worker: {0}")]
    Worker(String),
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
}

impl Config {
    /// The defaults, with nothing taken from the environment.
    pub fn new(endpoint: Endpoint, state_dir: impl Into<PathBuf>) -> Self {
        Self {
            endpoint,
            state_dir: state_dir.into(),
            catalog: Catalog::built_in().into(),
            max_retries: DEFAULT_MAX_RETRIES,
        }
    }

    /// Reads the `ANTHROPIC_*` and `FLEET_*` variables.
    pub fn from_env() -> Result<Self, SetupError> {
        let mut endpoint =
            Endpoint::anthropic(variable("ANTHROPIC_API_KEY")?.ok_or(SetupError::NoKey)?);
        if let Some(base_url) = variable("ANTHROPIC_BASE_URL")? {
            endpoint.base_url = base_url;
        }
        if let Some(seconds) = number("FLEET_IDLE_TIMEOUT_SECS", 1..=3_600)? {
            endpoint.idle_timeout = Duration::from_secs(seconds.into());
        }
        let max_retries = number("FLEET_MAX_RETRIES", 0..=100)?.unwrap_or(DEFAULT_MAX_RETRIES);
        Ok(Self {
            endpoint,
            state_dir: state_dir()?,
            catalog: catalog_from_env()?.into(),
            max_retries,
        })
    }
}

/// The built-in models, with the file named by `FLEET_MODELS` put over them.
pub fn catalog_from_env() -> Result<Catalog, SetupError> {
    let Some(path) = variable("FLEET_MODELS")? else { return Ok(Catalog::built_in()) };
    let failed = |cause: &dyn std::fmt::Display| {
        SetupError::Variable("FLEET_MODELS", format!("{path}: {cause}"))
    };
    let text = fleet_settings::read_text_file(path.as_ref()).map_err(|cause| failed(&cause))?;
    Catalog::built_in().with_overrides(&text).map_err(|cause| failed(&cause))
}

fn state_dir() -> Result<PathBuf, SetupError> {
    if let Some(folder) = variable("FLEET_STATE_DIR")? {
        return Ok(folder.into());
    }
    let named =
        variable("XDG_STATE_HOME")?.map(PathBuf::from).filter(|folder| folder.is_absolute());
    let states = named.or_else(|| env::home_dir().map(|home| home.join(".local/state")));
    let homeless = || {
        SetupError::Variable(
            "FLEET_STATE_DIR",
            "set it to a folder, as there is no home folder".to_owned(),
        )
    };
    Ok(states.ok_or_else(homeless)?.join("fleet"))
}

/// A blank variable counts as unset: CI systems pass a missing secret that way.
fn variable(name: &'static str) -> Result<Option<String>, SetupError> {
    match env::var(name) {
        Ok(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(env::VarError::NotPresent) => Ok(None),
        Err(env::VarError::NotUnicode(_)) => {
            Err(SetupError::Variable(name, "it must be UTF-8".to_owned()))
        }
    }
}

fn number(name: &'static str, range: RangeInclusive<u32>) -> Result<Option<u32>, SetupError> {
    let bad = || {
        SetupError::Variable(
            name,
            format!("it must be a whole number from {} to {}", range.start(), range.end()),
        )
    };
    variable(name)?
        .map(|text| text.parse().ok().filter(|number| range.contains(number)).ok_or_else(bad))
        .transpose()
}
