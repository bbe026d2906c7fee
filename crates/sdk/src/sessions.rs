//! The sessions in a state folder: listing, reading and pruning them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use fleet_budget::{Entry, LEDGER_JOURNAL, Ledger, Period};
use fleet_bus::{Bus, BusError, EmbeddedBus, JournalInfo, now, read_journal};
use fleet_protocol::{AGENT_JOURNAL, AgentId, Block, Ending, Event, News, Record, ScopeId};
use serde::Serialize;
use serde_json::Value;
use uuid::Uuid;

use crate::{
    Error, Message,
    projection::{Projection, timestamp},
};

/// The scope in a session's ledger that every one of its calls is booked to.
pub(crate) const SESSION_SCOPE: &str = "session";

/// One session, from outside.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// Its id.
    pub session_id: String,
    /// When it last grew, in RFC 3339.
    pub updated: String,
    /// Its workspace.
    pub cwd: PathBuf,
    /// How its last prompt ended: `completed`, `stopped`, `failed`, or `unfinished` if it is running or was killed. It is
    /// `unreadable` if its journal is.
    pub status: &'static str,
    /// What it has cost.
    pub cost_usd: f64,
    /// Its first prompt.
    pub first_prompt: String,
}

pub(crate) fn ledger_of(session: &AgentId) -> String {
    format!("{session}.ledger")
}

pub(crate) fn output_dir(state_dir: &Path, session: &str) -> PathBuf {
    state_dir.join("output").join(session)
}

pub(crate) fn folder_of(journal: &[Record]) -> Option<&Path> {
    journal.iter().rev().find_map(|record| match &record.event {
        Event::Started { run, .. } | Event::Resumed(run) => Some(run.workspace.root.as_path()),
        _ => None,
    })
}

pub(crate) async fn read(bus: &dyn Bus, id: &str) -> Result<(AgentId, Vec<Record>), Error> {
    let unknown = || Error::UnknownSession(id.to_owned());
    let id = Uuid::parse_str(id.trim()).map_err(|_| unknown())?.to_string();
    let journal = read_journal(bus, &id, AGENT_JOURNAL).await?;
    if journal.is_empty() { Err(unknown()) } else { Ok((AgentId::new(id), journal)) }
}

async fn newest_first(bus: &dyn Bus) -> Result<Vec<JournalInfo>, BusError> {
    let mut roots = bus.list_journals().await?;
    roots.retain(|journal| Uuid::parse_str(&journal.name).is_ok());
    roots.sort_by_key(|journal| std::cmp::Reverse(journal.modified));
    Ok(roots)
}

pub(crate) async fn latest_in(
    bus: &dyn Bus,
    folder: &Path,
) -> Result<Option<(AgentId, Vec<Record>)>, Error> {
    let needle = Value::from(folder.to_string_lossy()).to_string();
    for JournalInfo { name, .. } in newest_first(bus).await? {
        // Other folders' sessions are many, and their damage is not this folder's concern.
        if String::from_utf8_lossy(&bus.journal_lines(&name).await?).contains(&needle) {
            let (id, journal) = read(bus, &name).await?;
            if folder_of(&journal) == Some(folder) {
                return Ok(Some((id, journal)));
            }
        }
    }
    Ok(None)
}

/// The newest sessions.
pub async fn list(state_dir: &Path, most: usize) -> Result<Vec<Summary>, Error> {
    let (bus, mut summaries) = (EmbeddedBus::open(state_dir)?, Vec::new());
    for JournalInfo { name, modified } in newest_first(&bus).await?.into_iter().take(most) {
        let journal = read_journal::<Record>(&bus, &name, AGENT_JOURNAL).await;
        let entries =
            read_journal::<Entry>(&bus, &ledger_of(&AgentId::new(name.as_str())), LEDGER_JOURNAL)
                .await;
        let status = match (&journal, &entries) {
            (Err(_), _) | (_, Err(_)) => "unreadable",
            (Ok(journal), _) => match journal.last().map(|record| &record.event) {
                Some(Event::Finished(outcome)) if outcome.ending == Ending::Completed => {
                    "completed"
                }
                Some(Event::Finished(outcome)) if matches!(outcome.ending, Ending::Failed(..)) => {
                    "failed"
                }
                Some(Event::Finished(_)) => "stopped",
                _ => "unfinished",
            },
        };
        let (journal, ledger) =
            (journal.unwrap_or_default(), Ledger::from_entries(&entries.unwrap_or_default()));
        let first_prompt = journal.iter().find_map(|record| match &record.event {
            Event::Prompted(prompt) => Some(Block::texts(&prompt.content)),
            _ => None,
        });
        summaries.push(Summary {
            session_id: name,
            updated: timestamp(modified),
            cwd: folder_of(&journal).unwrap_or(Path::new("")).to_owned(),
            status,
            cost_usd: ledger
                .spend(&ScopeId::new(SESSION_SCOPE), Period::Forever, modified)
                .map_or(0.0, |spend| spend.total().dollars()),
            first_prompt: first_prompt.unwrap_or_default(),
        });
    }
    Ok(summaries)
}

/// The prompts, replies and tool results of a session's root agent.
pub async fn show(state_dir: &Path, id: &str) -> Result<Vec<Message>, Error> {
    let (id, journal) = read(&EmbeddedBus::open(state_dir)?, id).await?;
    let retries = fleet_agent::stored_spec(&journal).map_or(0, |spec| spec.max_retries);
    let (mut projection, mut bodies) = (Projection::new(id.clone(), retries, true), Vec::new());
    for record in journal {
        if let Event::Prompted(prompt) = &record.event {
            let asked = prompt.compact.as_ref().map(|instructions| {
                vec![Block::text(format!("/compact {instructions}").trim_end())]
            });
            bodies.push(projection.user(
                &id,
                asked.unwrap_or_else(|| prompt.content.clone()),
                Value::Null,
                record.at,
            ));
        }
        bodies.extend(projection.bodies_for(News::Recorded(id.clone(), record)));
    }
    Ok(bodies.into_iter().map(|body| projection.stamp(body)).collect())
}

/// Deletes the sessions and the reviews' work that have not grown for `age`, and returns their names. What is running stays.
pub async fn prune(state_dir: &Path, age: Duration, dry_run: bool) -> Result<Vec<String>, Error> {
    let (bus, mut families) =
        (EmbeddedBus::open(state_dir)?, BTreeMap::<String, Vec<JournalInfo>>::new());
    for journal in bus.list_journals().await? {
        families
            .entry(journal.name.split(['_', '.']).next().unwrap_or_default().to_owned())
            .or_default()
            .push(journal);
    }
    families.retain(|_, family| {
        family.iter().all(|journal| u128::from(now().since(journal.modified)) >= age.as_millis())
    });
    let mut pruned = Vec::new();
    for (name, mut family) in families {
        // A ledger is locked for as long as its session is open, so it goes first and decides for the rest.
        family.sort_by_key(|journal| !journal.name.ends_with(".ledger"));
        match bus.claim_journal(&family[0].name).await.map(drop) {
            Err(BusError::Busy(_)) => continue,
            claimed => claimed?,
        }
        for journal in family.iter().filter(|_| !dry_run) {
            bus.remove_journal(&journal.name).await?;
        }
        if !dry_run && Uuid::parse_str(&name).is_ok() {
            let _ = std::fs::remove_dir_all(output_dir(state_dir, &name));
            let _ = std::fs::remove_dir_all(fleet_sandbox::attic_of(state_dir, &name));
        }
        pruned.push(name);
    }
    Ok(pruned)
}
