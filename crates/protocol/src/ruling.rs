//! Why a tool call was let run, or not.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Who had the last word on a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    /// The rules, the mode or the sandbox.
    #[default]
    Rules,
    /// A hook.
    Hook,
    /// Whoever was asked: a person, or the host program's callback.
    Approver,
}

crate::named_by_serde!(Authority);

/// The guards' decision on one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    /// Whether it could run.
    pub is_allowed: bool,
    /// Who decided.
    pub by: Authority,
    /// Why, for people.
    pub reason: String,
    /// The input that a hook or the approver put in place of the model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
}
