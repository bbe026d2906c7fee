//! What one settings file says, and how the files add up.

use std::{collections::HashSet, hash::Hash};

use fleet_policy::{MAX_RULES, RuleError, check_rule};
use fleet_protocol::{Hook, Money, PermissionMode, SandboxOptions};

use crate::{
    Settings, SettingsError,
    document::{Field, false_space},
    error::Notes,
};

/// The most hooks of all files together.
const MAX_HOOKS: usize = 256;

/// Whose file it is.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Owner {
    /// The user's or the operator's.
    Operator,
    /// The project's, shared or local.
    #[default]
    Project,
}

/// One `settings.json` or `fleet.toml`.
#[derive(Default)]
pub(crate) struct Layer {
    pub(crate) owner: Owner,
    pub(crate) settings: Settings,
    pub(crate) disables_hooks: Option<bool>,
    /// Whether the file asks for a sandbox, if it says.
    pub(crate) sandboxed: Option<bool>,
    /// Servers of `.mcp.json` that must not start.
    pub(crate) disabled_servers: Vec<String>,
    /// Servers that must not start, wherever they are named.
    pub(crate) denied_servers: Vec<String>,
}

impl Layer {
    /// The deny and ask rules of a `permissions` table, which may have each of `keys` once and no other.
    pub(crate) fn of_guards(permissions: &Field<'_>, keys: &[&str]) -> Result<Self, SettingsError> {
        permissions.entries()?;
        permissions.only(keys)?;
        let (ask, deny) = (rules(permissions, "ask")?, rules(permissions, "deny")?);
        Ok(Self { settings: Settings { ask, deny, ..Settings::default() }, ..Self::default() })
    }
}

/// The rules of one list in a `permissions` table.
pub(crate) fn rules(permissions: &Field<'_>, key: &str) -> Result<Vec<String>, SettingsError> {
    let items = permissions.list(key)?;
    if let Some(extra) = items.get(MAX_RULES) {
        return Err(extra.mistake(RuleError::TooMany));
    }
    let rule = |item: &Field<'_>| {
        let rule = item.filled()?;
        if rule.contains(char::REPLACEMENT_CHARACTER) {
            return Err(item.mistake("it is not UTF-8, so it would match nothing; save it as such"));
        }
        // A guard with one would match nothing.
        if let Some(problem) = false_space(&rule).filter(|_| key != "allow") {
            return Err(item.mistake(problem));
        }
        check_rule(&rule).map_err(|cause| item.mistake(cause))?;
        Ok(rule)
    };
    items.iter().map(rule).collect()
}

/// The mode that a file asks for, if its owner may ask for it.
pub(crate) fn mode(
    field: &Field<'_>,
    owner: Owner,
    notes: &mut Notes,
) -> Result<Option<PermissionMode>, SettingsError> {
    if field.text()? == "auto" {
        notes.add(field.mistake("Fleet has no `auto` mode, so it uses `default`"));
        return Ok(Some(PermissionMode::Default));
    }
    let mode = field.choice()?;
    if mode == PermissionMode::BypassPermissions && owner == Owner::Project {
        notes.skipped(field.mistake("a project cannot choose bypassPermissions"));
        return Ok(None);
    }
    Ok(Some(mode))
}

