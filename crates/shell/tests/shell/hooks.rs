use std::io;

use fleet_shell::{HookRun, run_hook};
use serde_json::{Value, json};

use crate::fixture::{Agent, environment, id_in, is_running};

async fn run(agent: &Agent, command: &str, input: Value) -> io::Result<HookRun> {
    run_hook(command, &input, &agent.root, &environment()).await
}

#[tokio::test]
async fn a_hook_gets_its_input_and_folder_and_keeps_its_streams_apart() {
    let agent = Agent::new();
    let command = "cat; echo $CLAUDE_PROJECT_DIR $PWD $ANTHROPIC_API_KEY >&2; exit 2";
    let expected = HookRun {
        exit_code: Some(2),
        stdout: "{\"a\":\"$(b)\"}\n".into(),
        stderr: format!("{0} {0}\n", agent.root.display()),
    };
    assert_eq!(run(&agent, command, json!({ "a": "$(b)" })).await.expect("it runs"), expected);
}

#[tokio::test]
async fn a_large_input_may_be_ignored_or_echoed() {
    let (agent, input) = (Agent::new(), json!("x".repeat(500_000)));
    for (command, length) in [("echo ok", 3), ("cat", 500_003), ("sleep 300 <&0 & echo ok", 3)] {
        let hook = run(&agent, command, input.clone()).await.expect("it runs");
        assert_eq!((hook.exit_code, hook.stdout.len()), (Some(0), length));
    }
}

#[tokio::test]
async fn too_much_output_is_an_error() {
    for command in ["yes", "yes >&2", "head -c 1048577 /dev/zero"] {
        let error = run(&Agent::new(), command, json!({})).await.expect_err("it fails");
        assert!(error.to_string().contains("more than"));
    }
}

#[tokio::test]
async fn a_signal_gives_no_code() {
    assert_eq!(run(&Agent::new(), "kill -9 $$", json!({})).await.expect("it runs").exit_code, None);
}

#[tokio::test]
async fn dropping_the_future_kills_the_hook() {
    let agent = Agent::new();
    let id = tokio::select! {
        hook = run(&agent, "sleep 300 & echo $! > id; wait", json!({})) => panic!("{hook:?}"),
        id = id_in(agent.root.join("id")) => id,
    };
    assert!(!is_running(&id));
}
