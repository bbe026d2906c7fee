//! A guard that cannot be read stops the run, and says where.

use fleet_settings::{MAX_FILE_BYTES, Request, load};

use crate::machine::*;

#[track_caller]
fn assert_stops(sources: Option<&[fleet_settings::SettingSource]>, text: &str, expected: &str) {
    let mistake = Machine::with(&[(PROJECT_JSON, text)]).mistake(sources);
    assert!(mistake.starts_with(&format!("{PROJECT_JSON}:{expected}")), "{text}\n{mistake}");
    assert!(!mistake.contains(char::is_control), "{mistake}");
}

#[test]
fn rules_are_checked_even_in_a_project_that_is_not_trusted() {
    for (text, expected) in [
        (
            "{\"permissions\": {\n\"deny\": [\"Bash\",]}}",
            "2: permissions.deny: not valid JSON: trailing comma",
        ),
        (
            "{\"permissions\": {\"deny\": [\"Bash(rm\u{a0}*)\"]}}",
            "1: permissions.deny[0]: it holds the invisible U+00A0",
        ),
        ("{}\n{}", "2: not valid JSON"),
        ("// Ours\n{}", "1: not valid JSON: expected value at column 1; `//` starts no comment"),
        (
            "\u{a0}{}",
            "1: not valid JSON: expected value at column 1; it holds the invisible U+00A0",
        ),
        ("[]", "1: expected keys with values, found a list"),
        (
            "{\"permissions\": {\"deny\": [\n\"Bash\",\n\"Bash(rm\\n *\"]}}",
            "3: permissions.deny[1]: ",
        ),
        ("{\"permissions\": {\"ask\": [3]}}", "1: permissions.ask[0]: expected text"),
        ("{\"permissions\": {\"deny\": \"Bash\"}}", "1: permissions.deny: expected a list"),
        (
            "{\"permissions\": {\n\"denny\": []}}",
            "2: permissions.denny: unknown key; did you mean `deny`?",
        ),
        ("{\"permissions\": {\"blocked\": []}}", "1: permissions.blocked: unknown key"),
        ("{\"Permission\": {}}", "1: Permission: unknown key; did you mean `permissions`?"),
        ("{\"deny\": [\"Bash\"]}", "1: deny: rules belong in"),
        ("{\"permissions\": {},\n\"permissions\": {}}", "2: permissions: this key appears twice"),
        (
            "{\"permissions\": {\"deny\": [\"Bash\"],\n\"deny\": null}}",
            "2: permissions.deny: this key appears twice",
        ),
    ] {
        assert_stops(None, text, expected);
        assert_stops(ALL, text, expected);
    }
}

#[test]
fn hooks_are_checked() {
    let group = |keys: &str| format!("{{\"hooks\": {{\"PreToolUse\": [\n{{{keys}}}]}}}}");
    let hook = |keys: &str| group(&format!("\"hooks\": [\n{{\"command\": \"x\", {keys}}}]"));
    for (text, expected) in [
        (
            r#"{"hooks": {"preToolUse": []}}"#.into(),
            "1: hooks.preToolUse: unknown event; did you mean `PreToolUse`?",
        ),
        (r#"{"hooks": {"PreTolUse": []}}"#.into(), "1: hooks.PreTolUse: unknown event"),
        (r#"{"hooks": {"Stop": [], "Stop": []}}"#.into(), "1: hooks.Stop: this key appears twice"),
        (r#"{"hook": {}}"#.into(), "1: hook: unknown key"),
        (r#"{"PreToolUse": []}"#.into(), "1: PreToolUse: hook events belong under"),
        (group(r#""matcher": "(", "hooks": []"#), "2: hooks.PreToolUse[0].matcher: "),
        (
            group(r#""matchers": "Bash", "hooks": []"#),
            "2: hooks.PreToolUse[0].matchers: unknown key",
        ),
        (group(r#""command": "x""#), "2: hooks.PreToolUse[0]: `hooks` is missing"),
        (hook(r#""type": "prompt""#), "3: hooks.PreToolUse[0].hooks[0].type: "),
        (hook(r#""if": "Bash(git *)""#), "3: hooks.PreToolUse[0].hooks[0].if: "),
        (hook(r#""timeout": 0"#), "3: hooks.PreToolUse[0].hooks[0].timeout: "),
        (hook(r#""timeout": "5s""#), "3: hooks.PreToolUse[0].hooks[0].timeout: "),
        (hook(r#""timeout": 1e30"#), "3: hooks.PreToolUse[0].hooks[0].timeout: "),
        (
            r#"{"sandbox": {"enabled": true, "filesystem": {"denyRead": ["a"]}}}"#.into(),
            "1: sandbox.filesystem: ",
        ),
        (r#"{"permissions": {"defaultMode": "plann"}}"#.into(), "1: permissions.defaultMode: "),
    ] {
        assert_stops(ALL, &text, expected);
    }
}

#[test]
fn a_rule_in_another_encoding_is_refused() {
    let machine = Machine::with(&[]);
    machine.write(PROJECT_JSON, b"{\"permissions\": {\"deny\": [\"Read(cl\xe9s/**)\"]}}");
    assert!(machine.mistake(None).contains("permissions.deny[0]: it is not UTF-8"));
}

#[test]
fn a_settings_file_that_cannot_be_read_stops_the_run() {
    let machine = Machine::with(&[(PROJECT_JSON, &" ".repeat(MAX_FILE_BYTES + 1))]);
    assert!(machine.mistake(None).contains("larger than"));
    for (target, problem) in
        [("../../other.json", "outside the project"), ("gone", "cannot be followed")]
    {
        let machine = Machine::with(&[("~/code/other.json", "{}")]);
        machine.link(PROJECT_JSON, target);
        assert!(machine.mistake(None).contains(problem));
    }
}

#[test]
fn a_fifo_never_blocks() {
    let machine = Machine::with(&[(".claude/rules/a.md", "@../../pipe")]);
    let make = |name| std::process::Command::new("mkfifo").arg(machine.path(name)).status();
    for name in ["CLAUDE.md", "pipe", ".claude/agents/a.md", ".claude/skills/s/SKILL.md"] {
        assert!(make(name).unwrap().success());
    }
    assert_notes(&machine.load(ALL), &["not a regular file"; 4]);
    assert!(make(PROJECT_JSON).unwrap().success());
    assert_eq!(machine.mistake(None), ".claude/settings.json: it is not a regular file");
}

#[test]
fn a_mangled_flag_is_not_echoed() {
    let machine = Machine::with(&[]);
    let request =
        Request { settings: Some("'{\"env\": {\"A\": \"made-up\"}}'"), ..machine.request(None) };
    let mistake = load(&request).err().unwrap().to_string();
    assert_eq!(mistake, "--settings:1: not valid JSON: expected value at column 1");
}

#[test]
fn a_flood_of_hooks_is_refused_before_each_is_compared_with_all() {
    let hooks =
        Vec::from_iter((0..50_000).map(|at| serde_json::json!({"command": at.to_string()})));
    let text = serde_json::json!({"hooks": {"Stop": [{"hooks": hooks}]}}).to_string();
    let machine = Machine::with(&[]);
    let mistake = load(&Request { settings: Some(&text), ..machine.request(None) }).err();
    assert_eq!(mistake.unwrap().problem, "there are more than 256 hooks");
}
