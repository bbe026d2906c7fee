//! The audit of a fleet, and of one machine.

use std::fs;

use fleet_testkit::{Api, Reply, ScriptedModel, eventually};
use serde_json::{Value, json};

use crate::support::{
    Machine, assert_holds,
    cluster::{Joining, alone, assert_refuses, steer},
    replying, run,
    scripts::{bash, calling, delegate, hook, read, saying, stepping, write},
    wait_until,
};

/// Some fields of each line with this event, with spaces between.
fn fields(lines: &[Value], event: &str, names: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let row = |line: &Value| Vec::from_iter(names.iter().map(|name| text(&line[name]))).join(" ");
    lines.iter().filter(|line| line["event"] == event).map(row).collect()
}

fn audit(api: &Api, query: &str) -> Vec<Value> {
    let (status, text) = api.send(&format!("GET /v1/audit?{query}"), &[], "");
    assert_eq!(status, 200, "{text}");
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn it_says_who_started_approved_and_stopped_what_and_outlasts_a_restart() {
    let machine = Machine::new();
    let mark = machine.path("began");
    let sleep = format!("touch {}; sleep 500", mark.display());
    let model = stepping([write("a"), write("b"), bash(&sleep)]);
    let (admin, mut server) = alone(&model, &["--allow=commands"]);
    let (member, stranger) = (admin.as_new("member", "web"), admin.as_new("viewer", "ops"));
    let id = member.submit("Go\non", json!({"askForApproval": true}));
    let input = json!({"file_path": "c", "content": ""});
    for (api, answer) in [
        (&admin, json!({"behavior": "allow", "updatedInput": input})),
        (&member, json!({"behavior": "deny", "message": "Not b."})),
        (&member, json!({"behavior": "allow"})),
    ] {
        let asked = || Some(api.get("/v1/approvals")["approvals"][0]["id"].as_str()?.to_owned());
        api.call(&format!("POST /v1/approvals/{}", eventually("it asks", asked)), answer);
    }
    wait_until("the command runs", || mark.exists());
    let running =
        fields(&audit(&member, ""), "tool_call", &["tool", "decision", "decided_by", "result"]);
    assert_eq!(running[2], "Bash allowed approver null");
    (0..2).for_each(|_| steer(&admin, &id, "cancel", json!({})));
    member.result(&id);
    steer(&member, &id, "resume", json!({}));
    member.result(&id);
    steer(&admin, &id, "messages", json!({"prompt": "More"}));
    member.result(&id);

    let lines = audit(&member, "");
    assert!(lines.iter().all(|it| it["run"] == id && it["team"] == "web" && it["version"] == 1));
    assert_eq!(fields(&lines, "run_started", &["by", "title"]), ["member Go"]);
    assert_eq!(fields(&lines, "prompted", &["prompt"]), ["Go\non", "More"]);
    assert_eq!(
        ["run_cancelled", "run_resumed", "message_sent"].map(|it| fields(&lines, it, &["by"])),
        [["admin"], ["member"], ["admin"]]
    );
    assert_eq!(fields(&lines, "approval_answered", &["by"]), ["admin", "member", "member"]);
    let key = ["agent", "call", "tool", "decision"];
    assert_eq!(fields(&lines, "approval_answered", &key), fields(&lines, "tool_call", &key));
    assert_eq!(
        fields(&lines, "tool_call", &["tool", "decision", "decided_by", "result"]),
        [
            "Write allowed approver ok",
            "Write denied approver denied",
            "Bash allowed approver stopped"
        ]
    );
    assert_eq!(fields(&lines, "tool_call", &["reason"])[1], "Not b.");
    assert_eq!(fields(&lines, "tool_call", &["rewritten_input"])[0], input.to_string());

    let middle = lines[lines.len() / 2]["time"].as_str().unwrap();
    let halves = ["until", "since"].map(|end| audit(&member, &format!("{end}={middle}")));
    assert!(halves.iter().all(|half| !half.is_empty()) && halves.concat() == lines);
    assert_eq!(audit(&stranger, ""), [Value::Null; 0]);
    assert_refuses(&stranger, &format!("GET /v1/audit?id={id}"), Value::Null, 404, "no such");
    assert_refuses(&stranger, "GET /v1/audit?team=web", Value::Null, 403, "admin");
    assert_refuses(
        &member,
        "GET /v1/audit?since=yesterday",
        Value::Null,
        400,
        "since: write a day",
    );

    server.restart();
    let printed =
        run(machine.fleet(&model).at(&server.api()).args(["audit", "--since=2020-01-01"]));
    assert_eq!((printed.code, printed.json_lines()), (Some(0), lines));
}

#[test]
fn a_local_session_gives_the_reason_for_each_call_and_none_of_the_output() {
    let machine = Machine::with_repository(&[("a", "a secret"), ("key", "")]);
    let steps =
        [read("a"), read("key"), bash("true && make -v"), write("b"), delegate("Help", false)];
    let model =
        ScriptedModel::start(move |request| match (request.prompt().as_str(), request.turn()) {
            ("Help", 0) => calling([("Glob", json!({"pattern": "*"})), ("Nothing", json!({}))]),
            ("Help", _) | (_, 5) => Reply::text("Done."),
            (_, turn) => calling([steps[turn].clone()]),
        });
    let veto = hook("PreToolUse", "Glob", &saying(&json!({"decision": "block", "reason": "No."})));
    let rules = ["--allowedTools=Bash(make *)", "--disallowedTools=Read(key)", "--settings", &veto];
    let session = run(&mut machine.agent(&model, &rules)).json(0)["session_id"].take();
    let audit = |more: &[&str]| run(machine.fleet(&model).args(["audit", "--local"]).args(more));

    let printed = audit(&[]);
    let (lines, id) = (printed.json_lines(), session.as_str().unwrap());
    assert!(!printed.stdout.contains("a secret") && lines.iter().all(|line| line["run"] == id));
    let mut calls = fields(&lines, "tool_call", &["tool", "decision", "decided_by", "reason"]);
    calls.sort();
    assert_eq!(
        calls,
        [
            "Agent allowed rules It needs no approval.",
            "Bash allowed rules The rule Bash(make *) allows it.",
            "Glob denied hook Blocked by a hook: No.",
            "Nothing null null There is no tool named `Nothing`.",
            "Read allowed rules It needs no approval.",
            "Read denied rules The rule Read(key) denies `key`.",
            "Write denied rules `b` would be written, which no rule allows. Nobody is here to approve it, so it was denied.",
        ]
    );
    assert_eq!(fields(&lines, "agent_started", &["parent"]), ["null", id]);
    assert_eq!(audit(&[id]).stdout, printed.stdout);
    assert_eq!(audit(&["--until=2020-01-01"]).stdout, "");
    audit(&["other"]).assert_refused(1, "no such session");
    run(machine.fleet(&model).arg("audit")).assert_refused(1, "--local");
}

#[test]
fn a_damaged_journal_is_named_and_hides_no_other() {
    let (machine, model) = (Machine::new(), replying([Reply::text("Done.")]));
    let [first, _] = [(); 2].map(|()| run(&mut machine.agent(&model, &[])).json(0));
    let path = format!("journals/{}.jsonl", first["session_id"].as_str().unwrap());
    let path = machine.state_dir().join(path);
    fs::write(&path, fs::read_to_string(&path).unwrap() + "broken\n").unwrap();
    let lines =
        run(machine.fleet(&model).args(["audit", "--local", "--since=2020-01-01"])).json_lines();
    assert_holds(&json!(fields(&lines, "journal_unreadable", &["reason"])[0]), "damaged at line");
    assert_eq!(fields(&lines, "agent_ended", &["status"]), ["completed"]);
}

#[test]
fn a_hook_that_allows_a_call_is_quoted() {
    let (machine, model) = (Machine::new(), stepping([write("a")]));
    let verdict = json!({"hookEventName": "PreToolUse", "permissionDecision": "allow", "permissionDecisionReason": "Ticket 7."});
    let settings = hook("PreToolUse", "Write", &saying(&json!({"hookSpecificOutput": verdict})));
    run(&mut machine.agent(&model, &["--settings", &settings])).json(0);
    let lines = run(machine.fleet(&model).args(["audit", "--local"])).json_lines();
    assert_eq!(fields(&lines, "tool_call", &["decided_by", "reason"]), ["hook Ticket 7."]);
}

#[test]
fn a_call_that_kills_fleet_has_its_decision_before_and_after_the_resume() {
    let (machine, model) = (Machine::new(), stepping([bash("kill -9 $PPID; sleep 500")]));
    assert_eq!(run(&mut machine.agent(&model, &["--allowedTools=Bash"])).code, None);
    let calls = || {
        let lines = run(machine.fleet(&model).args(["audit", "--local"])).json_lines();
        fields(&lines, "tool_call", &["decision", "decided_by", "reason", "result"])
    };
    assert_eq!(calls(), ["allowed rules The rule Bash allows it. null"]);
    run(&mut machine.agent(&model, &["--continue"])).json(0);
    assert_eq!(calls(), ["allowed rules The rule Bash allows it. stopped"]);
}
