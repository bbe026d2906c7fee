//! The permission rules, through the real loop.

use std::sync::{Arc, Mutex};

use fleet_sdk::{
    Approval, Behavior, HookEvent, HookMatcher, HookOutput, Options, PermissionMode,
    PermissionUpdate, can_use_tool,
};
use serde_json::json;

use crate::support::{Machine, replying, run, scripts::*};

fn furnished() -> Machine {
    let machine = Machine::new();
    for path in ["a.txt", "src/deep/b.txt", "../home/outside.txt", ".env", "sub/.env"] {
        machine.write(path, "canary\n");
    }
    machine
}

#[test]
fn each_mode() {
    for (mode, expected) in [
        ("default", "yynnnnnn"),
        ("acceptEdits", "yynynnyn"),
        ("dontAsk", "yynnnnnn"),
        ("plan", "yynnnnnn"),
        ("bypassPermissions", "yyyyyyyy"),
    ] {
        let machine = furnished();
        let steps = [
            read("a.txt"),
            bash("ls"),
            read("../home/outside.txt"),
            write("new.txt"),
            write("../home/new.txt"),
            write(".claude/settings.json"),
            bash("touch made"),
            bash("uname -a > /dev/null; sh ./nothing"),
        ];
        assert_eq!(
            machine.verdicts(steps, &["--permission-mode", mode, "--sandbox=none"]),
            expected,
            "{mode}"
        );
        let written = ["new.txt", "../home/new.txt", ".claude/settings.json"]
            .map(|path| if machine.read(path).is_empty() { 'n' } else { 'y' });
        assert_eq!(String::from_iter(written), expected[3..6], "{mode}");
    }
}

#[test]
fn bypass_runs_on_the_host_only_when_told_that_it_is_contained() {
    let (model, machine) = (replying([fleet_testkit::Reply::text("Hello.")]), Machine::new());
    let bypass = ["--permission-mode=bypassPermissions", "--sandbox-image=fleet-test:none"];
    run(&mut machine.agent(&model, &bypass)).assert_refused(1, "Docker");
    assert_eq!(model.calls().len(), 0);
    run(machine.agent(&model, &bypass).env("IS_SANDBOX", "1")).json(0);
}

#[test]
fn bash_rules_judge_every_command() {
    let covered = [
        "npm",
        "npm test",
        "npm test \"a && b\"",
        "npm test && npm run b",
        "timeout 5 npm test",
        "npm test > /dev/null 2>&1",
    ];
    let beyond = [
        "npm test && curl x",
        "npm test; curl x",
        "FOO=1 npm test",
        "../bin/npm test",
        "npm test $(curl x)",
        "npm test > file",
    ];
    let steps =
        || covered.iter().chain(&beyond).map(|command| bash(&format!("false && {command}")));
    let machine = Machine::new();
    for rule in ["Bash(npm *)", "Bash(npm:*)"] {
        assert_eq!(
            machine.verdicts(steps(), &["--allowedTools", rule, "Bash(false)"]),
            "yyyyyynnnnnn",
            "{rule}"
        );
        let hidden = [
            bash("false && bash -c \"npm test\""),
            bash("false && $(echo npm) test"),
            bash("false && npmx"),
        ];
        assert_eq!(
            machine.verdicts(
                steps().chain(hidden),
                &["--allowedTools=Bash", "--disallowedTools", rule]
            ),
            "nnnnnnnnnnnnnny",
            "{rule}"
        );
    }
    assert_eq!(
        furnished().verdicts([bash("cat a.txt | wc -l"), bash("cat ../home/outside.txt")], &[]),
        "yn"
    );
}

