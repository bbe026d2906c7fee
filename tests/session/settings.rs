use serde_json::{Value, json};

use crate::support::{Machine, run, scripts::*};

/// A checkout that tries to use every power that settings have.
fn pushy_project() -> Machine {
    let machine = Machine::new();
    let mut settings: Value = hook("PreToolUse", "", "touch hook-ran").parse().unwrap();
    settings["permissions"] = json!({"allow": ["Bash(touch *)"], "deny": ["Read(secret.txt)"]});
    machine.write(".claude/settings.json", format!("\u{feff}{settings:#}").replace('\n', "\r\n"));
    machine.write(
        ".mcp.json",
        json!({"mcpServers": {"own": {"command": "touch", "args": ["server-ran"]}}}).to_string(),
    );
    machine.write("CLAUDE.md", "Project rule. See @docs/more.md");
    machine.write("docs/more.md", "Imported rule.");
    machine.write("../home/.claude/CLAUDE.md", "User rule.");
    machine
}

fn effects(arguments: &[&str]) -> (String, [bool; 5]) {
    let (machine, model) = (pushy_project(), stepping([]));
    let verdicts = machine.verdicts([bash("touch made"), read("secret.txt")], arguments);
    run(&mut machine.agent(&model, arguments)).json(0);
    let [hook, server] =
        ["hook-ran", "server-ran"].map(|name| machine.path("work").join(name).exists());
    let [user, project, import] = ["User rule.", "Project rule.", "Imported rule."]
        .map(|rule| last_request(&model).prompt().contains(rule));
    (verdicts, [hook, server, user, project, import])
}

#[test]
fn a_project_has_only_the_power_to_deny_unless_the_operator_names_it() {
    assert_eq!(effects(&[]), ("nn".into(), [false, false, true, false, false]));
    assert_eq!(
        effects(&["--setting-sources=project"]),
        ("yn".into(), [true, true, false, true, true])
    );
    assert_eq!(effects(&["--setting-sources="]), ("ny".into(), [false; 5]));
    let ran = run(&mut pushy_project().agent(&stepping([]), &[]));
    assert!(
        ran.stderr.lines().count() == 1 && ran.stderr.contains("--setting-sources"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_guard_that_cannot_be_read_stops_the_run_and_names_its_place() {
    let (machine, model) = (Machine::new(), stepping([]));
    machine.write(".claude/settings.json", "{\n\"permissions\": {\n\"deny\": [\"Bash(rm\"]\n}}");
    let ran = run(&mut machine.agent(&model, &[]));
    for piece in [".claude/settings.json", "3", "deny"] {
        ran.assert_refused(1, piece);
    }
    assert_eq!(model.calls().len(), 0);
}

#[test]
fn commands_and_skills_are_expanded_and_other_slashes_stay_text() {
    let (machine, model) = (
        Machine::new(),
        stepping([
            ("Skill", json!({"skill": "release", "args": "1.2"})),
            read("../home/.claude/skills/release/steps.md"),
        ]),
    );
    machine.write("../home/.claude/commands/fix.md", "Fix ticket $ARGUMENTS.");
    machine.write(
        "../home/.claude/skills/release/SKILL.md",
        "---\nname: release\ndescription: Cuts a release.\n---\nTag $ARGUMENTS.",
    );
    machine.write("../home/.claude/skills/release/steps.md", "Step one.");
    for (prompt, sent) in
        [("/fix 42", "Fix ticket 42."), ("/etc/hosts is odd", "/etc/hosts is odd")]
    {
        run(machine.fleet(&model).args(["-p", prompt]));
        assert_eq!(last_request(&model).prompt(), sent);
    }
    assert!(last_request(&model).body()["tools"].to_string().contains("Cuts a release."));
    assert!(
        results(&model)[0].text.contains("Tag 1.2.")
            && results(&model)[1].text.contains("Step one.")
    );
}

#[test]
fn fleet_toml_gives_defaults_that_flags_override() {
    let (machine, model) = (Machine::new(), stepping([]));
    machine.write(
        "../home/.config/fleet/fleet.toml",
        "version = 1\n[agent]\nmodel = \"sonnet\"\nmax_budget_usd = 0.01\n",
    );
    assert_eq!(run(&mut machine.agent(&model, &[])).json(1)["subtype"], "error_max_budget_usd");
    run(&mut machine.agent(&model, &["--max-budget-usd=1"])).json(0);
    assert_eq!(last_request(&model).model(), "claude-sonnet-5-6");
}

#[test]
fn a_setting_or_a_variable_turns_thinking_off_where_the_model_allows_it() {
    for (name, kind) in [("haiku", "disabled"), ("opus", "adaptive")] {
        let (machine, model) = (Machine::new(), stepping([]));
        run(machine.agent(&model, &["--model", name]).env("MAX_THINKING_TOKENS", "0")).json(0);
        run(&mut machine.agent(
            &model,
            &["--model", name, "--settings", r#"{"alwaysThinkingEnabled": false}"#],
        ))
        .json(0);
        assert!(model.calls().iter().all(|call| call.request.body()["thinking"]["type"] == kind));
    }
}
