//! The syntax of permission rules: `Tool` or `Tool(pattern)`.

use std::path::Path;

use fleet_protocol::{AGENT_TOOL, Behavior, WEB_FETCH_TOOL, canonical_tool_name};

use crate::{
    bash::CommandPattern, domain::DomainPattern, findings::excerpt, path::PathPattern,
    wildcard::Wildcard,
};

/// The most rules that one agent may have.
pub const MAX_RULES: usize = 10_000;

/// The longest rule or hook matcher.
pub const MAX_RULE_BYTES: usize = 16 * 1024;

/// An MCP tool's name that is longer than this, or is another's too, is cut to fit and ends in `_` and a hash.
const MAX_TOOL_NAME_BYTES: usize = 64;
const HASH_DIGITS: usize = 8;

/// A rule or a hook matcher that cannot be understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    /// A rule is neither `Tool` nor `Tool(pattern)`.
    #[error("`{0}` is not a permission rule; write Tool or Tool(pattern), with paired brackets")]
    Malformed(String),
    /// A rule's pattern means nothing for its tool.
    #[error("the permission rule `{rule}` cannot be used: {cause}")]
    Pattern {
        /// The rule.
        rule: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A hook's matcher is neither a list of names nor a regular expression.
    #[error("the hook matcher `{matcher}` cannot be used: {cause}")]
    Matcher {
        /// The matcher.
        matcher: String,
        /// What is wrong with it.
        cause: String,
    },
    /// There are too many rules.
    #[error("there are more than {MAX_RULES} permission rules")]
    TooMany,
}

/// Splits a list such as `Read, Bash(git log *) Grep` at the commas and spaces outside brackets, and checks each rule.
pub fn parse_rules(list: &str) -> Result<Vec<String>, RuleError> {
    let mut brackets = Brackets::default();
    let separates = |c: char| brackets.depth_after(c) == 0 && (c == ',' || c.is_whitespace());
    let rules: Vec<_> =
        list.split(separates).filter(|rule| !rule.is_empty()).take(MAX_RULES + 1).collect();
    if rules.len() > MAX_RULES {
        return Err(RuleError::TooMany);
    }
    rules.into_iter().map(|rule| check_rule(rule).map(|()| rule.to_owned())).collect()
}

/// Checks one rule. A rule that cannot be understood is an error, never a no-op.
pub fn check_rule(rule: &str) -> Result<(), RuleError> {
    Rule::parse(rule, Behavior::Deny).map(drop)
}

/// Whether a deny rule covers every call of `tool`, so that the model should not be offered it.
pub fn removes_tool(deny: &[String], tool: &str) -> bool {
    let mut rules = deny.iter().filter_map(|rule| Rule::parse(rule, Behavior::Deny).ok());
    rules.any(|rule| rule.covers_whole(tool))
}

/// The rules that mean in a workspace what a deny or ask rule means in a folder above it. `way` leads down from there.
pub fn rule_from_above(rule: &str, way: &Path) -> Vec<String> {
    match (Rule::parse(rule, Behavior::Deny), split(rule.trim())) {
        (Ok(Rule { scope: Scope::Path(path), .. }), Some((tool, Some(written)))) => {
            let patterns = path.seen_from_below(written.trim(), way);
            patterns.iter().map(|pattern| format!("{tool}({pattern})")).collect()
        }
        _ => vec![rule.to_owned()],
    }
}

/// A rule that has been understood.
#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) text: String,
    pub(crate) behavior: Behavior,
    pub(crate) scope: Scope,
    tool: Wildcard,
}

/// Which of a tool's calls a rule covers.
#[derive(Debug)]
pub(crate) enum Scope {
    Whole,
    Command(CommandPattern),
    Path(PathPattern),
    Domain(DomainPattern),
    /// A subagent's type or a skill's name.
    Name(Vec<Wildcard>),
}

