//! What the rules say about one call, before the mode and the hooks have their say.

use fleet_protocol::{Behavior, add_new};

use crate::rule::{Rule, check_rule};

/// The most characters of a command, path or rule that a message quotes.
const MAX_EXCERPT_CHARS: usize = 200;

/// The most rules that are suggested for one call, or named as allowing it.
const MAX_SUGGESTIONS: usize = 8;

/// The first reason of each strength against running a call.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// A deny rule covers it.
    pub(crate) denied: Option<String>,
    /// It needs approval whatever else is said.
    pub(crate) contested: Option<String>,
    /// It writes to a protected path, which only bypass may.
    pub(crate) protected: Option<String>,
    /// Nothing approved it. A hook or bypass still can.
    pub(crate) unapproved: Option<String>,
    /// Whether it may do more than read.
    pub(crate) changes: bool,
    /// Allow rules that would approve it.
    pub(crate) suggested_rules: Vec<String>,
    /// The first few allow rules that cover it, or a part of it.
    pub(crate) allowing: Vec<String>,
}

impl Findings {
    /// Notes that a deny or ask rule covers `what`.
    pub(crate) fn covered(&mut self, rule: &Rule, what: &str) {
        let (text, what) = (excerpt(&rule.text), excerpt(what));
        if rule.behavior == Behavior::Deny {
            self.denied.get_or_insert(format!("The rule {text} denies `{what}`."));
        } else {
            self.contest(format!("The rule {text} requires approval for `{what}`."));
        }
    }

    pub(crate) fn allowed_by<'a>(&mut self, rules: impl IntoIterator<Item = &'a Rule>) {
        for rule in rules.into_iter().take(MAX_SUGGESTIONS - self.allowing.len()) {
            add_new(&mut self.allowing, &[excerpt(&rule.text)]);
        }
    }

    pub(crate) fn contest(&mut self, reason: String) {
        self.contested.get_or_insert(reason);
    }

    pub(crate) fn lacks_approval(&mut self, reason: String) {
        self.unapproved.get_or_insert(reason);
    }

    pub(crate) fn suggest(&mut self, rule: String) {
        if self.suggested_rules.len() < MAX_SUGGESTIONS && check_rule(&rule).is_ok() {
            add_new(&mut self.suggested_rules, &[rule]);
        }
    }
}

/// The start of `text`, on one line.
pub(crate) fn excerpt(text: &str) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut start: String = chars.by_ref().take(MAX_EXCERPT_CHARS).collect();
    start.extend(chars.next().map(|_| '…'));
    start
}
