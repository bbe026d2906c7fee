use fleet_testkit::{Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, python_program, run, scripts::*};

pub(super) fn fixture_server(fillers: usize) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/mcp_server.py");
    json!({"mcpServers": {"fixture": {"command": python_program("python"), "args": [script, fillers.to_string()]}}}).to_string()
}

#[test]
fn a_real_server_works() {
    let machine = Machine::with_repository(&[("a.txt", "one\n")]);
    machine.write("a.txt", "two\n");
    let config =
        json!({"mcpServers": {"git": {"command": python_program("mcp-server-git")}}}).to_string();
    let steps = [
        ("mcp__git__git_diff_unstaged", json!({"repo_path": "."})),
        ("mcp__git__git_add", json!({"repo_path": ".", "files": ["a.txt"]})),
    ];
    let results = machine.play(steps, &["--mcp-config", &config, "--allowedTools=mcp__git"]);
    assert!(results[0].text.contains("+two"), "{}", results[0].text);
    assert_eq!(machine.git(&["status", "--porcelain"]), "M  a.txt\n");
    machine.assert_no_process_is_left();
}

#[test]
fn rules_name_a_server_or_one_of_its_tools_and_plan_mode_minds_the_hint() {
    for (rights, expected) in [
        (&[][..], "nn"),
        (&["--allowedTools=mcp__fixture"], "yy"),
        (&["--allowedTools=mcp__fixture__look"], "yn"),
        (&["--allowedTools=mcp__fixture__*", "--permission-mode=plan"], "yn"),
    ] {
        let steps = ["mcp__fixture__look", "mcp__fixture__change"].map(|tool| (tool, json!({})));
        assert_eq!(
            Machine::new()
                .verdicts(steps, &[&["--mcp-config", &fixture_server(0)], rights].concat()),
            expected,
            "{rights:?}"
        );
    }
}

#[test]
fn a_server_that_fails_is_reported_and_the_run_goes_on() {
    let config = json!({"mcpServers": {"broken": {"command": "sh", "args": ["-c", "echo No licence. >&2"]}}}).to_string();
    let lines = run(&mut Machine::new()
        .agent(&stepping([]), &["--mcp-config", &config, "--output-format=stream-json"]))
    .json_lines();
    assert_eq!(
        (kinds(&lines).as_str(), &lines[0]["mcp_servers"][0]["status"]),
        ("init informational assistant success", &json!("failed"))
    );
}

#[test]
fn a_large_set_of_tools_is_loaded_on_demand() {
    let model = stepping([
        ("ToolSearch", json!({"query": "topic150."})),
        ("mcp__fixture__filler_150", json!({})),
        read("a"),
    ]);
    run(&mut Machine::new()
        .agent(&model, &["--mcp-config", &fixture_server(200), "--allowedTools=mcp__fixture"]))
    .json(0);
    let (calls, results) = (model.calls(), results(&model));
    let loaded = |turn: usize| {
        calls[turn]
            .request
            .tool_names()
            .into_iter()
            .filter(|name| name.starts_with("mcp__"))
            .collect::<Vec<_>>()
    };
    assert_eq!((loaded(0), loaded(1)), (vec![], vec!["mcp__fixture__filler_150"]));
    assert!(
        calls[0].request.bytes() < 20_000 && results[1].text.starts_with("filler_150"),
        "{}",
        results[1].text
    );
}

#[test]
fn fifty_subagents_share_one_server_that_has_no_key_and_leave_no_process() {
    let model = ScriptedModel::start(|request| match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => calling((0..50).map(|_| delegate("Look", false))),
        ("Look", 0) => calling([
            ("mcp__fixture__look", json!({})),
            ("Bash", json!({"command": "sleep 600", "run_in_background": true})),
        ]),
        _ => Reply::text(request.tool_results().remove(0).text),
    });
    let machine = Machine::new();
    run(&mut machine
        .agent(&model, &["--mcp-config", &fixture_server(0), "--allowedTools=mcp__fixture,Bash"]))
    .json(0);
    let reports = last_request(&model).tool_results();
    assert!(
        reports.len() == 50
            && reports
                .iter()
                .all(|report| report.text == reports[0].text && report.text.ends_with("key None"))
    );
    machine.assert_no_process_is_left();
}

#[test]
fn a_deny_rule_holds_for_a_server_whose_name_had_to_be_changed() {
    let (model, config) = (stepping([]), fixture_server(0).replace(r#""fixture""#, r#""db.prod""#));
    run(&mut Machine::new()
        .agent(&model, &["--mcp-config", &config, "--disallowedTools=mcp__db.prod__change"]))
    .json(0);
    assert_eq!(
        last_request(&model)
            .tool_names()
            .iter()
            .filter(|name| name.starts_with("mcp__"))
            .collect::<Vec<_>>(),
        [&"mcp__db_prod__look"]
    );
}
