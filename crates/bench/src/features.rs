//! The work that tries each feature, at any size.

use std::net::TcpListener;

use axum::{Router, response::Html, routing::get};
use serde_json::{Value, json};

use crate::{
    work::{ANSWER, SUBTASK, Step, Work},
    workspace::{function_prefix, last_function, path_of},
};

/// How many modules the work may name.
pub(crate) const MODULES: usize = 50;

/// Its name, what its size counts, its usual size, and its work.
pub(crate) type Feature = (&'static str, &'static str, usize, fn(usize) -> Work);

pub(crate) const ALL: [Feature; 12] = [
    ("A streamed answer", "words", 2_000, streaming),
    ("Structured output", "items", 100, structured),
    ("Read and Grep", "turns", 30, reading),
    ("Write and Edit", "turns", 10, writing),
    ("Bash", "turns", 10, commands),
    ("A command hook", "turns", 10, hooked),
    ("MCP", "turns", 10, mcp),
    ("WebFetch", "KB", 100, fetching),
    ("Subagents", "agents", 10, delegating),
    ("A team", "agents", 3, team),
    ("Resume", "turns", 30, |turns| Work { follow_up: Some("Go on."), ..reading(turns) }),
    ("Compaction", "turns", 30, |turns| Work { follow_up: Some("/compact"), ..reading(turns) }),
];

/// Answers each request with the least that a client takes.
const MCP_SERVER: &str = r#"while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  id=$((BASH_REMATCH[1]))
  case $line in
    *\"initialize\"*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}' ;;
    *tools/list*) result='{"tools":[{"name":"look","inputSchema":{"type":"object"}}]}' ;;
    *) result='{"content":[{"type":"text","text":"looked"}]}' ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done"#;

pub(crate) fn step(tool: &'static str, input: Value, evidence: impl Into<String>) -> Step {
    Step { tool, input, evidence: evidence.into() }
}

fn read(module: usize) -> Step {
    step("Read", json!({"file_path": path_of(module)}), last_function(module))
}

pub(crate) fn grep(module: usize) -> Step {
    let pattern = format!(r"fn {}\d+", function_prefix(module));
    step("Grep", json!({"pattern": pattern, "output_mode": "content"}), last_function(module))
}

pub(crate) fn glob(module: usize) -> Step {
    step("Glob", json!({"pattern": format!("**/module_{module}.rs")}), path_of(module))
}

/// Each of thirty turns has a module of its own, so no result can come from a cache.
pub(crate) fn reading(turns: usize) -> Work {
    Work::of((0..turns).map(|turn| if turn % 2 == 0 { read } else { grep }(turn % MODULES)))
}

/// Short results, so that a thousand turns need no summary.
pub(crate) fn listing(turns: usize) -> Work {
    Work::of((0..turns).map(|turn| glob(turn % MODULES)))
}

fn streaming(words: usize) -> Work {
    let mut work = Work { answer: vec!["word"; words].join(" "), ..Work::of([]) };
    work.job.streams = true;
    work
}

fn structured(items: usize) -> Work {
    let items =
        Vec::from_iter((0..items).map(|line| json!({"line": line, "note": "It adds up weights."})));
    let mut work = Work::of([step("StructuredOutput", json!({"items": items}), "")]);
    let item = json!({"type": "object", "properties": {"line": {"type": "integer"}, "note": {"type": "string"}}});
    work.job.schema =
        Some(json!({"type": "object", "properties": {"items": {"type": "array", "items": item}}}));
    work
}

fn writing(turns: usize) -> Work {
    Work::of((0..turns / 2).flat_map(|number| {
        let (path, content) =
            (format!("notes/{number}.md"), "A line of notes.\n".repeat(100) + "The end.\n");
        [
            step("Write", json!({"file_path": path, "content": content}), ""),
            step(
                "Edit",
                json!({"file_path": path, "old_string": "The end.", "new_string": "Edited."}),
                "",
            ),
        ]
    }))
}

fn commands(turns: usize) -> Work {
    Work::of((0..turns).map(|turn| {
        step(
            "Bash",
            json!({"command": format!("echo line-{turn} | tee -a log")}),
            format!("line-{turn}"),
        )
    }))
}

/// Only the hook's path leads to a file.
fn hooked(turns: usize) -> Work {
    let mut work =
        Work::of((0..turns).map(|_| Step { input: json!({"file_path": "absent"}), ..read(0) }));
    let verdict = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": read(0).input}});
    work.job.hooks = Some(
        json!({"PreToolUse": [{"hooks": [{"type": "command", "command": format!("echo '{verdict}'")}]}]}),
    );
    work
}

fn mcp(turns: usize) -> Work {
    let mut work = Work::of((0..turns).map(|_| step("mcp__bench__look", json!({}), "looked")));
    work.job.mcp_servers = Some(json!({"bench": {"command": "bash", "args": ["-c", MCP_SERVER]}}));
    work
}

/// Its server lasts as long as this process.
fn fetching(kilobytes: usize) -> Work {
    let row = "<li><a href=\"/next\">A link</a>, and <em>some</em> words that fill the line up to a hundred bytes.</li>";
    let page = format!("<html><body><ul>{}</ul></body></html>", row.repeat(kilobytes * 10));
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port on loopback");
    let host = listener.local_addr().expect("its address").to_string();
    std::thread::spawn(move || {
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let site = Router::new().route("/", get(Html(page)));
            axum::serve(tokio::net::TcpListener::from_std(listener)?, site).await
        })
    });
    let fetch = step(
        "WebFetch",
        json!({"url": format!("http://{host}/"), "prompt": "What is it?"}),
        ANSWER,
    );
    Work { private_host: Some(host), ..Work::of([fetch]) }
}

fn delegate(number: usize) -> Step {
    let input = json!({
        "description": "Read", "prompt": format!("{SUBTASK} {number}"), "subagent_type": "general-purpose", "run_in_background": false,
    });
    step("Agent", input, ANSWER)
}

pub(crate) fn delegating(agents: usize) -> Work {
    Work {
        turns: vec![(0..agents).map(delegate).collect()],
        subagents: (agents, reading(2).turns),
        ..Work::of([])
    }
}

fn team(agents: usize) -> Work {
    let enrol = |number| {
        step(
            "Agent",
            json!({"description": "Read", "prompt": format!("{SUBTASK} {number}"), "name": format!("mate-{number}")}),
            "",
        )
    };
    let own = [
        step("TaskCreate", json!({"subject": "Read", "description": "One module."}), ""),
        read(0),
        step("SendMessage", json!({"to": "lead", "message": "It is read."}), ""),
    ];
    let mut work = Work {
        turns: vec![(0..agents).map(enrol).collect()],
        subagents: (agents, Work::of(own).turns),
        ..Work::of([])
    };
    work.job.has_team = true;
    work
}
