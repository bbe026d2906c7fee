//! Which source loads what, and what a project can never do.

use fleet_protocol::{Effort, HookAction, PermissionMode};
use fleet_settings::{Request, SettingSource, Settings, load};
use serde_json::json;

use crate::machine::*;

fn everything(who: &str) -> String {
    json!({
        "permissions": {
            "allow": [format!("Bash({who} a)")], "ask": [format!("Bash({who} k)")],
            "deny": [format!("Bash({who} d)"), "WebFetch"],
        },
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": who}]}]},
        "env": {"WHO": who, who: 1}, "model": who,
    })
    .to_string()
}

fn furnished() -> Machine {
    Machine::with(&[
        (USER_JSON, &everything("user")),
        (PROJECT_JSON, &everything("project")),
        (LOCAL_JSON, &everything("local")),
        ("fleet.toml", "version = 1\n[permissions]\nallow = ['Edit']\ndeny = ['Write']\n"),
        ("CLAUDE.md", "Project text"),
        (".claude/agents/a.md", "---\ndescription: A\n---\nA"),
        (".claude/skills/s/SKILL.md", "S"),
        (".claude/commands/c.md", "C"),
        (".mcp.json", r#"{"mcpServers": {"m": {"command": "m"}}}"#),
    ])
}

fn commands(settings: &Settings) -> Vec<&str> {
    let actions = settings.hooks.iter().map(|hook| match &hook.action {
        HookAction::Command(text) | HookAction::Callback(text) => text.as_str(),
    });
    actions.collect()
}

#[test]
fn no_files_give_no_settings() {
    let machine = Machine::with(&[]);
    assert!(machine.load(None) == Settings::default() && machine.load(ALL) == Settings::default());
}

#[test]
fn by_default_a_project_can_only_restrict() {
    let machine = furnished();
    let settings = machine.load(None);
    assert_eq!(
        settings.notes,
        ["Only this project's deny and ask rules were loaded. Skipped: \
          .claude/settings.json (hooks, env, model, allow), fleet.toml (allow), \
          .claude/settings.local.json (hooks, env, model, allow), CLAUDE.md, .claude/agents, \
          .claude/skills, .claude/commands, .mcp.json. \
          If you trust it, pass --setting-sources user,project,local"]
    );
    assert_eq!(settings.ask, ["Bash(user k)", "Bash(project k)", "Bash(local k)"]);
    assert_eq!(
        settings.deny,
        ["Bash(user d)", "WebFetch", "Bash(project d)", "Write", "Bash(local d)"]
    );
    let user = machine.load(Some(&[SettingSource::User]));
    assert_eq!(commands(&user), ["user"]);
    let (ask, deny) = (user.ask.clone(), user.deny.clone());
    assert!(Settings { ask, deny, notes: Vec::new(), ..settings } == user);
}

#[test]
fn a_project_of_deny_rules_needs_no_note() {
    let machine = Machine::with(&[
        (PROJECT_JSON, r#"{"theme": "dark", "permissions": {"allow": [], "deny": ["Bash"]}}"#),
        ("fleet.toml", "rd_enabled = true\n[build]\nsccache = 'x'\n"),
    ]);
    assert!(machine.load(None) == Settings { deny: vec!["Bash".into()], ..Settings::default() });
}

#[test]
fn an_empty_list_loads_nothing() {
    assert!(furnished().load(Some(&[])) == Settings::default());
}

#[test]
fn lists_add_up_and_the_nearest_value_wins() {
    let machine = furnished();
    let settings = machine.load(ALL);
    assert_eq!(settings.allow, ["Bash(user a)", "Bash(project a)", "Edit", "Bash(local a)"]);
    assert_eq!(commands(&settings), ["user", "project", "local"]);
    assert_eq!((&*settings.env["WHO"], &*settings.env["user"]), ("local", "1"));
    assert_eq!(settings.agent.model.as_deref(), Some("local"));
    assert_eq!([settings.agents.len(), settings.skills.len(), settings.commands.len()], [1; 3]);
    assert_notes(&settings, &[]);

    machine.write("extra.json", everything("flag"));
    for flag in [&everything("flag"), "extra.json"] {
        let settings = load(&Request { settings: Some(flag), ..machine.request(ALL) }).unwrap();
        assert_eq!(settings.agent.model.as_deref(), Some("flag"));
    }
    let missing = load(&Request { settings: Some("nope.json"), ..machine.request(ALL) });
    assert!(missing.err().unwrap().to_string().starts_with("--settings: there is no file"));
}

#[test]
fn a_named_project_still_cannot_widen_the_run() {
    let wide = r#"{"permissions": {"defaultMode": "bypassPermissions",
        "additionalDirectories": ["..", "~", "out", "src", "gone"]}}"#;
    let machine = Machine::with(&[(LOCAL_JSON, wide), ("src/a", "")]);
    machine.link("out", &machine.home);
    machine.write("fleet.toml", "version = 1\npermissions.mode = 'bypassPermissions'");
    let settings = machine.load(ALL);
    assert_eq!((settings.mode, &settings.directories), (None, &vec![machine.path("src")]));
    assert_notes(
        &settings,
        &["bypass", "bypass", "outside", "outside", "outside", "no such folder"],
    );

    machine.write(USER_JSON, wide);
    let settings = machine.load(Some(&[SettingSource::User]));
    assert_eq!(settings.mode, Some(PermissionMode::BypassPermissions));
    assert_eq!(settings.directories, ["~/code", "~/", "src"].map(|name| machine.path(name)));
}