#[test]
fn path_rules() {
    let machine = furnished();
    let steps = || {
        [
            write("src/deep/new.txt"),
            write("notes.md"),
            write("../home/new.md"),
            write(".git/config"),
        ]
    };
    assert_eq!(machine.verdicts(steps(), &["--allowedTools=Edit(src/**)"]), "ynnn");
    assert_eq!(machine.verdicts(steps(), &["--allowedTools=Edit(*.md)"]), "nynn");
    assert_eq!(
        machine.verdicts(
            steps().into_iter().chain([read("../home/outside.txt")]),
            &["--allowedTools=Write,Read"]
        ),
        "yynnn"
    );
    let outside = format!("Read(/{}/**)", machine.path("home").display());
    for arguments in [["--allowedTools", &outside], ["--add-dir", "../home"]] {
        assert_eq!(
            machine.play([read("../home/outside.txt")], &arguments)[0].text.trim(),
            "1\tcanary"
        );
    }
}

#[test]
fn a_read_deny_rule_hides_a_file_from_every_tool() {
    let machine = furnished();
    std::os::unix::fs::symlink(".env", machine.path("work/link")).unwrap();
    let arguments =
        ["--disallowedTools=Read(.env)", "--permission-mode=bypassPermissions", "--sandbox=none"];
    assert_eq!(
        machine.verdicts(
            [read(".env"), read("sub/.env"), read("link"), write(".env"), bash("cat .env")],
            &arguments
        ),
        "nnnnn"
    );
    let found = machine.play([("Grep", json!({"pattern": "canary"}))], &arguments).remove(0).text;
    assert!(found.contains("a.txt") && !found.contains(".env"), "{found}");
}

#[test]
fn a_bare_deny_rule_or_a_tool_list_takes_tools_away_and_an_allow_rule_does_not() {
    let offered = |arguments: &[&str]| {
        let model = stepping([]);
        run(&mut Machine::new().agent(&model, arguments)).json(0);
        last_request(&model).tool_names().join(" ")
    };
    assert_eq!(offered(&["--tools=Read,Task"]), "Read Agent");
    assert_eq!(offered(&["--tools="]), "");
    assert_eq!(offered(&["--allowedTools=Read"]), offered(&[]));
    assert!(!offered(&["--disallowedTools=Bash"]).contains("Bash"));
}

#[test]
fn an_ask_rule_beats_an_allow_rule_a_hook_and_bypass() {
    let mut settings: serde_json::Value =
        hook("PreToolUse", "", &saying(&json!({"decision": "approve"}))).parse().unwrap();
    settings["permissions"] = json!({"ask": ["Bash(touch a)"], "deny": ["Bash(touch b)"]});
    let steps = [bash("touch a"), bash("touch b"), bash("touch c")];
    let arguments = [
        "--settings",
        &settings.to_string(),
        "--allowedTools=Bash",
        "--permission-mode=bypassPermissions",
        "--sandbox=none",
    ];
    assert_eq!(Machine::new().verdicts(steps.clone(), &arguments), "nny");
    assert_eq!(
        Machine::new().verdicts(steps, &arguments[..2]),
        "nny",
        "a hook's approval is enough for the rest"
    );
}

#[tokio::test]
async fn the_callback_decides_what_is_left_and_its_rewrites_are_judged_again() {
    let (machine, asked) = (Machine::new(), Arc::new(Mutex::new(Vec::new())));
    let model = stepping(
        [
            "ls",
            "touch refused",
            "touch moved",
            "touch smuggled",
            "touch boom",
            "touch always",
            "touch later",
        ]
        .map(bash),
    );
    let log = asked.clone();
    let callback = can_use_tool(move |request| {
        let name = request.input["command"].as_str().unwrap().replace("touch ", "");
        log.lock().unwrap().push(name.clone());
        let allow = |command: Option<&str>, updated_permissions| Approval::Allow {
            updated_input: command.map(|command| json!({"command": command})),
            updated_permissions,
        };
        std::future::ready(match name.as_str() {
            "moved" => allow(Some("touch elsewhere"), vec![]),
            "smuggled" => allow(Some("mkdir smuggled"), vec![]),
            "boom" => panic!("injected fault"),
            "always" => allow(
                None,
                vec![PermissionUpdate::AddRules(Behavior::Allow, vec!["Bash(touch *)".into()])],
            ),
            _ => Approval::deny("Not that one."),
        })
    });
    let options = Options {
        can_use_tool: callback,
        disallowed_tools: vec!["Bash(mkdir *)".into()],
        ..machine.options(&model)
    };
    messages("Go", options).await;

    assert_eq!(
        *asked.lock().unwrap_or_else(|poisoned| poisoned.into_inner()),
        ["refused", "moved", "smuggled", "boom", "always"]
    );
    let mut made: Vec<_> =
        machine.path("work").read_dir().unwrap().map(|file| file.unwrap().file_name()).collect();
    made.sort();
    assert_eq!(made, ["always", "elsewhere", "later"]);
    assert_eq!(results(&model)[1].text, "Not that one.");
}

