//! Which model a session calls, and how it works and thinks.

use std::sync::Arc;

use fleet_budget::Catalog;
use fleet_protocol::{Effort, ModelChoice, Money, Thinking};
use fleet_runtime::Config;
use fleet_settings::Settings;

use crate::{DEFAULT_MODEL, Error, Options, resume::Past};

const MAX_OUTPUT_VARIABLE: &str = "CLAUDE_CODE_MAX_OUTPUT_TOKENS";

/// Room for one more reply, which may be the summary.
const WINDOW_RESERVE_TOKENS: u64 = 33_000;

/// Turns a model's name into what is sent, at the start and on each later switch.
#[derive(Clone, Default)]
pub(crate) struct Models {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) budget: Option<Money>,
    effort: Option<Effort>,
    thinking: Option<Thinking>,
    /// Whether the user's settings turn thinking off wherever a model allows that.
    avoids_thinking: bool,
    pub(crate) max_output_tokens: Option<u64>,
    compact_at: Option<u64>,
}

impl Models {
    pub(crate) fn new(
        options: &Options,
        settings: &Settings,
        config: &Config,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        Ok(Self {
            catalog: config.catalog.clone(),
            budget: options.max_budget_usd.or(settings.agent.max_budget_usd),
            effort: options.effort.or(settings.agent.effort),
            thinking: options.thinking,
            avoids_thinking: variable("MAX_THINKING_TOKENS")
                .map_or(settings.agent.thinks == Some(false), |most| most.trim() == "0"),
            max_output_tokens: max_output_tokens(variable(MAX_OUTPUT_VARIABLE))?,
            compact_at: options.compact_at,
        })
    }

    /// The model that the root agent starts with.
    pub(crate) fn choose_first(
        &self,
        options: &Options,
        settings: &Settings,
        past: &Past,
        config: &Config,
    ) -> Result<ModelChoice, Error> {
        let stored = past.spec.as_ref().map(|spec| &spec.model).filter(|_| options.model.is_none());
        let name = options
            .model
            .clone()
            .or_else(|| Some(stored?.id.clone()))
            .or_else(|| config.variables.text("ANTHROPIC_MODEL"));
        let name = name
            .or_else(|| settings.agent.model.clone())
            .unwrap_or_else(|| DEFAULT_MODEL.to_owned());
        match options.effort.or_else(|| stored?.effort) {
            Some(effort) => self.choose_with(&name, Some(effort)),
            None => self.choose_other(&name),
        }
    }

    /// Any model that the session may use, a subagent's too.
    pub(crate) fn look_up(&self, name: &str, effort: Option<Effort>) -> Result<ModelChoice, Error> {
        let name = if name == "default" { DEFAULT_MODEL } else { name };
        let model = self.catalog.choose(name, effort)?;
        if self.budget.is_some() {
            self.catalog.price(&model.id)?;
        }
        Ok(model.capped(self.max_output_tokens))
    }

    /// A model for the root agent, which must think as it was asked to.
    fn choose_with(&self, name: &str, effort: Option<Effort>) -> Result<ModelChoice, Error> {
        let model = self.look_up(name, effort)?;
        let Some(wanted) = self.thinking else {
            let off = self
                .catalog
                .thinking(&model.id, Thinking::Disabled)
                .filter(|_| self.avoids_thinking);
            return Ok(ModelChoice { thinking: off.or(model.thinking), ..model });
        };
        // A model that the catalog does not list is sent what was asked for, and the API judges it.
        let is_listed = self.catalog.price(&model.id).is_ok();
        if !is_listed || self.catalog.thinking(&model.id, wanted).is_some() {
            return Ok(ModelChoice { thinking: Some(wanted), ..model });
        }
        let (lack, flags) = match wanted {
            Thinking::Disabled if model.thinking.is_none() => return Ok(model),
            Thinking::Disabled => ("cannot turn thinking off", "disabled, --max-thinking-tokens 0"),
            Thinking::Adaptive => ("has no adaptive thinking", "adaptive, --max-thinking-tokens"),
        };
        Err(Error::Option(format!(
            "{} {lack}; choose another model, or leave out the thinking option (--thinking {flags})",
            model.id
        )))
    }

    /// A model other than the first need not take the effort that was asked of the first.
    pub(crate) fn choose_other(&self, name: &str) -> Result<ModelChoice, Error> {
        self.choose_with(name, self.effort).or_else(|_| self.choose_with(name, None))
    }

    pub(crate) fn compact_at(&self, model: &ModelChoice) -> Option<u64> {
        let window = self.catalog.context_window(&model.id);
        self.compact_at.or(Some(window - WINDOW_RESERVE_TOKENS.min(window / 3)))
    }
}

/// Refuses a model that cannot work or think as the options ask.
pub(crate) fn check_model(
    name: &str,
    options: &Options,
    catalog: &Arc<Catalog>,
) -> Result<(), Error> {
    let models =
        Models { catalog: catalog.clone(), thinking: options.thinking, ..Models::default() };
    models.choose_with(name, options.effort).map(drop)
}

fn max_output_tokens(variable: Option<String>) -> Result<Option<u64>, Error> {
    let bad = || Error::Option(format!("{MAX_OUTPUT_VARIABLE} must be a whole number above 0"));
    let text = variable.filter(|text| !text.trim().is_empty());
    text.map(|text| text.trim().parse().ok().filter(|cap| *cap > 0).ok_or_else(bad)).transpose()
}
