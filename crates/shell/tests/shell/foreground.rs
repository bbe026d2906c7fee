use fleet_protocol::ToolStatus;
use fleet_shell::limits::MAX_COMMAND_BYTES;
use serde_json::json;

use crate::fixture::{Agent, environment, id_in, is_running};

#[test]
fn the_specs_are_small_and_only_reading_is_read_only() {
    let specs: Vec<_> = Agent::new().tools.iter().map(|tool| tool.spec()).collect();
    let kinds: Vec<_> = specs.iter().map(|spec| (spec.name.as_str(), spec.read_only)).collect();
    assert_eq!(kinds, [("Bash", false), ("BashOutput", true), ("KillShell", false)]);
    let bytes = json!(specs).to_string().len();
    assert!(bytes <= 1_550, "{bytes}");
}

#[tokio::test]
async fn streams_are_merged_in_order_and_stdin_is_empty() {
    for mut agent in Agent::in_both_shells() {
        let output = agent.bash("echo a; echo b >&2; read x || echo c $# # a comment").await;
        assert_eq!((output.text.as_str(), output.status), ("a\nb\nc 0", ToolStatus::Ok));
        assert_eq!(output.data, json!({ "interrupted": false, "exitCode": 0 }));
        assert!(output.remember.is_empty());
        assert!(!agent.output_dir.exists());
    }
}

#[tokio::test]
async fn a_failure_starts_with_its_code() {
    let mut agent = Agent::new();
    for (command, text) in [
        ("echo oops; exit 3", "Exit code 3\noops"),
        ("false", "Exit code 1\n(no output)"),
        ("true\nnonesuch", "Exit code 127\nbash: line 2: nonesuch: command not found"),
        ("--help", "Exit code 127\nbash: line 1: --help: command not found"),
        ("kill -9 0", "Exit code 137 (killed by signal 9)\n(no output)"),
    ] {
        let output = agent.bash(command).await;
        assert_eq!((output.text.as_str(), output.status), (text, ToolStatus::Failed));
    }
    assert!(agent.bash("echo 'unclosed").await.text.starts_with("Exit code 2\n"));
}

#[tokio::test]
async fn a_command_arrives_exactly_at_any_allowed_size() {
    let body = "'\"\\ $x `y` é\r\t%s\n".repeat(20_000);
    for mut agent in Agent::in_both_shells() {
        agent.bash(&format!("/bin/cat > file <<'END'\n{body}END")).await;
        assert!(std::fs::read_to_string(agent.root.join("file")).expect("the file") == body);
    }
}

#[tokio::test]
async fn bad_input_is_named() {
    let mut agent = Agent::new();
    for (input, cause) in [
        (json!({ "command": " " }), "empty"),
        (json!({ "command": "a\0b" }), "NUL"),
        (json!({ "command": "x".repeat(MAX_COMMAND_BYTES + 1) }), "is over"),
        (json!({ "command": "true", "timeout": 600_001 }), "`timeout`"),
        (json!({ "command": "true", "timeout": 0 }), "`timeout`"),
        (json!({ "command": "true", "shell": "zsh" }), "`shell`"),
    ] {
        let output = agent.call("Bash", input).await;
        assert!(
            output.status == ToolStatus::Failed && output.text.contains(cause),
            "{}",
            output.text
        );
    }
}

#[tokio::test]
async fn no_credential_and_no_start_up_file_reaches_a_command() {
    let mut agent = Agent::with(environment().with([("BASH_ENV".into(), "rc".into())]));
    std::fs::write(agent.root.join("rc"), "echo sourced").expect("a file");
    assert_eq!(agent.bash("echo $BASE ${ANTHROPIC_API_KEY-none}").await.text, "given none");
}

#[tokio::test]
async fn a_timeout_ends_the_children_and_keeps_the_output() {
    let command = "setsid sleep 300 & echo $!; sleep 300";
    let output = Agent::new().call("Bash", json!({ "command": command, "timeout": 2_000 })).await;
    let (status, id) = output.text.split_once('\n').expect("two lines");
    assert!(status.starts_with("Command timed out after 2000 ms"));
    assert_eq!(output.data, json!({ "interrupted": true, "exitCode": null }));
    assert!(output.status == ToolStatus::Failed && !is_running(id));
}

#[tokio::test]
async fn a_child_that_holds_the_pipe_is_killed_with_a_note() {
    let output = Agent::new().bash("sleep 300 & echo $!").await;
    let (id, note) = output.text.split_once("\n\n").expect("a note");
    assert!(
        output.status == ToolStatus::Ok && note.contains("run_in_background") && !is_running(id)
    );
}

#[tokio::test]
async fn dropping_a_call_kills_its_command() {
    let mut agent = Agent::new();
    let file = agent.root.join("id");
    let id = tokio::select! {
        output = agent.bash("sleep 300 & echo $! > id; wait") => panic!("{}", output.text),
        id = id_in(file) => id,
    };
    assert!(!is_running(&id));
}

#[tokio::test]
async fn a_command_arrives_byte_for_byte() {
    let text = "\u{1}a\u{7f}\\ \t\n\r é\u{1}\u{1}".repeat(500);
    for mut agent in Agent::in_both_shells() {
        agent.bash(&format!("printf %s '{text}' >copy")).await;
        assert_eq!(std::fs::read_to_string(agent.root.join("copy")).unwrap(), text);
    }
}

#[tokio::test]
async fn a_command_that_closes_every_spare_descriptor_still_succeeds() {
    let output =
        Agent::new().bash("for f in {3..255}; do eval \"exec $f>&-\"; done; echo done").await;
    assert_eq!(output.text.trim_end(), "done");
}