impl Rule {
    pub(crate) fn parse(text: &str, behavior: Behavior) -> Result<Self, RuleError> {
        let text = text.trim();
        let unusable = |cause| RuleError::Pattern { rule: excerpt(text), cause };
        if text.len() > MAX_RULE_BYTES {
            return Err(unusable(format!("it is longer than {MAX_RULE_BYTES} bytes")));
        }
        let (tool, pattern) = split(text).ok_or_else(|| RuleError::Malformed(excerpt(text)))?;
        let tool = match (canonical_tool_name(tool), pattern) {
            ("MultiEdit", Some(_)) => "Edit",
            (tool, _) => tool,
        };
        let scope = match pattern {
            Some(pattern) => Scope::parse(tool, pattern.trim(), behavior).map_err(unusable)?,
            None => Scope::Whole,
        };
        // The API takes no dot in a tool's name, so a server or tool that has one is offered with `_` instead.
        let tool = tool.replace('.', "_");
        let tool = match tool.strip_prefix("mcp__") {
            Some(server) if !server.contains("__") => Wildcard::new(&format!("{tool}__*")),
            _ => Wildcard::new(&tool),
        };
        Ok(Self { text: text.to_owned(), behavior, scope, tool })
    }

    /// Whether the rule is written for `tool`.
    pub(crate) fn names(&self, tool: &str) -> bool {
        self.tool.matches(canonical_tool_name(tool))
            || (self.behavior != Behavior::Allow && self.may_name_renamed(tool))
    }

    /// Whether `tool` may be what an MCP tool that the rule names was renamed to.
    fn may_name_renamed(&self, tool: &str) -> bool {
        let Some(stem) = before_hash(tool) else { return false };
        let names_another = self.tool.exact().and_then(before_hash).is_some_and(|own| own == stem);
        let cut_short = tool.len() == MAX_TOOL_NAME_BYTES && !names_another;
        self.tool.matches(stem) || (cut_short && self.tool.may_match(stem))
    }

    /// Whether it is a bare rule for `tool`.
    pub(crate) fn covers_whole(&self, tool: &str) -> bool {
        matches!(self.scope, Scope::Whole) && self.names(tool)
    }

    /// Whether `name`, which is in lower case, stands in the rule as a whole file name.
    pub(crate) fn spells(&self, name: &str) -> bool {
        let separates = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
        self.text.split(separates).any(|part| part.eq_ignore_ascii_case(name))
    }
}

impl Scope {
    fn parse(tool: &str, pattern: &str, behavior: Behavior) -> Result<Self, String> {
        match (tool, pattern) {
            (_, "") => Err("its brackets are empty".into()),
            ("Read" | "Glob" | "Grep" | "Edit" | "Write" | "NotebookEdit", _) => {
                PathPattern::parse(pattern, behavior != Behavior::Allow).map(Self::Path)
            }
            (_, "*") => Ok(Self::Whole),
            ("Bash", _) => CommandPattern::parse(pattern).map(Self::Command),
            (WEB_FETCH_TOOL, _) => DomainPattern::parse(pattern).map(Self::Domain),
            (AGENT_TOOL | "Skill", _) => {
                let pattern = plain_name(pattern);
                let stem = pattern.strip_suffix(":*").or(pattern.strip_suffix(" *"));
                Ok(Self::Name(stem.into_iter().chain([&*pattern]).map(Wildcard::new).collect()))
            }
            _ => Err(format!("{tool} takes no pattern")),
        }
    }
}

/// A subagent's type or a skill's name, as rules compare it.
pub(crate) fn plain_name(name: &str) -> String {
    name.trim().trim_start_matches('/').to_lowercase()
}

/// What is left of a renamed MCP tool's own name.
fn before_hash(tool: &str) -> Option<&str> {
    let (stem, hash) = tool.rsplit_once('_').filter(|_| tool.starts_with("mcp__"))?;
    (hash.len() == HASH_DIGITS && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(stem)
}

/// The tool, and the pattern if there is one.
fn split(rule: &str) -> Option<(&str, Option<&str>)> {
    let (tool, pattern) = match rule.split_once('(') {
        Some((tool, rest)) => (tool, Some(rest.strip_suffix(')')?)),
        None => (rule, None),
    };
    let named = !matches!(tool, "" | "mcp__")
        && tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-*.".contains(c));
    let mut brackets = Brackets::default();
    let paired = pattern.unwrap_or_default().chars().all(|c| brackets.depth_after(c) >= 0);
    (named && paired && brackets.depth == 0).then_some((tool, pattern))
}

/// Counts the open brackets, leaving out those behind a backslash.
#[derive(Default)]
struct Brackets {
    depth: i64,
    escaped: bool,
}

impl Brackets {
    fn depth_after(&mut self, c: char) -> i64 {
        if !self.escaped {
            self.depth += i64::from(c == '(') - i64::from(c == ')');
        }
        self.escaped = !self.escaped && c == '\\';
        self.depth
    }
}
