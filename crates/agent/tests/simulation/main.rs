//! The loop against simulated surroundings, with no runtime and no network.
#![expect(clippy::unwrap_used, reason = "tests")]

mod moving;
mod one_agent;
mod team_faults;
mod team_rules;
mod team_world;

use std::sync::{Arc, LazyLock};

use fleet_agent::{Agent, CallEnd, Input};
use fleet_budget::Catalog;
use fleet_protocol::*;
use serde_json::{Value, json};

static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| Arc::new(Catalog::built_in()));

fn ticket(run: usize, prompt: usize) -> Ticket {
    let hook = |(event, matcher): (_, &str)| Hook {
        event,
        matcher: matcher.into(),
        action: HookAction::Command(String::new()),
        timeout_ms: 1,
        blocks_on_failure: false,
        is_projects: false,
    };
    let tool = |name: &str, read_only| ToolSpec {
        name: name.into(),
        description: String::new(),
        input_schema: json!({}),
        read_only,
    };
    let (agent, subagents) = (AgentId::new("root"), fleet_agent::built_in_subagents());
    let spec = AgentSpec {
        model: CATALOG.choose("sonnet", None).unwrap(),
        tools: vec![tool("Look", true), tool("Change", false), fleet_agent::agent_tool(&subagents)],
        permissions: Permissions {
            mode: PermissionMode::BypassPermissions,
            ..Permissions::default()
        },
        subagents,
        hooks: [
            (HookEvent::Stop, ""),
            (HookEvent::PreCompact, ""),
            (HookEvent::PostToolUse, "Agent"),
        ]
        .map(hook)
        .into(),
        compact_at: Some(1_000_000),
        max_retries: 8,
        ..AgentSpec::default()
    };
    let workspace = WorkspaceSpec { root: ".".into(), honour_ignore_files: true };
    let run = Run {
        id: ScopeId::new(run.to_string()),
        shared_scopes: vec![],
        root: agent.clone(),
        workspace,
        stream_events: false,
        trace: None,
    };
    Ticket {
        agent,
        parent: None,
        run: run.into(),
        spec: spec.into(),
        prompt: Prompt { id: prompt.to_string(), ..Prompt::only("Go") },
        background: false,
    }
}

/// Folds a journal as it would come back from a store.
fn recover(ticket: &Ticket, journal: &[Record]) -> Agent {
    let stored = serde_json::to_string(journal).unwrap();
    let journal: Vec<Record> = serde_json::from_str(&stored).unwrap();
    Agent::recover(ticket.clone().into(), &journal, CATALOG.clone(), Moment(0)).unwrap()
}

/// A reply with these tool calls, whose ids start with `position`.
fn reply<'a>(
    position: u64,
    text: &str,
    calls: impl IntoIterator<Item = (&'a str, Value)>,
) -> Reply {
    let calls = calls.into_iter().enumerate().map(|(number, (name, input))| {
        let id = format!("{position}-{number}");
        Block::new(&json!({"type": "tool_use", "id": id, "name": name, "input": input}))
    });
    Reply {
        id: String::new(),
        model: String::new(),
        content: std::iter::once(Block::text(text)).chain(calls).collect(),
        stop_reason: StopReason::EndTurn,
        stop_category: None,
        usage: Some(Usage::default()),
        us_only: false,
        request_id: None,
    }
}

fn replied(reply: Reply) -> Input {
    Input::CallEnded(CallEnd::Replied { reply, max_tokens: 32_000, duration_ms: 0 })
}
