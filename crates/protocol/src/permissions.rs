//! An agent's rights, as data. `fleet-policy` applies them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::named_by_serde;

/// What happens to a tool call that no rule covers. Stricter modes come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PermissionMode {
    /// Anything but reading needs approval, whatever the allow rules say.
    Plan,
    /// Whatever would need approval is denied.
    DontAsk,
    /// Anything but reading the workspace needs approval.
    #[default]
    #[serde(alias = "manual")]
    Default,
    /// As `Default`, but edits in the workspace need none.
    AcceptEdits,
    /// Nothing needs approval. Deny rules, ask rules and hooks still hold.
    BypassPermissions,
}

named_by_serde!(PermissionMode);

/// An agent's rights. Subagents inherit them, and may have a lower ceiling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Permissions {
    /// The mode asked for.
    pub mode: PermissionMode,
    /// The loosest mode that can take effect.
    pub ceiling: Option<PermissionMode>,
    /// Rules that approve calls in advance.
    pub allow: Vec<String>,
    /// Rules for calls that always need approval.
    pub ask: Vec<String>,
    /// Rules for calls that never run.
    pub deny: Vec<String>,
    /// Canonical folders that count as part of the workspace.
    pub directories: Vec<PathBuf>,
}

/// What a rule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the three lists of `Permissions`")]
pub enum Behavior {
    Allow,
    Ask,
    Deny,
}

/// A change to the rights of a session. Nothing takes a deny rule away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionUpdate {
    /// Switch to this mode.
    SetMode(PermissionMode),
    /// Add these rules.
    AddRules(Behavior, Vec<String>),
    /// Take these allow rules away.
    RemoveAllowRules(Vec<String>),
    /// Widen the workspace by these canonical folders.
    AddDirectories(Vec<PathBuf>),
}

impl Permissions {
    /// The mode in effect.
    pub fn effective_mode(&self) -> PermissionMode {
        self.ceiling.map_or(self.mode, |ceiling| self.mode.min(ceiling))
    }

    /// Applies a change. A repeat changes nothing.
    pub fn update(&mut self, update: &PermissionUpdate) {
        match update {
            PermissionUpdate::SetMode(mode) => self.mode = *mode,
            PermissionUpdate::AddRules(Behavior::Allow, rules) => add_new(&mut self.allow, rules),
            PermissionUpdate::AddRules(Behavior::Ask, rules) => add_new(&mut self.ask, rules),
            PermissionUpdate::AddRules(Behavior::Deny, rules) => add_new(&mut self.deny, rules),
            PermissionUpdate::RemoveAllowRules(rules) => {
                self.allow.retain(|rule| !rules.contains(rule))
            }
            PermissionUpdate::AddDirectories(folders) => add_new(&mut self.directories, folders),
        }
    }
}

/// Appends the items that the list does not have.
pub fn add_new<T: Clone + PartialEq>(list: &mut Vec<T>, items: &[T]) {
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}
