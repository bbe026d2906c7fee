//! What the dashboard demo's teams ask for, and the scripted model's replies.

use std::time::Duration;

use fleet_testkit::{Reply, Request};
use serde_json::json;

pub(crate) struct Task {
    pub(crate) team: &'static str,
    pub(crate) submitter: &'static str,
    pub(crate) prompt: &'static str,
    pub(crate) budget: f64,
    /// Whether its edit waits for approval.
    pub(crate) asks: bool,
}

const fn task(
    team: &'static str,
    submitter: &'static str,
    prompt: &'static str,
    budget: f64,
) -> Task {
    Task { team, submitter, prompt, budget, asks: false }
}

pub(crate) const TASKS: [Task; 8] = [
    task("web", "nightly", "Audit the order pages before the release", 4.0),
    Task { asks: true, ..task("payments", "triage", "Mend the skipped first page of orders", 2.0) },
    task("platform", "ci", "Explain why the order tests are flaky", 2.0),
    task("payments", "nightly", "Audit the refund path for double payouts", 4.0),
    task("web", "triage", "Explain the slow search on long notes", 2.0),
    task("platform", "nightly", "Document every public function", 0.3),
    task("web", "ci", "Audit the search box for injection", 4.0),
    task("platform", "triage", "Summarise last week's slow queries", 1.0),
];

const HELPERS: [&str; 4] =
    ["Trace the queries", "Check the tests", "Read the refund logic", "List the callers"];

/// The titles of the pull requests that are opened in turn.
pub(crate) const PULLS: [&str; 3] =
    ["Search orders by their notes", "Page through long order lists", "Simplify refunds"];

fn investigate(reply: Reply, turn: usize, last: usize) -> Reply {
    let read = |reply: Reply, path| reply.and_tool("Read", json!({"file_path": path}));
    let grep = |reply: Reply, pattern| {
        reply.and_tool("Grep", json!({"pattern": pattern, "output_mode": "content"}))
    };
    match turn {
        _ if turn >= last => reply.and_text(
            "`list_orders` skips its first page, `search_orders` puts the customer's text into SQL, and `refund` can pay twice.",
        ),
        0 => reply.and_text("I will find the code first.").and_tool("Glob", json!({"pattern": "*.py"})),
        1 => grep(read(reply, "orders.py"), "PAGE_SIZE"),
        2 => read(reply, "test_orders.py").thinking("The offset looks wrong for page 1. Do the tests cover that?"),
        3 => read(reply, ".env"),
        _ => grep(reply, "def \\w+"),
    }
}

pub(crate) fn reply(request: &Request) -> Reply {
    let (prompt, turn) = (request.prompt(), request.turn());
    // Slow enough to watch, and uneven. Thinking that nobody can read gives each reply a likely cost.
    let luck = request.bytes().wrapping_mul(2_654_435_761) % 1_000;
    let thought = Reply::empty()
        .and_block(json!({"type": "redacted_thinking", "data": "A".repeat(2_000 + 10 * luck)}));
    let delegate = |reply: Reply, job: &&str| {
        reply.and_tool("Agent", json!({"description": job, "prompt": job}))
    };
    let reply = match (prompt.split(' ').next().unwrap_or_default(), turn) {
        _ if !request.tool_names().contains(&"Edit") => crate::script::reply(request),
        ("Audit", 2) => HELPERS[..3].iter().fold(thought.and_text("Three parts can be checked side by side."), delegate),
        ("Trace", 1) => HELPERS[3..].iter().fold(thought, delegate),
        ("Mend", 2) => thought.and_text("Pages count from 1, so the offset is a page too far.").and_tool(
            "Edit",
            json!({"file_path": "orders.py", "old_string": "page * PAGE_SIZE", "new_string": "(page - 1) * PAGE_SIZE"}),
        ),
        ("Mend", 3) => thought.and_text("That is all that the first page needs."),
        ("Summarise", 2) => return Reply::error(400, "invalid_request_error").message("A scripted failure, to show one"),
        ("Document", _) => investigate(thought, turn, usize::MAX),
        ("Explain", _) => investigate(thought, turn, 8),
        _ => investigate(thought, turn, 2 + prompt.len() % 4),
    };
    reply.lasting(Duration::from_millis(1_500 + 4 * luck as u64))
}
