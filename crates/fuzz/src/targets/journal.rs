//! Stored journals. Lines that cannot be read are dropped here, so that the folds meet the rest in any order.

use std::sync::{Arc, LazyLock};

use fleet_agent::{Agent, Input};
use fleet_budget::{Catalog, Entry, Ledger};
use fleet_protocol::{AgentId, Event, Moment, Prompt, Record, Ticket};
use serde::de::DeserializeOwned;

use crate::Target;

macro_rules! sample {
    ($ending:literal) => {
        include_bytes!(concat!(
            "../../../../tests/fixtures/state-1/00000000-0000-4000-8000-000000000001",
            $ending
        ))
    };
}

pub(super) const AGENT: Target =
    Target { name: "journal", run: agent, seeds: &[sample!(".jsonl"), sample!("_11.jsonl")] };

pub(super) const LEDGER: Target =
    Target { name: "ledger", run: ledger, seeds: &[sample!(".ledger.jsonl")] };

fn entries<T: DeserializeOwned>(input: &[u8]) -> Vec<T> {
    input
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

/// A journal is refused or taken up, and what the agent then adds to it can be taken up again.
fn agent(input: &[u8]) {
    static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| Catalog::built_in().into());
    let mut records: Vec<Record> = entries(input);
    let Some(Record { event: Event::Started { spec, run }, .. }) = records.first().cloned() else {
        return;
    };
    let (agent, prompt) = (AgentId::new("a"), Prompt::only("Go on."));
    let ticket = Arc::new(Ticket { agent, parent: None, run, spec, prompt, background: false });
    let recover =
        |records: &[_]| Agent::recover(ticket.clone(), records, CATALOG.clone(), Moment(1));
    let woken = recover(&records).and_then(|mut it| it.handle(Input::Woken(Vec::new()), Moment(2)));
    if let Ok(step) = woken {
        records.extend(step.records);
        assert!(recover(&records).is_ok());
    }
}

/// Any entries fold, and fold alike after they have been stored again.
fn ledger(input: &[u8]) {
    let first: Vec<Entry> = entries(input);
    let stored = Vec::from_iter(first.iter().map(|entry| serde_json::to_string(entry).unwrap()));
    let again: Vec<Entry> = entries(stored.join("\n").as_bytes());
    assert_eq!(again, first);
    assert!(
        Ledger::from_entries(&first).open_holds().eq(Ledger::from_entries(&again).open_holds())
    );
}
