use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use fleet_testkit::{Reply, ScriptedModel};
use serde_json::json;

use crate::support::{Machine, SONNET, nanos, run, scripts::*};

/// Serves one page once, and returns its address.
fn one_page() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        let page = "<h1>Prices</h1><script>track()</script><p>Tea costs 3.</p>";
        write!(
            stream,
            "HTTP/1.1 200 OK\r\ncontent-type: text/html\r\ncontent-length: {}\r\n\r\n{page}",
            page.len()
        )
        .unwrap();
    });
    address
}

/// The root takes one step, and any helper answers.
fn with_helper(step: Step) -> ScriptedModel {
    ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
        ("Go", 0) => calling([step.clone()]),
        ("Go", _) => Reply::text(request.tool_results().remove(0).text),
        _ => Reply::text("Three."),
    })
}

#[test]
fn a_fetch_needs_a_rule_and_a_private_host_needs_configuring() {
    let (machine, address) = (Machine::new(), one_page());
    let fetch =
        ("WebFetch", json!({"url": format!("http://{address}/"), "prompt": "What does tea cost?"}));
    let allowed = ["--allowedTools=WebFetch(domain:127.0.0.1)"];
    assert_eq!(machine.verdicts([fetch.clone()], &allowed), "n");
    machine.write(
        "../home/.config/fleet/fleet.toml",
        format!("version = 1\n[web]\nprivate_hosts = [\"{address}\"]\n"),
    );
    assert_eq!(
        machine.verdicts([fetch.clone()], &["--allowedTools=WebFetch(domain:example.com)"]),
        "n"
    );

    let model = with_helper(fetch);
    let lines =
        run(machine.agent(&model, &allowed).arg("--output-format=stream-json")).json_lines();
    assert_eq!(kinds(&lines), "init assistant user assistant success");
    assert_eq!(
        (&lines[4]["result"], nanos(&lines[4]["total_cost_usd"])),
        (&json!("Three."), model.bill())
    );
    let reader = &model.calls()[1].request;
    assert!(
        reader.tool_names().is_empty()
            && reader.prompt().contains("# Prices")
            && !reader.prompt().contains("track()")
    );
}

#[test]
fn a_search_is_a_call_of_its_own_that_holds_an_allowance() {
    let (machine, model) = (
        Machine::new(),
        with_helper(("WebSearch", json!({"query": "tea", "allowed_domains": ["example.com"]}))),
    );
    let search = |budget| {
        run(&mut machine.agent(&model, &["--allowedTools=WebSearch", "--model", SONNET, budget]))
    };
    assert_eq!(
        (search("--max-budget-usd=0.4").json(1)["subtype"].as_str(), model.calls().len()),
        (Some("error_max_budget_usd"), 1)
    );
    assert_eq!(search("--max-budget-usd=1").json(0)["result"], "Three.");
    let tool = json!({"type": "web_search_20250305", "name": "web_search", "max_uses": 5, "allowed_domains": ["example.com"]});
    assert_eq!(model.calls()[2].request.body()["tools"], json!([tool]));
}
