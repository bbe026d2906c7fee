//! A lead's teammates, and where each stands.

use std::collections::BTreeMap;

use fleet_protocol::{AgentId, LEAD, Letter, Post, Subagent};

use super::Line;

const MAX_TEAMMATES: usize = 32;
const MAX_NAME_BYTES: usize = 32;

/// Names that a reader could take for someone with authority, or for the whole team.
const RESERVED: [&str; 9] =
    [LEAD, "team-lead", "user", "human", "operator", "system", "assistant", "all", "everyone"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Presence {
    Here,
    /// It was dismissed, and has yet to end.
    Leaving,
    /// It ended in this run. Word of that may be repeated, so it cannot start again before the next.
    Left,
    /// It ended with an earlier run, and a message recalls it.
    Resting,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) subagent: Subagent,
    pub(crate) presence: Presence,
    pub(crate) line: Line<Letter, Post>,
    /// How many letters it had read when it last had nothing to do.
    pub(crate) idle_after: Option<u64>,
}

impl Member {
    /// Only a letter wakes an idle teammate, so one that has read them all will send nothing more.
    pub(crate) fn is_idle(&self) -> bool {
        self.idle_after == Some(self.line.written())
    }

    pub(crate) fn is_reachable(&self) -> bool {
        matches!(self.presence, Presence::Here | Presence::Resting)
    }

    /// Whether the lead must wait to hear from it.
    pub(crate) fn is_busy(&self) -> bool {
        self.presence == Presence::Leaving || self.presence == Presence::Here && !self.is_idle()
    }
}

/// The teammates by name. One that fails leaves it.
#[derive(Debug, Default)]
pub(crate) struct Roster(pub(crate) BTreeMap<String, Member>);

impl Roster {
    pub(crate) fn name_of(&self, agent: &AgentId) -> Option<&str> {
        let mut members = self.0.iter();
        members.find(|(_, member)| member.subagent.agent == *agent).map(|(name, _)| name.as_str())
    }

    pub(crate) fn with(&self, presence: Presence) -> impl Iterator<Item = &Member> {
        self.0.values().filter(move |member| member.presence == presence)
    }

    /// The names that a message can go to.
    pub(crate) fn reachable(&self) -> impl Iterator<Item = &str> {
        let members = self.0.iter().filter(|(_, member)| member.is_reachable());
        std::iter::once(LEAD).chain(members.map(|(name, _)| name.as_str()))
    }

    pub(crate) fn check_reachable(&self, name: &str) -> Result<(), String> {
        if self.reachable().any(|member| member == name) {
            return Ok(());
        }
        let names = self.reachable().collect::<Vec<_>>().join(", ");
        Err(format!("Nobody on the team is named {name:?}. Its members are: {names}."))
    }

    /// Says why a new teammate cannot have this name. It may take the place of one that has ended.
    pub(crate) fn check_vacant(&self, name: &str) -> Result<(), String> {
        let is_plain = name.len() <= MAX_NAME_BYTES
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_'));
        Err(match self.0.get(name).map(|member| member.presence) {
            _ if !is_plain => format!(
                "Bad input: `name` has 1 to {MAX_NAME_BYTES} lower-case letters, digits, `-` and `_`, and starts with a letter."
            ),
            _ if RESERVED.contains(&name) => format!("The name `{name}` is reserved."),
            Some(Presence::Here | Presence::Leaving) => {
                format!(
                    "There is a teammate named `{name}`. Send it a message, or choose another name."
                )
            }
            None if self.0.len() >= MAX_TEAMMATES => {
                format!(
                    "The team has {MAX_TEAMMATES} teammates, which is the most. Give the work to one of them."
                )
            }
            Some(Presence::Left | Presence::Resting) | None => return Ok(()),
        })
    }

    pub(crate) fn enrol(&mut self, name: &str, subagent: &Subagent) {
        let (subagent, line) = (subagent.clone(), Line::default());
        let member = Member { subagent, presence: Presence::Here, line, idle_after: None };
        self.0.insert(name.to_owned(), member);
    }

    pub(crate) fn move_all(&mut self, from: Presence, to: Presence) {
        for member in self.0.values_mut().filter(|member| member.presence == from) {
            member.presence = to;
        }
    }
}
