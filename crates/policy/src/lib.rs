//! Decides whether a tool call may run, and reads what hooks say. No I/O, no clock.
//!
//! `docs/permissions.md` is the manual.

mod bash;
mod call;
mod domain;
mod files;
mod findings;
mod hook;
mod path;
mod policy;
mod rule;
mod wildcard;

pub use bash::is_read_only_command;
pub use call::{Call, path_of};
pub use hook::{HookVerdict, check_matcher, matching};
pub use path::Places;
pub use policy::{Decision, Policy};
pub use rule::{
    MAX_RULE_BYTES, MAX_RULES, RuleError, check_rule, parse_rules, removes_tool, rule_from_above,
};
pub use wildcard::Wildcard;
