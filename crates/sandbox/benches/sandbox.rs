//! Tool calls in a sandbox beside `docker exec` in the same container, and 50 sandboxes at once.
#![expect(clippy::print_stdout, clippy::unwrap_used, reason = "a benchmark")]

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/sandbox/fixture.rs"]
mod fixture;

use std::time::{Duration, Instant};

use fleet_shell::Shell;
use fleet_tools::{ToolContext, Workspace};
use futures::future::join_all;
use serde_json::json;

use crate::fixture::{Session, docker};

const ROUNDS: usize = 40;
/// Stands for the model's turn. Everything is timed after one, and so with cold caches.
const PAUSE: Duration = Duration::from_millis(20);
const AGENTS: usize = 50;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let calls_made = [
        "Read",
        "Bash `true`",
        "Write",
        "Bash `true` after it",
        "Bash `echo >>file`",
        "The same at once",
        "Bash `mkdir`",
    ];
    println!(
        "| Files | Start | `docker exec true` | {} | Bash `true` on the host |",
        calls_made.join(" | ")
    );
    println!("|{}", " --- |".repeat(calls_made.len() + 4));
    for files in [100, 1_000, 10_000] {
        calls(files).await;
    }
    crowd().await;
}

fn workspace(files: usize) -> Session {
    let session = Session::new();
    for number in 0..files {
        session.write(&format!("{}/{number}.txt", number / 20), "line\n".repeat(200));
    }
    session.commit();
    // A file is compared by its content until it is two seconds old.
    std::thread::sleep(Duration::from_secs(3));
    session
}

/// Each call is timed as the gate makes it: its path is resolved first, and its changes are brought back after it.
async fn calls(files: usize) {
    let (session, started) = (workspace(files), Instant::now());
    let agent = session.agent("one", None).await;
    agent.bash("true").await;
    let (start, container) = (started.elapsed(), session.containers().remove(0));
    let mut times = [(); 9].map(|()| Vec::new());
    let on_host = Shell::new(session.environment.clone(), session.path("output")).tools().remove(0);
    let context = ToolContext::bare(Workspace::open(&session.path("work"), true).unwrap());
    for round in 0..ROUNDS {
        times[0].push(time(PAUSE, async { docker(&["exec", &container, "true"]) }).await);
        let inputs = [
            (PAUSE, "Read", json!({"file_path": "0/0.txt"})),
            (PAUSE, "Bash", json!({"command": "true"})),
            (PAUSE, "Write", json!({"file_path": format!("new-{round}"), "content": "text\n"})),
            (PAUSE, "Bash", json!({"command": "true"})),
            (PAUSE, "Bash", json!({"command": "echo more >>0/1.txt"})),
            // No shell has been started for it yet.
            (Duration::ZERO, "Bash", json!({"command": "echo more >>0/1.txt"})),
            (PAUSE, "Bash", json!({"command": format!("mkdir folder-{round}")})),
        ];
        for ((pause, tool, input), times) in inputs.into_iter().zip(&mut times[1..]) {
            times.push(time(pause, agent.ok(tool, input)).await);
        }
        times[8].push(time(PAUSE, on_host.run(json!({"command": "true"}), &context)).await);
    }
    let [exec, rest @ ..] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    let cells = rest.map(|time| format!("{time:.1?} (1/{:.0})", exec.div_duration_f64(time)));
    println!("| {files} | {start:.0?} | {exec:.0?} | {} |", cells.join(" | "));
    session.close().await;
}

async fn time(pause: Duration, work: impl Future) -> Duration {
    tokio::time::sleep(pause).await;
    let started = Instant::now();
    work.await;
    started.elapsed()
}

async fn crowd() {
    let (session, started) = (workspace(100), Instant::now());
    let root = session.agent("root", None).await;
    root.bash("true").await;
    let work = async |number| {
        let agent = session.agent(&format!("agent-{number}"), Some("root")).await;
        agent.bash(&format!("touch done-{number}")).await
    };
    join_all((1..AGENTS).map(work)).await;
    let (running, ready) = (session.containers().len(), started.elapsed());
    assert_eq!(root.bash("ls done-* | wc -l").await, (AGENTS - 1).to_string());
    session.close().await;
    let removed = started.elapsed() - ready;
    println!(
        "\n{running} containers ran at once. Started and used in {ready:.1?}, removed in {removed:.1?}."
    );
}