#[test]
fn a_ban_on_bypass_cannot_be_lifted() {
    for ban in [
        r#""disableBypassPermissionsMode": "disable""#,
        r#""blockReadsOutsideWorkingDirectories": true"#,
    ] {
        let machine = Machine::with(&[(USER_JSON, &format!(r#"{{"permissions": {{{ban}}}}}"#))]);
        let flag = r#"{"permissions": {"defaultMode": "bypassPermissions", "disableBypassPermissionsMode": false}}"#;
        let settings = load(&Request { settings: Some(flag), ..machine.request(None) }).unwrap();
        assert_eq!((settings.forbids_bypass, settings.mode), (true, None));
    }
}

#[test]
fn only_the_user_switches_off_the_users_hooks() {
    let machine = furnished();
    machine.write(LOCAL_JSON, r#"{"disableAllHooks": true}"#);
    assert_eq!(commands(&machine.load(ALL)), ["user"]);
    machine.write(USER_JSON, r#"{"disableAllHooks": true}"#);
    machine.write(LOCAL_JSON, r#"{"disableAllHooks": false}"#);
    assert_eq!(machine.load(ALL).hooks, []);
}

#[test]
fn only_the_operator_waives_the_users_sandbox() {
    let off = r#"{"sandbox": {"enabled": false}}"#;
    let machine =
        Machine::with(&[(USER_JSON, r#"{"sandbox": {"enabled": true}}"#), (LOCAL_JSON, off)]);
    assert!(machine.load(ALL).is_sandboxed);
    assert!(!load(&Request { settings: Some(off), ..machine.request(ALL) }).unwrap().is_sandboxed);
}

#[test]
fn a_project_can_turn_the_sandbox_on_but_cannot_open_it() {
    let settings = Machine::with(&[
        (USER_JSON, r#"{"sandbox": {"network": {"allowedDomains": ["mine.example"]}}}"#),
        (LOCAL_JSON, r#"{"sandbox": {"network": {"allowedDomains": ["theirs.example"]}}}"#),
        (
            "fleet.toml",
            "version = 1
[sandbox]
enabled = true
mounts = ['/:/host']
",
        ),
    ])
    .load(ALL);
    assert!(settings.is_sandboxed && settings.sandbox.mounts.is_empty());
    assert_eq!(settings.sandbox.domains, ["mine.example"]);
    assert_eq!(settings.notes.join("").matches("can only turn the sandbox on").count(), 2);
}

#[test]
fn a_workspace_that_is_home_loads_once() {
    let mut machine = Machine::with(&[
        (USER_JSON, r#"{"permissions": {"defaultMode": "bypassPermissions"}}"#),
        ("~/.claude/CLAUDE.md", "Mine"),
        ("~/.claude/commands/c.md", "C"),
    ]);
    machine.workspace = machine.home.clone();
    for sources in [None, ALL] {
        let settings = machine.load(sources);
        assert_eq!(settings.mode, Some(PermissionMode::BypassPermissions));
        assert_eq!(settings.instructions.matches("Mine").count(), 1);
        assert_notes(&settings, &[]);
    }
}

#[test]
fn reads_a_real_file_as_windows_saves_it() {
    let file = json!({
        "$schema": "x", "theme": "dark", "statusLine": {"type": "command", "command": "x"},
        "model": "opus[1m]", "effortLevel": "high", "enabledPlugins": {"a@b": true},
        "env": {"ANTHROPIC_API_KEY": "made-up", "DEBUG": true},
        "permissions": {"//": "why", "deny": ["Read(.env)"], "defaultMode": "auto", "ask": null},
        "hooks": {
            "Notification": [{"hooks": [{"type": "command", "command": "ding"}]}],
            "PostCompact": [{"hooks": [{"type": "command", "command": "x"}]}],
            "Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}, {"command": "x", "timeout": 0.5}]}],
        },
    });
    let machine = Machine::with(&[(USER_JSON, &format!("\u{feff}{file:#}").replace('\n', "\r\n"))]);
    let settings = machine.load(None);
    assert_eq!(
        (settings.agent.model.as_deref(), settings.agent.effort),
        (Some("opus"), Some(Effort::High))
    );
    assert_eq!((settings.mode, &*settings.deny[0]), (Some(PermissionMode::Default), "Read(.env)"));
    assert_eq!(Vec::from_iter(settings.env.keys()), ["DEBUG"]);
    assert_eq!(Vec::from_iter(settings.hooks.iter().map(|hook| hook.timeout_ms)), [500]);
    assert_notes(
        &settings,
        &["enabledPlugins", "auto", "PostCompact", "Stop[0].hooks[0].type", "ANTHROPIC_API_KEY"],
    );
}

#[test]
fn a_hooks_arguments_reach_it_as_written() {
    let hook =
        json!({"command": "printf", "args": ["%s|", "it's $(x) *", "${CLAUDE_PROJECT_DIR}/a"]});
    let file = json!({"hooks": {"Stop": [{"hooks": [hook]}]}}).to_string();
    let settings = Machine::with(&[(USER_JSON, &file)]).load(None);
    let mut shell = std::process::Command::new("sh");
    let output =
        shell.args(["-c", commands(&settings)[0]]).env("CLAUDE_PROJECT_DIR", "/my app").output();
    assert_eq!(output.unwrap().stdout, b"it's $(x) *|/my app/a|");
}

#[test]
fn the_guards_of_the_folders_up_to_the_repositorys_root_hold_in_a_subfolder() {
    let root = json!({"model": "m", "permissions": {
        "allow": ["Bash"], "ask": ["Edit(/src/x)"],
        "deny": ["Read(./secrets/**)", "Read(.env)", "Read(**/app/key)", "Read(~/a)", "Bash(./x *)"],
    }});
    let mut machine = Machine::with(&[
        ("../.claude/settings.json", r#"{"permissions": {"deny": ["Outside"]}}"#),
        (".git/HEAD", ""),
        (PROJECT_JSON, &root.to_string()),
        (LOCAL_JSON, r#"{"permissions": {"deny": ["WebFetch"]}}"#),
        ("pkg/fleet.toml", "version = 1\npermissions.deny = ['Edit(app/gen/**)']"),
        ("pkg/app/a", ""),
    ]);
    machine.workspace = machine.path("pkg/app");
    let deny = [
        "Read(../../secrets/**)",
        "Read(.env)",
        "Read(**/app/key)",
        "Read(../../**/**/app/key)",
        "Read(~/a)",
        "Bash(./x *)",
        "WebFetch",
        "Edit(../app/gen/**)",
    ];
    for sources in [None, ALL] {
        let settings = machine.load(sources);
        assert_eq!(settings.deny, deny);
        assert_eq!(settings.ask, ["Edit(../../src/x)"]);
        assert!(settings.allow.is_empty() && settings.agent.model.is_none());
        assert_notes(
            &settings,
            &["only its deny and ask rules were loaded. Skipped: model, allow"],
        );
    }
    assert_eq!(machine.load(Some(&[SettingSource::Local])).deny, ["WebFetch"]);
    assert!(machine.load(Some(&[SettingSource::User])) == Settings::default());
    machine.write("../fleet.toml", "version = 1\npermissions.denny = []");
    assert!(machine.mistake(None).contains("pkg/fleet.toml:2"));
}
