//! Decides whether a tool call may run. No I/O, no clock.

use fleet_protocol::{PermissionMode, Permissions, ToolSpec, canonical_tool_name};

/// The most rules that one agent may have.
pub const MAX_RULES: usize = 10_000;

/// A list of rules that cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    /// A rule is neither `Tool` nor `Tool(pattern)`.
    #[error("`{0}` is not a permission rule; write Tool or Tool(pattern)")]
    Malformed(String),
    /// There are too many.
    #[error("there are more than {MAX_RULES} permission rules")]
    TooMany,
}

/// Splits a list such as `Read, Bash(git log *) Grep` at the commas and spaces outside brackets.
pub fn parse_rules(list: &str) -> Result<Vec<String>, RuleError> {
    let mut depth = 0_i64;
    let separates = |c: char| {
        depth += i64::from(c == '(') - i64::from(c == ')');
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    let rules: Vec<_> =
        list.split(separates).filter(|rule| !rule.is_empty()).take(MAX_RULES + 1).collect();
    if rules.len() > MAX_RULES {
        return Err(RuleError::TooMany);
    }
    match rules.iter().find(|rule| !is_well_formed(rule)) {
        Some(rule) => Err(RuleError::Malformed((*rule).to_owned())),
        None => Ok(rules.into_iter().map(str::to_owned).collect()),
    }
}

fn is_well_formed(rule: &str) -> bool {
    let (tool, pattern) = rule.split_once('(').unwrap_or((rule, ")"));
    let named =
        !tool.is_empty() && tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-*.".contains(c));
    named && pattern.ends_with(')') && rule.matches('(').count() == rule.matches(')').count()
}

/// Whether a call of `tool` may run, and if not, what to tell the model.
///
/// Read-only tools need no approval, as they are confined to the workspace. A rule with a pattern approves nothing
/// for a tool that does not define what patterns mean.
pub fn judge(permissions: &Permissions, tool: &ToolSpec) -> Result<(), String> {
    let approved = permissions.allow.iter().any(|rule| canonical_tool_name(rule) == tool.name);
    match permissions.mode {
        _ if tool.read_only => Ok(()),
        PermissionMode::BypassPermissions => Ok(()),
        PermissionMode::Plan => {
            Err(format!("{} can change things, and plan mode allows only reading.", tool.name))
        }
        PermissionMode::Default | PermissionMode::AcceptEdits | PermissionMode::DontAsk
            if approved =>
        {
            Ok(())
        }
        PermissionMode::Default | PermissionMode::AcceptEdits | PermissionMode::DontAsk => {
            Err(format!("Permission to use {} has not been granted.", tool.name))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn tool(read_only: bool) -> ToolSpec {
        ToolSpec {
            name: "Deploy".into(),
            description: String::new(),
            input_schema: Default::default(),
            read_only,
        }
    }

    #[test]
    fn splits_outside_brackets_only() {
        assert_eq!(
            parse_rules(" Read,Bash(git log, *)  Grep,").unwrap(),
            ["Read", "Bash(git log, *)", "Grep"]
        );
    }

    #[test]
    fn names_a_malformed_rule() {
        for rule in ["Bash(npm *", "(x)", "Read)", "Bash(a)b"] {
            assert_eq!(parse_rules(rule), Err(RuleError::Malformed(rule.into())));
        }
        assert_eq!(parse_rules(&"a,".repeat(MAX_RULES + 1)), Err(RuleError::TooMany));
    }

    #[test]
    fn side_effects_need_a_rule_or_bypass() {
        use PermissionMode::*;
        for (mode, rule, runs) in [
            (Default, "Deploy", true),
            (Default, "Other", false),
            (Default, "Deploy(*)", false),
            (AcceptEdits, "Other", false),
            (DontAsk, "Deploy", true),
            (DontAsk, "Other", false),
            (Plan, "Deploy", false),
            (BypassPermissions, "Other", true),
        ] {
            let permissions = Permissions { mode, allow: vec![rule.into()] };
            assert_eq!(judge(&permissions, &tool(false)).is_ok(), runs, "{mode} {rule}");
            assert_eq!(judge(&permissions, &tool(true)), Ok(()));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_joined_list_splits_into_its_rules(rules in prop::collection::vec(r"[A-Z][a-z]{1,5}(\([a-z ,*]{0,9}\))?", 0..6)) {
            prop_assert_eq!(parse_rules(&rules.join(", ")), Ok(rules));
        }
    }
}
