//! The runs: each writes a file, has side effects, starts subagents and reads the file back.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use fleet_testkit::{Api, Reply, Request, ScriptedModel};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Every tenth run is this team's, whose limit is reached about half-way.
pub(crate) const POOR_TEAM: &str = "poor";

pub(crate) const NOTE: &str = "note.txt";

pub(crate) struct Work {
    pub(crate) model: ScriptedModel,
    /// Gets a line for each side effect.
    pub(crate) effects: PathBuf,
    has_sandboxes: bool,
    _folder: TempDir,
}

pub(crate) fn is_poor(number: usize) -> bool {
    number % 10 == 5
}

pub(crate) fn poor_limit_usd(runs: usize) -> f64 {
    runs as f64 * 0.015
}

/// The agent that asks: `run 7`, `run 7 reader` or `run 7 writer`.
pub(crate) fn agent_of(request: &Request) -> String {
    request.prompt().lines().next().unwrap_or_default().to_owned()
}

pub(crate) fn number_of(agent: &str) -> usize {
    agent.split(' ').nth(1).and_then(|number| number.parse().ok()).expect("an agent names its run")
}

fn is_fit_for_a_sandbox(number: usize) -> bool {
    number % 10 == 7
}

fn script(request: &Request, effects: &str, has_sandboxes: bool) -> Reply {
    let (agent, turn) = (agent_of(request), request.turn());
    let is_sandboxed = has_sandboxes && is_fit_for_a_sandbox(number_of(&agent));
    let effects = if is_sandboxed { "effects" } else { effects };
    let effect = json!({"command": format!("echo '{agent} turn {turn}' >> {effects}; sleep 0.2")});
    let delegate = |role: &str, kind: &str| json!({"description": role, "prompt": format!("{agent} {role}"), "subagent_type": kind});
    let reply = match (agent.split(' ').nth(2), turn) {
        (None, 0) => Reply::tool("Write", json!({"file_path": NOTE, "content": agent})),
        (None, 1) | (Some("writer"), 0) => Reply::tool("Bash", effect),
        (None, 2) => Reply::tool("Agent", delegate("reader", "Explore"))
            .and_tool("Agent", delegate("writer", "general-purpose")),
        (None, 3) | (Some("reader"), 0) => Reply::tool("Read", json!({"file_path": NOTE})),
        _ => Reply::text("Done."),
    };
    let tokens = if is_poor(number_of(&agent)) { 3_000 } else { 0 };
    reply.output_tokens(tokens).lasting(Duration::from_millis(250))
}

impl Work {
    pub(crate) fn new(has_sandboxes: bool) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let effects = folder.path().join("effects");
        let path = effects.display().to_string();
        Self {
            model: ScriptedModel::start(move |request| script(request, &path, has_sandboxes)),
            effects,
            has_sandboxes,
            _folder: folder,
        }
    }

    /// Such a run's side effects stay in its container.
    pub(crate) fn is_sandboxed(&self, number: usize) -> bool {
        self.has_sandboxes && is_fit_for_a_sandbox(number)
    }

    /// Tries each server in turn under one idempotency key, and gives the run's id.
    pub(crate) fn submit(&self, apis: &[Api], number: usize) -> String {
        let sandbox = if self.is_sandboxed(number) { "docker" } else { "none" };
        let options = json!({"model": "sonnet", "permissionMode": "acceptEdits", "allowedTools": ["Bash"], "sandbox": sandbox});
        let team = if is_poor(number) { POOR_TEAM } else { ["red", "blue"][number % 2] };
        let run = json!({"prompt": format!("run {number}"), "team": team, "options": options});
        insist(apis, "POST /v1/runs", &number.to_string(), &run)["id"]
            .as_str()
            .expect("an id")
            .to_owned()
    }
}

pub(crate) fn limit_the_poor(apis: &[Api], runs: usize) {
    let limit = json!({"scope": format!("team:{POOR_TEAM}"), "period": "forever", "limit_usd": poor_limit_usd(runs)});
    insist(apis, "PUT /v1/budget/limits", "", &limit);
}

fn insist(apis: &[Api], request: &str, key: &str, body: &Value) -> Value {
    static TURN: AtomicUsize = AtomicUsize::new(0);

    fleet_testkit::eventually(request, || {
        let mut api = apis[TURN.load(Ordering::Relaxed) % apis.len()].clone();
        api.patience = Duration::from_secs(3);
        let (status, answer) = api.send(request, &[("idempotency-key", key)], body.to_string());
        assert!([0, 200, 503].contains(&status), "{request}: {status} {answer}");
        TURN.fetch_add(usize::from(status != 200), Ordering::Relaxed);
        serde_json::from_str(&answer).ok().filter(|_| status == 200)
    })
}
