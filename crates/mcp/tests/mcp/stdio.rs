use fleet_mcp::McpClients;
use fleet_protocol::{McpServer, ToolStatus};
use futures::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::{call, connect, error_of, run, tool, until};

async fn start(fault: &str) -> (McpClients, TempDir) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/server.py");
    let server = McpServer::Stdio {
        command: "python3".into(),
        args: [script, fault, "--token", "secret-two"].map(String::from).into(),
        env: [("KEY".into(), "secret-one".into())].into(),
    };
    let folder = TempDir::new().expect("a folder");
    (connect(server, folder.path(), None).await, folder)
}

/// The server's folder and variables, and the ids of its process and of a daemon that it starts.
async fn about(clients: &McpClients) -> Value {
    serde_json::from_str(&call(clients, "about", json!({})).await.text).expect("JSON")
}

fn running(about: &Value) -> usize {
    let ids = about["ids"].as_array().expect("ids");
    ids.iter().filter(|id| std::fs::read_link(format!("/proc/{id}/exe")).is_ok()).count()
}

#[tokio::test]
async fn a_server_gets_its_folder_and_variables_and_a_polite_end() {
    let (clients, folder) = start("none").await;
    let about = about(&clients).await;
    assert_eq!(about["cwd"], json!(folder.path().canonicalize().expect("its path")));
    assert_eq!(
        (&about["env"]["KEY"], &about["env"]["FLEET_TOKEN"]),
        (&json!("secret-one"), &Value::Null)
    );
    assert_eq!((running(&about), &clients.statuses()[0].error), (2, &None));
    clients.close().await;
    assert!(running(&about) == 0 && folder.path().join("goodbye").exists());
    assert_eq!(call(&clients, "about", json!({})).await.status, ToolStatus::Failed);
}

#[tokio::test]
async fn closing_kills_a_server_that_will_not_go() {
    let (clients, _folder) = start("stubborn").await;
    let about = about(&clients).await;
    clients.close().await;
    assert_eq!(running(&about), 0);
}

#[tokio::test]
async fn dropping_kills_a_server_whose_tools_are_kept() {
    let (clients, _folder) = start("stubborn").await;
    let (about, kept) = (about(&clients).await, tool(&clients, "about"));
    drop(clients);
    until(async || running(&about) == 0).await;
    assert_eq!(run(kept, json!({})).await.status, ToolStatus::Failed);
}

#[tokio::test]
async fn calls_overlap() {
    let (clients, _folder) = start("none").await;
    let holding = join_all((0..50).map(|_| call(&clients, "hold", json!({}))));
    let mut released = 0;
    let releasing = until(async || {
        released +=
            call(&clients, "release", json!({})).await.text.parse::<u32>().expect("a count");
        released == 50
    });
    assert!(tokio::join!(holding, releasing).0.iter().all(|output| output.text == "released"));
}

#[tokio::test]
async fn dropping_a_call_tells_the_server() {
    let (clients, _folder) = start("none").await;
    tokio::select! {
        biased;
        output = call(&clients, "hold", json!({})) => panic!("{}", output.text),
        output = call(&clients, "cancelled", json!({})) => assert_eq!(output.text, "0"),
    }
    until(async || call(&clients, "cancelled", json!({})).await.text == "1").await;
}

#[tokio::test]
async fn a_server_that_dies_fails_its_calls_though_a_daemon_holds_its_pipe() {
    let (clients, _folder) = start("none").await;
    let about = about(&clients).await;
    let (held, fatal) =
        tokio::join!(call(&clients, "hold", json!({})), call(&clients, "die", json!({})));
    for output in [held, fatal, call(&clients, "about", json!({})).await] {
        assert_eq!(output.status, ToolStatus::Failed);
        assert!(
            output.text.ends_with("(exit status: 1); its stderr ends: out of cheese"),
            "{}",
            output.text
        );
    }
    assert!(error_of(&clients).contains("out of cheese") && running(&about) == 0);
}

#[tokio::test]
async fn an_oversized_answer_fails_its_call_only() {
    let (clients, _folder) = start("none").await;
    let output = call(&clients, "flood", json!({})).await;
    assert!(
        output.status == ToolStatus::Failed && output.text.contains("limit"),
        "{:.300}",
        output.text
    );
    assert_eq!(call(&clients, "cancelled", json!({})).await.text, "0");
}

#[tokio::test]
async fn a_failed_start_gives_the_tail_of_stderr_without_secrets() {
    let error = error_of(&start("crash").await.0);
    assert!(
        error.contains("exit status: 1") && error.ends_with("bad key [hidden] or [hidden]"),
        "{error}"
    );
    assert!(error.len() < 2_000 && !error.contains('\n'));
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let server = McpServer::Stdio { command: "nonesuch".into(), args: Vec::new(), env: [].into() };
    let clients = connect(server, "/".as_ref(), None).await;
    assert!(error_of(&clients).starts_with("cannot start `nonesuch`: No such file"));
    assert!(clients.tools().is_empty());
}
