//! What an attempt at a step did, read from its journal.

use std::{collections::HashMap, path::Path, sync::Arc};

use fleet_protocol::{Ending, Event, Record, Reply, Sequel, ToolCall, ToolOutput, ToolStatus};

use crate::{claim::Answer, tools::READING_TOOLS};

/// The replies that the model meant, whether or not their tools had time to run.
pub(crate) fn replies(journal: &[Record]) -> impl Iterator<Item = &Reply> {
    journal.iter().filter_map(|record| match &record.event {
        Event::Replied { reply, sequel, .. }
            if sequel.keeps_reply() || matches!(sequel, Sequel::End(Ending::MaxTurns(_))) =>
        {
            Some(reply)
        }
        _ => None,
    })
}

pub(crate) fn calls_of(tool: &str, journal: &[Record]) -> Vec<Answer> {
    let calls = replies(journal)
        .enumerate()
        .flat_map(|(index, reply)| reply.read().1.into_iter().map(move |call| (index, call)));
    calls
        .filter(|(_, call)| call.name == tool)
        .map(|(reply, call)| Answer { reply, input: call.input })
        .collect()
}

/// The rules and diff that the attempt was given.
pub(crate) fn opening_of(journal: &[Record]) -> Option<Arc<str>> {
    match &journal.first()?.event {
        Event::Started { spec, .. } => Some(spec.instructions.clone()),
        _ => None,
    }
}

/// The checkout that the attempt last worked in.
pub(crate) fn checkout_of(journal: &[Record]) -> Option<&Path> {
    journal.iter().rev().find_map(|record| match &record.event {
        Event::Started { run, .. } | Event::Resumed(run) => Some(run.workspace.root.as_path()),
        _ => None,
    })
}

/// How the attempt ended, unless it was killed first.
pub(crate) fn ending_of(journal: &[Record]) -> Option<&Ending> {
    match &journal.last()?.event {
        Event::Finished(outcome) => Some(&outcome.ending),
        _ => None,
    }
}

/// Everything that the attempt read or searched for, with the answer that it got.
pub(crate) fn reads_of(journal: &[Record]) -> Vec<(ToolCall, &ToolOutput)> {
    let mut reads = Vec::new();
    let (mut calls, mut may_not_have_run) = (HashMap::<String, ToolCall>::new(), false);
    for record in journal {
        match &record.event {
            Event::Replied { reply, sequel, .. } => {
                calls = reply.read().1.into_iter().map(|call| (call.id.clone(), call)).collect();
                may_not_have_run = *sequel != Sequel::RunTools;
            }
            Event::Halted(_) => may_not_have_run = true,
            Event::ToolFinished { output, .. }
                if output.status != ToolStatus::Ok && may_not_have_run => {}
            Event::ToolFinished { call, output, .. } => {
                let call =
                    calls.remove(call).filter(|call| READING_TOOLS.contains(&call.name.as_str()));
                reads.extend(call.map(|call| (call, output)));
            }
            _ => {}
        }
    }
    reads
}
