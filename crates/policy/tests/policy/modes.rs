//! The order of the checks, the modes, and the tools that are judged by name.

use fleet_policy::{Decision, Policy};
use fleet_protocol::{
    Behavior,
    PermissionMode::{self, AcceptEdits, BypassPermissions, DontAsk, Plan},
};
use serde_json::json;

use crate::project::{Outcome::*, Project};

const MODES: [PermissionMode; 5] =
    [PermissionMode::Default, AcceptEdits, DontAsk, Plan, BypassPermissions];

#[test]
fn the_table_of_modes() {
    for (tool, argument, outcomes) in [
        ("Read", "src/a.rs", [Run, Run, Run, Run, Run]),
        ("Bash", "ls", [Run, Run, Run, Run, Run]),
        ("Read", "../other/a", [Ask, Ask, Deny, Ask, Run]),
        ("Read", ".git/config", [Ask, Ask, Deny, Ask, Run]),
        ("Write", "src/a.rs", [Ask, Run, Deny, Ask, Run]),
        ("NotebookEdit", "a.ipynb", [Ask, Run, Deny, Ask, Run]),
        ("Write", "../other/a", [Ask, Ask, Deny, Ask, Run]),
        ("Write", ".claude/settings.json", [Ask, Ask, Deny, Ask, Run]),
        ("Edit", ".git/config", [Ask, Ask, Deny, Ask, Run]),
        ("Bash", "touch a", [Ask, Run, Deny, Ask, Run]),
        ("Bash", "rm a", [Ask, Run, Deny, Ask, Run]),
        ("Bash", "make", [Ask, Ask, Deny, Ask, Run]),
        ("WebFetch", "https://example.com", [Ask, Ask, Deny, Ask, Run]),
        ("WebSearch", "", [Ask, Ask, Deny, Ask, Run]),
        ("mcp__db__query", "", [Ask, Ask, Deny, Ask, Run]),
        ("AskUserQuestion", "", [Ask, Ask, Deny, Ask, Ask]),
    ] {
        for (mode, outcome) in MODES.into_iter().zip(outcomes) {
            Project::new().mode(mode).expect(outcome, tool, &[argument]);
        }
    }
}

#[test]
fn some_tools_need_no_approval_unless_a_rule_says_so() {
    for tool in
        ["Agent", "TodoWrite", "Skill", "ToolSearch", "StructuredOutput", "BashOutput", "KillShell"]
    {
        for mode in MODES {
            Project::new().mode(mode).expect(Run, tool, &["x"]);
        }
        Project::new().ask(tool).expect(Ask, tool, &["x"]);
    }
}

#[test]
fn deny_rules_beat_everything_and_ask_rules_everything_else() {
    for mode in MODES {
        let permissive =
            || Project::new().mode(mode).hook(Behavior::Allow).allow("Bash").ask("Bash(ls *)");
        permissive().deny("Bash(ls *)").expect(Deny, "Bash", &["ls"]);
        permissive().expect(if mode == DontAsk { Deny } else { Ask }, "Bash", &["ls"]);
    }
}

#[test]
fn a_hook_can_ask_or_approve_but_not_open_a_protected_path() {
    Project::new().mode(BypassPermissions).hook(Behavior::Ask).expect(Ask, "Read", &["a"]);
    Project::new().mode(BypassPermissions).hook(Behavior::Deny).expect(Deny, "Read", &["a"]);
    Project::new().mode(DontAsk).hook(Behavior::Allow).expect(Run, "Bash", &["make", "$TOOL x"]);
    (Project::new().hook(Behavior::Allow)).expect(Run, "Write", &["../other/a"]).expect(
        Ask,
        "Write",
        &[".git/config"],
    );
}

#[test]
fn plan_mode_heeds_approvals_only_for_reading() {
    let rules = "Bash Write mcp__db Read(//TOP/other/**) WebFetch";
    for project in [Project::new().allow(rules), Project::new().hook(Behavior::Allow)] {
        (project.mode(Plan))
            .expect(Ask, "Write", &["a"])
            .expect(Ask, "mcp__db__drop", &[""])
            .expect(Ask, "Bash", &["make", "ls > a", "export A=1", "cd ..", "ls &", "$X"])
            .expect(Run, "Bash", &["cat ../other/a", "cd src && ls"])
            .expect(Run, "mcp__db__query", &[""])
            .expect(Run, "WebFetch", &["https://example.com"])
            .expect(Run, "Read", &["../other/a"]);
    }
}

#[test]
fn the_ceiling_lowers_the_mode() {
    let mut project = Project::new().mode(BypassPermissions);
    project.permissions.ceiling = Some(AcceptEdits);
    project.expect(Ask, "Bash", &["make"]).expect(Run, "Write", &["a"]);
}

#[test]
fn a_denial_comes_only_from_a_deny_rule_and_names_it() {
    let project = Project::new().mode(DontAsk).deny("Bash(rm *)");
    let denial = |command| {
        project
            .with_call("Bash", &json!({"command": command}), |call| project.policy().denial(call))
    };
    assert_eq!(denial("make"), None);
    assert_eq!(denial("ls; rm  -f a").as_deref(), Some("The rule Bash(rm *) denies `rm -f a`."));
}

#[test]
fn input_of_the_wrong_shape_approves_nothing() {
    let project = Project::new().mode(AcceptEdits).allow("Bash(ls *) Edit(**) WebFetch(domain:*)");
    for tool in ["Bash", "Write", "WebFetch"] {
        for input in [json!({}), json!(["ls"]), json!({"command": 1, "file_path": 1, "url": 1})] {
            let decision = project.with_call(tool, &input, |call| project.policy().judge(call));
            assert!(matches!(decision, Decision::Ask { .. }), "{tool} {input}");
        }
    }
}

#[test]
fn the_suggested_rules_approve_the_call() {
    for (tool, argument, expected) in [
        ("Bash", "npm test --watch && ./run 'a b'", &["Bash(npm test *)", "Bash(./run 'a b')"][..]),
        ("Bash", "rm *.o", &[r"Bash(rm \*.o)"]),
        ("Bash", "make > log", &["Edit(./log)", "Bash(make)"]),
        ("Bash", "make $(nproc)", &[r"Bash(make $\(nproc\))"]),
        ("Write", "app/[id]/(a).ts", &[r"Edit(./app/\[id]/\(a\).ts)"]),
        ("Write", ".claude/x", &["Edit(./.claude/x)"]),
        ("WebFetch", "https://Example.com/a", &["WebFetch(domain:example.com)"]),
        ("mcp__db__drop", "", &["mcp__db__drop"]),
    ] {
        let Decision::Ask { suggested_rules, .. } = Project::new().decide(tool, argument) else {
            panic!("{argument} should ask");
        };
        assert_eq!(suggested_rules, expected);
        Project::new().allow(&suggested_rules.join(",")).expect(Run, tool, &[argument]);
    }
}

#[test]
fn a_policy_can_be_shared_between_threads() {
    let policy: Policy = Project::new().deny("Read(.env)").policy();
    assert!(std::thread::scope(|scope| scope.spawn(|| policy.hides_anything()).join().unwrap()));
}
