//! Scripts that tests and benchmarks share.

use serde_json::json;

use crate::{Reply, Request};

/// An agent told to `Linger` leaves a background subagent in a long command. Any other wants twenty replies of 4,000 tokens.
pub fn greedy_crowd(request: &Request) -> Reply {
    match (request.prompt().as_str(), request.turn()) {
        ("Linger", 0) => Reply::tool(
            "Agent",
            json!({"description": "Sleep", "prompt": "Sleep", "run_in_background": true}),
        ),
        ("Linger", _) => Reply::text("I shall wait."),
        ("Sleep", _) => Reply::tool("Bash", json!({"command": "sleep 590", "timeout": 600_000})),
        (_, 19) => Reply::text("Done.").output_tokens(4_000),
        _ => Reply::tool("Glob", json!({"pattern": "*"})).output_tokens(4_000),
    }
}
