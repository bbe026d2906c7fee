//! The scripted model for tests in other languages. It speaks JSON lines, and stops when its input ends.
//!
//! The first line in is the script: `{"words in the first prompt": [reply, ...], ...}`. A request gets the reply for its
//! turn from the entry with the longest matching words, and the last reply repeats. The first line out has the `url`
//! and the `key`. Each later line in is `{}` or `{"open": "gate"}`, and is answered with the calls and the bill so far.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Context;
use fleet_testkit::{API_KEY, Call, Gate, Reply, Request, ScriptedModel};
use serde::Deserialize;
use serde_json::{Value, json};

/// A [`Reply`], as JSON.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Described {
    blocks: Vec<Value>,
    error: Option<(u16, String)>,
    stop_reason: Option<String>,
    output_tokens: u64,
    gate: Option<String>,
    /// The reply if the same turn is asked for again.
    then: Option<Box<Described>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    open: Option<String>,
}

#[derive(Default)]
struct Memory {
    gates: HashMap<String, Gate>,
    attempts: HashMap<(String, usize), usize>,
}

impl Memory {
    fn gate(&mut self, name: &str) -> &Gate {
        self.gates.entry(name.to_owned()).or_default()
    }

    fn reply(&mut self, script: &BTreeMap<String, Vec<Described>>, request: &Request) -> Reply {
        let prompt = request.prompt();
        let matching = script.iter().filter(|(words, _)| prompt.contains(*words));
        let (words, turns) =
            matching.max_by_key(|(words, _)| words.len()).expect("the script has this prompt");
        let mut described = turns.get(request.turn()).or(turns.last()).expect("it has a reply");
        let attempts = self.attempts.entry((words.clone(), request.turn())).or_default();
        for _ in 0..*attempts {
            described = described.then.as_deref().unwrap_or(described);
        }
        *attempts += 1;

        let mut reply = match &described.error {
            Some((status, kind)) => Reply::error(*status, kind),
            None => described.blocks.iter().cloned().fold(Reply::empty(), Reply::and_block),
        };
        if let Some(reason) = &described.stop_reason {
            reply = reply.stop_reason(reason);
        }
        if let Some(name) = &described.gate {
            reply = reply.held_by(self.gate(name));
        }
        reply.output_tokens(described.output_tokens)
    }
}

fn describe(Call { request, ending, .. }: &Call) -> Value {
    let results = request.tool_results();
    let results = results.iter().map(|it| json!({"text": it.text, "is_error": it.is_error}));
    json!({
        "body": request.body(), "model": request.model(), "system": request.system(), "turn": request.turn(),
        "prompt": request.prompt(), "last_text": request.last_text(), "tools": request.tool_names(),
        "results": results.collect::<Vec<_>>(), "ending": format!("{ending:?}"),
    })
}

fn main() -> anyhow::Result<()> {
    let mut lines = io::stdin().lines();
    let script = serde_json::from_str(&lines.next().context("the first line is the script")??)?;
    let memory = Arc::new(Mutex::new(Memory::default()));
    let shared = Arc::clone(&memory);
    let model = ScriptedModel::start(move |request| {
        shared.lock().unwrap_or_else(PoisonError::into_inner).reply(&script, request)
    });
    writeln!(io::stdout(), "{}", json!({"url": model.url(), "key": API_KEY}))?;
    for line in lines {
        if let Order { open: Some(name) } = serde_json::from_str(&line?)? {
            memory.lock().unwrap_or_else(PoisonError::into_inner).gate(&name).open();
        }
        let report = json!({
            "calls": model.calls().iter().map(describe).collect::<Vec<_>>(),
            "rejections": model.rejections(), "bill_usd": model.bill() as f64 / 1e9,
        });
        writeln!(io::stdout(), "{report}")?;
    }
    Ok(())
}