/// Adds up layers, given in rising precedence.
pub(crate) fn merge(layers: &[Layer], notes: &mut Notes) -> Result<Settings, SettingsError> {
    let asks_for_sandbox = |owner| {
        // The operator may overrule a project, but a project cannot overrule the operator.
        last(layers, |layer| {
            layer.sandboxed.filter(|_| [owner, Owner::Operator].contains(&layer.owner))
        })
    };
    let sandboxes = layers.iter().map(|layer| layer.settings.sandbox.clone());
    let mut all = Settings {
        allow: each_once(layers, |settings| &settings.allow),
        ask: each_once(layers, |settings| &settings.ask),
        deny: each_once(layers, |settings| &settings.deny),
        directories: each_once(layers, |settings| &settings.directories),
        mode: last(layers, |layer| layer.settings.mode),
        forbids_bypass: layers.iter().any(|layer| layer.settings.forbids_bypass),
        hooks: hooks(layers)?,
        is_sandboxed: [Owner::Operator, Owner::Project].map(asks_for_sandbox).contains(&Some(true)),
        sandbox: sandboxes.fold(SandboxOptions::default(), |base, next| next.over(base)),
        env: layers.iter().flat_map(|layer| layer.settings.env.clone()).collect(),
        ..Settings::default()
    };
    all.agent.model = last(layers, |layer| layer.settings.agent.model.clone());
    all.agent.effort = last(layers, |layer| layer.settings.agent.effort);
    all.agent.thinks = last(layers, |layer| layer.settings.agent.thinks);
    all.agent.max_turns = last(layers, |layer| layer.settings.agent.max_turns);
    all.agent.max_budget_usd = budget(layers, notes);
    all.agent.subagent_timeout_secs =
        last(layers, |layer| layer.settings.agent.subagent_timeout_secs);
    all.web.private_hosts = each_once(layers, |settings| &settings.web.private_hosts);
    // A smaller allowance would let searches pass the limit, so the operator's stands.
    let allowance = |layer: &Layer| layer.settings.web.search_allowance_usd;
    all.web.search_allowance_usd =
        last_of(layers, Owner::Operator, allowance).or(last(layers, allowance));
    if all.forbids_bypass && all.mode == Some(PermissionMode::BypassPermissions) {
        notes.skipped(in_all("the mode bypassPermissions, which another setting forbids"));
        all.mode = None;
    }
    if all.allow.len() + all.ask.len() + all.deny.len() > MAX_RULES {
        return Err(in_all(RuleError::TooMany));
    }
    Ok(all)
}

fn budget(layers: &[Layer], notes: &mut Notes) -> Option<Money> {
    let limit = |owner| last_of(layers, owner, |layer| layer.settings.agent.max_budget_usd);
    match (limit(Owner::Operator), limit(Owner::Project)) {
        (Some(ceiling), Some(asked)) if asked > ceiling => {
            let problem = format!("a project cannot raise the limit of {ceiling} to {asked}");
            let key = "agent.max_budget_usd".to_owned();
            notes.skipped(SettingsError { key, ..SettingsError::new("fleet.toml", None, problem) });
            Some(ceiling)
        }
        (ceiling, asked) => asked.or(ceiling),
    }
}

fn hooks(layers: &[Layer]) -> Result<Vec<Hook>, SettingsError> {
    let disables = |owner| last_of(layers, owner, |layer| layer.disables_hooks) == Some(true);
    let mut hooks = Vec::new();
    for layer in layers.iter().filter(|layer| !disables(Owner::Operator) && !disables(layer.owner))
    {
        for hook in &layer.settings.hooks {
            let is_projects = layer.owner == Owner::Project;
            let is_same =
                |earlier: &&mut Hook| Hook { is_projects: false, ..(**earlier).clone() } == *hook;
            match hooks.iter_mut().find(is_same) {
                Some(earlier) => earlier.is_projects &= is_projects,
                None => hooks.push(Hook { is_projects, ..hook.clone() }),
            }
            if hooks.len() > MAX_HOOKS {
                return Err(in_all(format!("there are more than {MAX_HOOKS} hooks")));
            }
        }
    }
    Ok(hooks)
}

fn each_once<T: Clone + Eq + Hash>(layers: &[Layer], list: fn(&Settings) -> &Vec<T>) -> Vec<T> {
    let mut seen = HashSet::new();
    let items = layers.iter().flat_map(|layer| list(&layer.settings));
    items.filter(|item| seen.insert(*item)).cloned().collect()
}

fn last<T>(layers: &[Layer], value: impl Fn(&Layer) -> Option<T>) -> Option<T> {
    layers.iter().rev().find_map(value)
}

fn last_of<T>(layers: &[Layer], owner: Owner, value: impl Fn(&Layer) -> Option<T>) -> Option<T> {
    last(layers, |layer| value(layer).filter(|_| layer.owner == owner))
}

fn in_all(problem: impl std::fmt::Display) -> SettingsError {
    SettingsError::new("settings", None, problem)
}