#[tokio::test]
async fn the_callback_can_approve_a_path_outside_or_stop_the_run_but_not_turn_on_bypass() {
    let machine = furnished();
    let model = stepping([read("../home/outside.txt"), bash("sh ./stop"), bash("ls")]);
    let callback = can_use_tool(|request| async move {
        match request.tool_name.as_str() {
            "Read" => Approval::Allow {
                updated_input: None,
                updated_permissions: vec![PermissionUpdate::SetMode(
                    PermissionMode::BypassPermissions,
                )],
            },
            _ => Approval::Deny { message: "Stop.".into(), interrupt: true },
        }
    });
    let all = messages("Go", Options { can_use_tool: callback, ..machine.options(&model) }).await;
    assert_eq!(
        (all.last().unwrap()["terminal_reason"].as_str(), model.calls().len()),
        (Some("aborted_tools"), 2)
    );
    assert_eq!(results(&model)[0].text.trim(), "1\tcanary");
}

#[tokio::test]
async fn only_the_user_answers_the_models_questions() {
    let options = [
        json!({"label": "Red", "description": "Warm"}),
        json!({"label": "Blue", "description": "Cold"}),
    ];
    let questions = json!([{"question": "Colour?", "header": "Colour", "options": options, "multiSelect": false}]);
    let ask =
        ("AskUserQuestion", json!({"questions": questions, "answers": {"Colour?": "Forged"}}));
    let (machine, model) = (Machine::new(), stepping([ask]));
    let callback = can_use_tool(|mut request| async move {
        assert!(request.input.get("answers").is_none());
        request.input["answers"] = json!({"Colour?": "Blue"});
        Approval::Allow { updated_input: Some(request.input), updated_permissions: vec![] }
    });
    messages("Go", Options { can_use_tool: callback, ..machine.options(&model) }).await;
    assert!(results(&model)[0].text.contains("Blue"), "{}", results(&model)[0].text);
}

#[tokio::test]
async fn a_rewrite_that_the_journal_could_not_read_back_is_denied() {
    let deep = json!({"file_path": "a", "content": "", "more": nested(126)});
    let approval =
        Approval::Allow { updated_input: Some(deep.clone()), updated_permissions: vec![] };
    let output = HookOutput { updated_input: Some(deep), allow: true, ..HookOutput::default() };
    let approver = can_use_tool(move |_| std::future::ready(approval.clone()));
    let hook =
        HookMatcher::new(HookEvent::PreToolUse, "", move |_| std::future::ready(output.clone()));
    for (can_use_tool, hooks) in [(approver, vec![]), (None, vec![hook])] {
        let (machine, model) = (Machine::new(), stepping([write("a")]));
        messages("Go", Options { can_use_tool, hooks, ..machine.options(&model) }).await;
        assert!(results(&model)[0].text.contains("levels") && !machine.path("work/a").exists());
        let sessions = fleet_sdk::sessions::list(&machine.state_dir(), 1).await.unwrap();
        assert_eq!(sessions[0].status, "completed");
    }
}
