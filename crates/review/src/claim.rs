//! What reviewers and verifiers say through their tools. Near misses are taken as they were meant.

use fleet_protocol::ToolOutput;
use fleet_tools::parse_input;
use serde::Deserialize;
use serde_json::Value;

use crate::Severity;

const MAX_TITLE_BYTES: usize = 1_000;
const MAX_TEXT_BYTES: usize = 20_000;

/// The input of one call of an answering tool.
pub(crate) struct Answer {
    /// Which of the agent's replies held it.
    pub(crate) reply: usize,
    pub(crate) input: Value,
}

/// A finding as the reviewer gave it.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Claim {
    pub(crate) path: String,
    pub(crate) line: u32,
    pub(crate) quote: String,
    pub(crate) severity: Severity,
    pub(crate) title: String,
    pub(crate) body: String,
    pub(crate) suggestion: Option<String>,
}

impl Claim {
    pub(crate) fn parse(input: Value) -> Result<Self, ToolOutput> {
        let claim: Self = parse_input(mended(input))?;
        for (name, text, most) in [
            ("path", &claim.path, MAX_TEXT_BYTES),
            ("quote", &claim.quote, MAX_TEXT_BYTES),
            ("title", &claim.title, MAX_TITLE_BYTES),
            ("body", &claim.body, MAX_TEXT_BYTES),
        ] {
            if text.trim().is_empty() || text.len() > most {
                return Err(ToolOutput::failed(format!(
                    "`{name}` must hold some text, and at most {most} bytes."
                )));
            }
        }
        Ok(claim)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) confirmed: bool,
    pub(crate) reason: String,
    pub(crate) severity: Option<Severity>,
}

impl Verdict {
    pub(crate) fn parse(input: Value) -> Result<Self, ToolOutput> {
        parse_input(mended(input))
    }

    /// The last one that is well formed.
    pub(crate) fn among(answers: &[Answer]) -> Option<Self> {
        answers.iter().rev().find_map(|answer| Self::parse(answer.input.clone()).ok())
    }
}

/// Reads `"Critical"`, `"2"`, `"2-4"`, `2.0` and `"true"` as the schema would have had them.
fn mended(mut input: Value) -> Value {
    for (name, value) in input.as_object_mut().into_iter().flatten() {
        let text =
            || value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase());
        let meant = match name.as_str() {
            "severity" if value.is_string() => Some(text().into()),
            "line" => text()
                .split(['-', '.'])
                .next()
                .and_then(|first| first.trim().parse::<u32>().ok())
                .map(Value::from),
            "confirmed" => text().parse::<bool>().ok().map(Value::from),
            _ => None,
        };
        if let Some(meant) = meant {
            *value = meant;
        }
    }
    input
}

/// Whether some finding was malformed, and never reported again properly.
pub(crate) fn any_is_lost(answers: &[Answer]) -> bool {
    let (sound, malformed): (Vec<_>, Vec<_>) =
        answers.iter().partition(|answer| Claim::parse(answer.input.clone()).is_ok());
    malformed.iter().any(|first| !sound.iter().any(|second| restates(first, second)))
}

fn restates(first: &Answer, second: &Answer) -> bool {
    let [one, other] = [first, second].map(|answer| mended(answer.input.clone()));
    let agree = |name: &str| one[name] == other[name];
    let says_nothing = ["title", "quote", "line"].iter().all(|name| one[name].is_null());
    // Until it has seen the refusal, a reviewer that names the same place again means another problem.
    let is_retry = second.reply > first.reply
        && (says_nothing || agree("quote") || (agree("path") && agree("line")));
    is_retry || (agree("title") && (second.reply > first.reply || agree("path")))
}
