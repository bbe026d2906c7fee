//! A place in a run's messages, as the id of an event.
//!
//! It says how far each open journal has been read. A subagent's journal is read to its end before its parent's record
//! of that end, so the ones that have ended need no mention.

use std::{collections::BTreeMap, fmt, str::FromStr};

use crate::Error;

/// A place in a run's messages.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cursor {
    /// How many results are behind it.
    pub results: usize,
    /// By what follows the root's id in the agent's.
    pub(super) records: BTreeMap<String, u64>,
    /// The agent whose last record has messages that are still ahead, and how many.
    pub(super) ahead: Option<(String, usize)>,
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.results)?;
        self.records.iter().try_for_each(|(agent, records)| write!(out, ".{agent}-{records}"))?;
        self.ahead.iter().try_for_each(|(agent, messages)| write!(out, ".{agent}~{messages}"))
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let mut parts = text.split('.');
            let mut cursor = Self { results: parts.next()?.parse().ok()?, ..Self::default() };
            for part in parts {
                let (agent, count) = part.split_once(['-', '~'])?;
                if part.contains('~') {
                    cursor.ahead = Some((agent.to_owned(), count.parse().ok()?));
                } else {
                    cursor.records.insert(agent.to_owned(), count.parse().ok()?);
                }
            }
            Some(cursor)
        };
        parse().ok_or_else(|| Error::Option("this is not the id of an event".to_owned()))
    }
}
