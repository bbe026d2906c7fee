use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fleet_mcp::{McpClients, Relay};
use fleet_process::Environment;
use fleet_protocol::{McpServer, ToolOutput};
use fleet_tools::{Tool, ToolContext, Workspace};
use futures::FutureExt;
use serde_json::{Value, json};

/// Connects to one server, named `s`.
pub(crate) async fn connect(server: McpServer, folder: &Path, relay: Option<Relay>) -> McpClients {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let environment =
        Environment::new([("PATH".into(), path), ("FLEET_TOKEN".into(), "hunter2".into())]);
    McpClients::connect(&BTreeMap::from([("s".into(), server)]), folder, &environment, relay).await
}

/// Connects to a hosted server that answers `tools/list` with `list(cursor)`, and a call with its arguments.
pub(crate) async fn listing(list: impl Fn(&Value) -> Value + Send + Sync + 'static) -> McpClients {
    let relay: Relay = Arc::new(move |_, message| {
        let mut reply = answer(&message);
        if message["method"] == "tools/list" {
            reply["result"] = list(&message["params"]["cursor"]);
        }
        async { Ok(reply) }.boxed()
    });
    connect(McpServer::Hosted, Path::new("/"), Some(relay)).await
}

/// The reply of a server with one tool, `echo`, whose result is its arguments.
pub(crate) fn answer(message: &Value) -> Value {
    let result = match message["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": message["params"]["protocolVersion"],
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "test", "version": "1" }
        }),
        Some("tools/list") => {
            json!({ "tools": [{ "name": "echo", "inputSchema": { "type": "object" } }] })
        }
        _ => message["params"]["arguments"].clone(),
    };
    json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })
}

pub(crate) fn text_result(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

pub(crate) fn tool(clients: &McpClients, name: &str) -> Arc<dyn Tool> {
    let found =
        clients.tools().into_iter().find(|tool| tool.spec().name == format!("mcp__s__{name}"));
    found.unwrap_or_else(|| panic!("no {name} in {:?}", clients.statuses()))
}

pub(crate) async fn run(tool: Arc<dyn Tool>, input: Value) -> ToolOutput {
    let workspace =
        Workspace::open(Path::new(env!("CARGO_MANIFEST_DIR")), true).expect("a workspace");
    tool.run(input, &ToolContext::bare(workspace)).await
}

pub(crate) async fn call(clients: &McpClients, name: &str, input: Value) -> ToolOutput {
    run(tool(clients, name), input).await
}

pub(crate) fn error_of(clients: &McpClients) -> String {
    clients.statuses().remove(0).error.expect("an error")
}

pub(crate) async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.expect("the condition comes true");
}
