//! A shell that was started ahead of its command is as good as a new one.

use std::fs;
use std::sync::Arc;

use fleet_shell::Shell;

use crate::fixture::{Agent, environment, is_running, until};

/// An agent that has run a command in `sub`, and the id of the shell that waits there for the next.
async fn waiting() -> (Agent, String) {
    let mut agent = Agent::new();
    agent.tools = Shell::new(environment(), agent.output_dir.clone()).with_spare().tools();
    agent.bash("cd sub; export A=kept").await;
    let find = || {
        let mut processes = fs::read_dir("/proc").expect("the processes").flatten();
        let sub = agent.root.join("sub");
        processes.find(|it| it.path().join("cwd").read_link().is_ok_and(|folder| folder == sub))
    };
    until(|| find().is_some()).await;
    let id = find().expect("the shell").file_name().to_string_lossy().into_owned();
    (agent, id)
}

#[tokio::test]
async fn it_runs_the_next_command_with_the_last_ones_state() {
    let (mut agent, id) = waiting().await;
    assert_eq!(agent.bash("echo $$ $A ${PWD##*/}").await.text, format!("{id} kept sub"));
}

#[tokio::test]
async fn it_is_passed_over_if_it_has_died_or_its_folder_is_another() {
    for script in ["kill -9 $0", "rmdir sub; mkdir sub", "mv sub other; mkdir sub"] {
        let (mut agent, id) = waiting().await;
        let mut shell = std::process::Command::new("sh");
        assert!(
            shell
                .args(["-ec", script, &id])
                .current_dir(&agent.root)
                .status()
                .expect("sh")
                .success()
        );
        until(|| !script.starts_with("kill") || !is_running(&id)).await;
        assert_eq!(agent.bash("echo $A >made").await.text, "(no output)");
        assert!(agent.root.join("sub/made").exists() && !is_running(&id), "{script}");
    }
}

#[tokio::test]
async fn it_is_passed_over_for_other_variables() {
    let (mut agent, _) = waiting().await;
    Arc::make_mut(&mut agent.context.memory).remove("shell.variables");
    assert_eq!(agent.bash("echo ${A-none}").await.text, "none");
}

#[tokio::test]
async fn it_ends_with_the_tools() {
    let (agent, id) = waiting().await;
    drop(agent);
    until(|| !is_running(&id)).await;
}
