//! The models that Fleet knows: prices, limits and the settings that each accepts.

use std::collections::BTreeMap;

use fleet_protocol::{Effort, ModelChoice, Thinking};
use serde::{Deserialize, Serialize};

use crate::price::{Price, Rates};

const BUILT_IN: &str = include_str!("../../../config/models.toml");
const VERSION: u32 = 1;
const MAX_NAME_BYTES: usize = 256;

/// `max_tokens` while the budget has room.
pub const USUAL_MAX_TOKENS: u64 = 32_000;

/// What is assumed of a model that the catalog does not describe.
const ASSUMED_CONTEXT_WINDOW: u64 = 200_000;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    price: Rates,
    long_prompt_above: Option<u64>,
    long_prompt_price: Option<Rates>,
    context_window: Option<u64>,
    max_output: Option<u64>,
    thinking: Option<Vec<Thinking>>,
    efforts: Option<Vec<Effort>>,
}

impl Entry {
    /// Repricing a known model keeps what is known of its limits and settings.
    fn over(self, old: Self) -> Self {
        Self {
            context_window: self.context_window.or(old.context_window),
            max_output: self.max_output.or(old.max_output),
            thinking: self.thinking.or(old.thinking),
            efforts: self.efforts.or(old.efforts),
            ..self
        }
    }
}

/// The table of models.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    version: Option<u32>,
    #[serde(default)]
    aliases: BTreeMap<String, String>,
    #[serde(default)]
    models: BTreeMap<String, Entry>,
}

/// A table of models that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CatalogError(String);

/// A model or effort that cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ChoiceError {
    /// The name is empty, too long or holds spaces or control characters.
    #[error(
        "a model's name has 1 to {MAX_NAME_BYTES} characters and no spaces; try `sonnet` or `opus`"
    )]
    BadName,
    /// The model does not take this effort.
    #[error("{model} does not take effort `{effort}`; choose another effort or leave it out")]
    Effort {
        /// The model.
        model: String,
        /// The effort.
        effort: Effort,
    },
}

/// A model that cannot run under a limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error(
    "model `{0}` has no price, so a budget cannot hold; check its name, or price it in a file named by FLEET_MODELS"
)]
pub struct NoPrice(pub String);

impl Catalog {
    /// The table that ships in the binary.
    pub fn built_in() -> Self {
        Self::parse(BUILT_IN).expect("the built-in table is tested")
    }

    /// This table with the entries of `toml` put over its own.
    pub fn with_overrides(mut self, toml: &str) -> Result<Self, CatalogError> {
        let overrides = Self::parse(toml)?;
        self.aliases.extend(overrides.aliases);
        for (id, entry) in overrides.models {
            let entry = match self.models.remove(&id) {
                Some(old) => entry.over(old),
                None => entry,
            };
            self.models.insert(id, entry);
        }
        Ok(self)
    }

    /// This table with `alias` standing for the model `id`.
    #[must_use]
    pub fn with_alias(mut self, alias: &str, id: String) -> Self {
        self.aliases.insert(alias.to_owned(), id);
        self
    }

    fn parse(text: &str) -> Result<Self, CatalogError> {
        let catalog: Self = toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            CatalogError(format!("line {line}: {}", error.message()))
        })?;
        if catalog.version.is_some_and(|version| version != VERSION) {
            return Err(CatalogError(format!("this Fleet reads only `version = {VERSION}`")));
        }
        for (id, entry) in &catalog.models {
            if entry.long_prompt_above.is_some() != entry.long_prompt_price.is_some() {
                return Err(CatalogError(format!(
                    "{id} needs both long_prompt_above and long_prompt_price, or neither"
                )));
            }
            if entry.max_output == Some(0) || entry.context_window == Some(0) {
                return Err(CatalogError(format!(
                    "{id} needs a max_output and a context_window above 0"
                )));
            }
        }
        Ok(catalog)
    }

    /// Resolves an alias and picks the settings to send. A model that is not listed is sent what was asked for.
    pub fn choose(&self, name: &str, effort: Option<Effort>) -> Result<ModelChoice, ChoiceError> {
        if name.is_empty()
            || name.len() > MAX_NAME_BYTES
            || name.contains(|c: char| c.is_whitespace() || c.is_control())
        {
            return Err(ChoiceError::BadName);
        }
        // Claude Code's way to ask for a model's whole window, which Fleet always uses.
        let name = name.strip_suffix("[1m]").filter(|name| !name.is_empty()).unwrap_or(name);
        let id = self.aliases.get(name).map_or(name, String::as_str);
        let entry = self.entry(id);
        if let (Some(effort), Some(entry)) = (effort, entry)
            && !entry.efforts.iter().flatten().any(|taken| *taken == effort)
        {
            return Err(ChoiceError::Effort { model: id.to_owned(), effort });
        }
        Ok(ModelChoice {
            id: id.to_owned(),
            effort,
            thinking: self.thinking(id, Thinking::Adaptive),
            max_tokens: self.max_output(id).min(USUAL_MAX_TOKENS),
        })
    }

    /// Each alias, with the id that it stands for.
    pub fn aliases(&self) -> &BTreeMap<String, String> {
        &self.aliases
    }

    /// This kind of thinking, if the model takes it.
    pub fn thinking(&self, id: &str, wanted: Thinking) -> Option<Thinking> {
        self.entry(id)?.thinking.as_ref()?.contains(&wanted).then_some(wanted)
    }

    /// A model's price. It is never guessed.
    pub fn price(&self, id: &str) -> Result<Price, NoPrice> {
        let entry = self.entry(id).ok_or_else(|| NoPrice(id.to_owned()))?;
        Ok(Price {
            usual: entry.price,
            long_prompt: entry.long_prompt_above.zip(entry.long_prompt_price),
        })
    }

    /// How many tokens a model can attend to.
    pub fn context_window(&self, id: &str) -> u64 {
        self.entry(id).and_then(|entry| entry.context_window).unwrap_or(ASSUMED_CONTEXT_WINDOW)
    }

    /// The largest `max_tokens` that a model takes.
    pub fn max_output(&self, id: &str) -> u64 {
        self.entry(id).and_then(|entry| entry.max_output).unwrap_or(USUAL_MAX_TOKENS)
    }

    /// A snapshot such as `claude-haiku-4-5-20251001` is the model without the date.
    fn entry(&self, id: &str) -> Option<&Entry> {
        self.models.get(id).or_else(|| {
            let (undated, date) = id.rsplit_once('-')?;
            (date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit()))
                .then(|| self.models.get(undated))?
        })
    }
}
