//! What an earlier attempt at a step did, and whether it still holds.

use std::collections::HashMap;

use fleet_protocol::{Ending, Event, Record, Sequel, ToolCall, ToolStatus};
use fleet_tools::{ToolContext, Toolbox, Workspace};
use serde_json::Value;

use crate::tools::READING_TOOLS;

/// The inputs of every call of `tool` that the model meant, whether or not the tool had time to run.
pub(crate) fn calls_of(tool: &str, journal: &[Record]) -> Vec<Value> {
    let meant = journal.iter().flat_map(|record| match &record.event {
        Event::Replied { reply, sequel, .. }
            if sequel.keeps_reply() || matches!(sequel, Sequel::End(Ending::MaxTurns(_))) =>
        {
            reply.read().1
        }
        _ => Vec::new(),
    });
    meant.filter(|call| call.name == tool).map(|call| call.input).collect()
}

/// How the attempt ended, unless it was killed first.
pub(crate) fn ending_of(journal: &[Record]) -> Option<&Ending> {
    match &journal.last()?.event {
        Event::Finished(outcome) => Some(&outcome.ending),
        _ => None,
    }
}

/// Whether everything that the attempt read or searched for would give the same answer now.
pub(crate) async fn reads_are_unchanged(
    journal: &[Record],
    toolbox: &Toolbox,
    workspace: &Workspace,
) -> bool {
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
            Event::ToolFinished { call, output } => {
                let Some(call) =
                    calls.remove(call).filter(|call| READING_TOOLS.contains(&call.name.as_str()))
                else {
                    continue;
                };
                let now = toolbox
                    .run(&call.name, call.input, &ToolContext::bare(workspace.clone()))
                    .await;
                if now.status != output.status
                    || (now.status == ToolStatus::Ok && now.text != output.text)
                {
                    return false;
                }
            }
            _ => {}
        }
    }
    true
}
