use fleet_testkit::Reply;
use serde_json::json;

use crate::support::{Machine, column, replying, run};

#[test]
fn tools_stay_in_the_workspace_unless_permissions_are_bypassed() {
    for mode in ["default", "acceptEdits", "dontAsk", "plan"] {
        let machine = Machine::new();
        std::fs::write(machine.path("home/secret"), "canary").unwrap();
        std::os::unix::fs::symlink("../home", machine.path("work/link")).unwrap();
        machine.write("inside.txt", "canary's cage\n");
        let reaching_out = Reply::tool("Read", json!({"file_path": machine.path("home/secret")}))
            .and_tool("Read", json!({"file_path": "link/secret"}))
            .and_tool("Grep", json!({"pattern": "canary", "path": ".."}))
            .and_tool("Grep", json!({"pattern": "canary", "output_mode": "content"}));
        let model = replying([reaching_out, Reply::text("Done.")]);
        let result =
            run(&mut machine
                .agent(&model, &["--permission-mode", mode, "--allowedTools=Read,Grep"]))
            .json(0);

        let results = model.calls()[1].request.tool_results();
        assert_eq!(
            results.iter().map(|result| result.is_error).collect::<Vec<_>>(),
            [true, true, true, false],
            "{mode}"
        );
        assert_eq!(results[3].text.trim(), "inside.txt:1:canary's cage");
        let mut denied = column(&result["permission_denials"], "tool_name");
        denied.sort_by_key(|name| name.as_str());
        assert_eq!(denied, ["Grep", "Read", "Read"]);
    }
}

#[test]
fn a_bad_call_is_an_error_that_the_model_can_read() {
    let bad = Reply::tool("Teleport", json!({}))
        .and_tool("Read", json!({"path": "a"}))
        .and_tool("Agent", json!({"prompt": "x"}));
    let model = replying([bad, Reply::text("Done.")]);
    run(&mut Machine::new().agent(&model, &[])).json(0);
    let results = model.calls()[1].request.tool_results();
    for (result, cause) in results.iter().zip(["Teleport", "path", "description"]) {
        assert!(result.is_error && result.text.contains(cause), "{}", result.text);
    }
    assert_eq!(results.len(), 3);
}

#[test]
fn a_gateways_headers_reach_the_model_and_not_the_tools() {
    let machine = Machine::new();
    let model = replying([Reply::tool("Bash", json!({"command": "env"})), Reply::text("Done.")]);
    let with = |headers| {
        run(machine
            .agent(&model, &["--allowedTools=Bash"])
            .env("ANTHROPIC_CUSTOM_HEADERS", headers))
    };
    with("X-Team: core\r\nX-Gateway-Key: canary:1234567890\n").json(0);

    let request = &model.calls()[1].request;
    assert_eq!(request.header("x-team"), Some("core"));
    assert_eq!(request.header("x-gateway-key"), Some("canary:1234567890"));
    assert!(!request.tool_results()[0].text.contains("canary"));
    assert!(with("no colon").stderr.contains("ANTHROPIC_CUSTOM_HEADERS must have"));
}
