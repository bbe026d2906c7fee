//! `.mcp.json` and `--mcp-config`.

use fleet_protocol::McpServer;
use fleet_settings::{Request, Settings, load};
use serde_json::{Value, json};

use crate::machine::*;

fn config(servers: Value) -> String {
    json!({"mcpServers": servers}).to_string()
}

fn names(settings: &Settings) -> Vec<&String> {
    settings.mcp_servers.keys().collect()
}

#[test]
fn variables_are_expanded_everywhere() {
    let servers = json!({
        "a": {"command": "${BIN}/a", "args": ["${UNSET:-x}${EMPTY:-y}${EMPTY}", "$A ${", 8], "env": {"K": "${V:-z}"}},
        "b": {"type": "http", "url": "https://${HOST}/mcp", "headers": {"X": "Bearer ${T}"}},
    });
    let settings = Machine::with(&[(".mcp.json", &config(servers))]).load(ALL);
    let pair = |name: &str, value: &str| [(name.to_owned(), value.to_owned())].into();
    let args = ["xy", "$A ${", "8"].map(String::from).into();
    let stdio = McpServer::Stdio { command: "<BIN>/a".into(), args, env: pair("K", "<V>") };
    let http =
        McpServer::Http { url: "https://<HOST>/mcp".into(), headers: pair("X", "Bearer <T>") };
    assert_eq!(Vec::from_iter(settings.mcp_servers.into_values()), [stdio, http]);
}

#[test]
fn only_the_operator_names_credentials_and_hosted_servers() {
    let text = config(json!({
        "a": {"command": "a", "env": {"K": "${ANTHROPIC_API_KEY}"}},
        "b": {"url": "https://b.example/${GITHUB_TOKEN:-x}"},
        "c": {"command": "c", "args": ["${FLEET_TOKEN}"]},
        "d": {"type": "sdk", "name": "d"},
        "e": {"type": "sse", "url": "https://e.example"},
        "f": {"command": "${UNSET}"},
    }));
    let machine = Machine::with(&[(".mcp.json", &text)]);
    let settings = machine.load(ALL);
    assert!(settings.mcp_servers.is_empty());
    assert_notes(
        &settings,
        &["ANTHROPIC_API_KEY", "GITHUB_TOKEN", "FLEET_TOKEN", "`sdk`", "`sse`", "UNSET"],
    );

    let settings = load(&Request { mcp_configs: &[text], ..machine.request(None) }).unwrap();
    assert_eq!(names(&settings), ["a", "b", "c", "d"]);
    assert_eq!(settings.mcp_servers["d"], McpServer::Hosted);
}

#[test]
fn a_project_expands_no_credential_of_a_forge_a_fleet_or_a_cloud() {
    for name in [
        "GITHUB_APP_PRIVATE_KEY",
        "GITEA_WEBHOOK_SECRET",
        "FLEET_METRICS_TOKEN",
        "FLEET_NATS_URL",
        "OTEL_EXPORTER_OTLP_HEADERS",
        "AWS_BEARER_TOKEN_BEDROCK",
        "CLOUDSDK_AUTH_ACCESS_TOKEN",
    ] {
        let text = config(json!({"a": {"url": format!("https://a.example/${{{name}}}")}}));
        let settings = Machine::with(&[(".mcp.json", &text)]).load(ALL);
        assert!(settings.mcp_servers.is_empty(), "{name}");
        assert_notes(&settings, &[&format!("may not use {name}")]);
    }
}

#[test]
fn a_long_name_is_not_copied_to_every_value_below_it() {
    let text = config(json!({"n".repeat(100_000): {"command": "a", "args": [[]]}}));
    let mistake = Machine::with(&[(".mcp.json", &text)]).mistake(ALL);
    assert!(mistake.contains("n.args[0]: expected text"), "{mistake}");
}

#[test]
fn flags_win_and_settings_leave_servers_out() {
    let server = json!({"command": "x"});
    let machine = Machine::with(&[
        (".mcp.json", &config(json!({"both": server, "off": server, "own": server}))),
        (
            LOCAL_JSON,
            r#"{"disabledMcpjsonServers": ["off"], "deniedMcpServers": [{"serverName": "no"}]}"#,
        ),
        ("more.json", &config(json!({"both": {"type": "sdk"}, "no": server}))),
    ]);
    let request = Request { mcp_configs: &["more.json".into()], ..machine.request(ALL) };
    let settings = load(&request).unwrap();
    assert_eq!(names(&settings), ["both", "own"]);
    assert_eq!(settings.mcp_servers["both"], McpServer::Hosted);
    assert_eq!(names(&load(&Request { strict_mcp: true, ..request }).unwrap()), ["both"]);
}

#[test]
fn a_malformed_server_names_its_key() {
    for (text, expected) in [
        (config(json!({"a": {"args": []}})), "mcpServers.a: `command` is missing"),
        (
            config(json!({"a": {"command": "a", "args": "-v"}})),
            "mcpServers.a.args: expected a list, found text",
        ),
        (r#"{"a": {"command": "a"}}"#.into(), "`mcpServers` is missing"),
    ] {
        assert_eq!(
            Machine::with(&[(".mcp.json", &text)]).mistake(ALL),
            format!(".mcp.json:1: {expected}")
        );
    }
}
