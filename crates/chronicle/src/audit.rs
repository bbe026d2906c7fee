//! The audit, as JSON Lines: who started what, and each tool call with its decision and the reason.

use fleet_protocol::Moment;
use jiff::{Timestamp, civil::Date, tz::Offset};
use serde_json::{Map, Value, json};

use crate::{Chronicle, Standing, Step, What};

/// Raised by any change that a reader of the lines would misread.
const VERSION: u32 = 1;

/// When something happened, its name, and an object that says more.
pub struct Entry(pub Moment, pub &'static str, pub Value);

/// The stretch of time to report on. It holds its start and not its end, so windows that meet miss and repeat nothing.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    since: Moment,
    until: Moment,
}

impl Window {
    /// Reads its ends, each of which is a day in UTC or an RFC 3339 time.
    pub fn parse(since: Option<&str>, until: Option<&str>) -> Result<Self, String> {
        let moment = |name: &str, text: &str| {
            let day =
                Date::strptime("%F", text).and_then(|day| Offset::UTC.to_timestamp(day.into()));
            let time = day.or_else(|_| text.parse::<Timestamp>()).map_err(|_| {
                format!(
                    "{name}: write a day such as 2027-01-31, or a time such as 2027-01-31T09:00:00Z"
                )
            });
            time.map(|time| Moment(time.as_millisecond().try_into().unwrap_or(0)))
        };
        let since = since.map_or(Ok(Moment(0)), |text| moment("since", text))?;
        let until = until.map_or(Ok(Moment(u64::MAX)), |text| moment("until", text))?;
        (since <= until)
            .then_some(Self { since, until })
            .ok_or_else(|| "since is after until".to_owned())
    }

    /// Whether something that lasted from `first` to `last`, or still goes on, may have entries in it.
    pub fn meets(&self, first: Moment, last: Option<Moment>) -> bool {
        first < self.until && last.is_none_or(|last| last >= self.since)
    }

    /// The entries that lie in it, oldest first, a line each. Every line starts with the fields of `owner`.
    pub fn lines(&self, owner: &Value, mut entries: Vec<Entry>) -> String {
        // What cannot be read has no time, and may belong in any window.
        entries.retain(|Entry(at, event, _)| self.meets(*at, Some(*at)) || *event == UNREADABLE);
        entries.sort_by_key(|Entry(at, ..)| *at);
        let line = |Entry(at, event, fields)| {
            let time = Timestamp::from_millisecond(at.0.cast_signed()).unwrap_or_default();
            let head = json!({"version": VERSION, "time": format!("{time:.3}"), "event": event});
            let objects = [head, owner.clone(), fields].map(serde_json::from_value::<Map<_, _>>);
            plain(&Value::from_iter(objects.into_iter().flatten().flatten())) + "\n"
        };
        entries.into_iter().map(line).collect()
    }
}

/// JSON leaves some characters as they are that end a line for other readers, or steer a terminal.
fn plain(value: &Value) -> String {
    let mut line = String::new();
    for c in value.to_string().chars() {
        match c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            true => line += &format!("\\u{:04x}", u32::from(c)),
            false => line.push(c),
        }
    }
    line
}

const UNREADABLE: &str = "journal_unreadable";

/// The audit's word for it.
pub fn decision(is_allowed: bool) -> &'static str {
    if is_allowed { "allowed" } else { "denied" }
}

/// What one agent's journal adds to the audit. Nothing that a tool or the model gave back is in it.
pub fn entries(Chronicle { agent, steps, .. }: Chronicle) -> Vec<Entry> {
    let (id, started) = (&agent.id, Moment(agent.started_ms));
    let first = match agent.status {
        Standing::Queued => return Vec::new(),
        Standing::Unreadable => {
            Entry(started, UNREADABLE, json!({"agent": id, "reason": agent.reason}))
        }
        _ => Entry(
            started,
            "agent_started",
            json!({"agent": id, "parent": agent.parent, "name": agent.name, "kind": agent.kind, "model": agent.model}),
        ),
    };
    let entry = |Step { times, what }| {
        let (event, fields) = match what {
            What::Prompt { text } => ("prompted", json!({"agent": id, "prompt": text})),
            What::End { status, text } => {
                ("agent_ended", json!({"agent": id, "status": status, "reason": text}))
            }
            What::Tool(tool) => (
                "tool_call",
                json!({
                    "agent": id, "call": tool.call, "tool": tool.tool, "input": tool.input,
                    "rewritten_input": tool.rewritten_input, "decision": tool.decision, "decided_by": tool.decided_by,
                    "reason": tool.reason, "result": tool.result,
                }),
            ),
            What::Model(_) | What::Note { .. } => return None,
        };
        Some(Entry(Moment(times.ended_ms.unwrap_or(times.at_ms)), event, fields))
    };
    std::iter::once(first).chain(steps.into_iter().filter_map(entry)).collect()
}

#[test]
fn a_line_holds_nothing_that_breaks_or_reorders_it_and_means_the_same() {
    let value = json!({"prompt": "a\u{85}\u{9b}\u{2028}\u{202e}\nb"});
    let line = plain(&value);
    assert!(line.is_ascii() && serde_json::from_str(&line).ok() == Some(value), "{line}");
}
