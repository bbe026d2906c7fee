use fleet_protocol::{AgentId, ToolStatus};
use fleet_shell::limits::MAX_RUNNING_COMMANDS;
use serde_json::json;

use crate::fixture::{Agent, is_running, until};

const SERVER: &str = "setsid sleep 300 & echo $!; wait";

#[tokio::test]
async fn output_comes_once_in_whole_characters_and_then_the_code() {
    let mut agent = Agent::new();
    agent.bash("cd sub; mkfifo gate; export A=first").await;
    let id = agent.start("printf \"$A\\xc3\"; read < gate; printf '\\xa9'; cd ..; exit 2").await;
    assert_eq!(agent.next_output(&id).await, "first");
    agent.bash("echo > gate").await;
    let output = agent.call("BashOutput", json!({ "bash_id": id, "wait": 60_000 })).await;
    assert_eq!((output.text.as_str(), &output.data["exitCode"]), ("Exit code 2\né", &json!(2)));
    assert!(output.remember.is_empty());
    let again = agent.call("BashOutput", json!({ "bash_id": id, "offset": 0 })).await;
    assert_eq!(again.text, "Exit code 2\nfirsté");
    assert!(
        agent.call("KillShell", json!({ "shell_id": id })).await.text.contains("already ended")
    );
}

#[tokio::test]
async fn killing_ends_the_children_too() {
    let mut agent = Agent::new();
    let id = agent.start(SERVER).await;
    let process = agent.next_output(&id).await;
    let output = agent.call("KillShell", json!({ "shell_id": id })).await;
    assert!(output.status == ToolStatus::Ok && !is_running(&process));
    assert!(agent.call("BashOutput", json!({ "bash_id": id })).await.text.starts_with("Stopped"));
}

#[tokio::test]
async fn an_agent_reaches_and_releases_only_its_own() {
    let mut agent = Agent::new();
    let id = agent.start(SERVER).await;
    let first = agent.next_output(&id).await;

    agent.context.agent = AgentId::new("two");
    for (tool, input) in
        [("BashOutput", json!({ "bash_id": id })), ("KillShell", json!({ "shell_id": id }))]
    {
        let output = agent.call(tool, input).await;
        assert!(output.status == ToolStatus::Failed && output.text.contains("restarted"));
    }
    let id = agent.start(SERVER).await;
    let second = agent.next_output(&id).await;
    agent.tools[0].release(&AgentId::new("two"));
    until(|| !is_running(&second)).await;
    assert!(is_running(&first));

    agent.tools.clear();
    until(|| !is_running(&first)).await;
}

#[tokio::test]
async fn only_so_many_run_at_once() {
    let mut agent = Agent::new();
    let mut id = String::new();
    for _ in 0..MAX_RUNNING_COMMANDS {
        id = agent.start("exec sleep 300").await;
    }
    let output =
        agent.call("Bash", json!({ "command": "touch ran", "run_in_background": true })).await;
    assert!(output.status == ToolStatus::Failed && output.text.contains(&id));
    agent.call("KillShell", json!({ "shell_id": id })).await;
    agent.start("true").await;
    assert!(!agent.root.join("ran").exists());
}
