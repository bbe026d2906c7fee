//! Agents, skills and commands.

use fleet_protocol::{AgentDefinition, Effort, PermissionMode};
use fleet_settings::{CommandFile, SkillFile, parse_agents, parse_agents_with_skills};
use serde_json::json;

use crate::machine::*;

const AGENT: &str = ".claude/agents/a.md";

fn agent(keys: &str) -> AgentDefinition {
    Machine::with(&[(AGENT, &format!("---\n{keys}\n---\nBody"))]).load(ALL).agents.remove(0)
}

#[test]
fn a_file_and_json_give_the_same_agent() {
    let machine = Machine::with(&[
        (
            AGENT,
            "\u{feff}---\r\nname: tester\r\ndescription: Use when: tests fail\r\ntools: Read, Task\r\n\
                 disallowedTools:\r\n  - Bash\r\nmodel: inherit\r\ncolor: red\r\nmaxTurns: 7\r\neffort: low\r\n\
                 background: true\r\npermissionMode: plan\r\ntimeout: 90\r\nskills: style\r\n---\r\nTest.",
        ),
        ("~/.claude/skills/style/SKILL.md", "Be brief."),
        ("~/.claude/agents/old.md", "---\nname: tester\ndescription: Replaced\n---\n"),
    ]);
    let settings = machine.load(ALL);
    let folder = machine.path("~/.claude/skills/style");
    let expected = vec![AgentDefinition {
        name: "tester".into(),
        description: "Use when: tests fail".into(),
        prompt: format!("Test.\n\n<skill name=\"style\" folder={folder:?}>\nBe brief.\n</skill>"),
        tools: Some(vec!["Read".into(), "Agent".into()]),
        disallowed_tools: vec!["Bash".into()],
        model: None,
        effort: Some(Effort::Low),
        max_turns: Some(7),
        timeout_secs: Some(90),
        background: true,
        permission_mode: Some(PermissionMode::Plan),
        omit_instructions: false,
        sandbox: None,
    }];
    assert_eq!(settings.agents, expected);
    let json = json!({"tester": {
        "description": "Use when: tests fail", "prompt": "Test.", "tools": ["Read", "Task"],
        "disallowedTools": ["Bash"], "model": null, "effort": "low", "maxTurns": 7, "timeout": 90,
        "background": true, "permissionMode": "plan", "skills": ["style"], "mcpServers": null, "memory": null,
    }});
    assert_eq!(parse_agents_with_skills(&json, &settings.skills), Ok(expected));
    let unknown = parse_agents(&json).unwrap_err().to_string();
    assert_eq!(unknown, "agents: tester.skills: no skill named `style` is loaded");
    assert_eq!(parse_agents(&json!(null)), Ok(Vec::new()));
}

#[test]
fn descriptions_are_prose() {
    for (written, read) in [
        (
            r#"Examples: <example>user: "go"\n</example>"#,
            r#"Examples: <example>user: "go"\n</example>"#,
        ),
        ("Fixes #12 # a comment", "Fixes #12"),
        ("[beta] one:\n  two: three\n\n  four", "[beta] one: two: three four"),
        ("'Quoted: yes'", "Quoted: yes"),
        (">\n  Folded: text\n  here", "Folded: text here"),
    ] {
        let agent = agent(&format!("description: {written}\ntools: Read"));
        assert_eq!((&*agent.description, agent.tools), (read, Some(vec!["Read".into()])));
    }
}

#[test]
fn an_empty_tool_list_is_not_every_tool() {
    for (keys, count) in [
        ("tools: []", Some(0)),
        ("tools: ''", Some(0)),
        ("tools: Read Grep,", Some(2)),
        ("tools: [Read, mcp__git__*]", Some(2)),
        ("tools: *", None),
        ("disallowedTools: '*'", Some(0)),
    ] {
        assert_eq!(
            agent(&format!("description: A\n{keys}")).tools.map(|it| it.len()),
            count,
            "{keys}"
        );
    }
}

#[test]
fn an_agent_whose_guards_would_be_lost_stops_the_run() {
    for (keys, expected) in [
        ("hooks:\n  PreToolUse: [x]", "5: hooks: "),
        ("isolation: remote", "5: isolation: write worktree or none"),
        ("sandbox: podman", "5: sandbox: write docker or none"),
        ("mcpServers: [a]", "5: mcpServers: "),
        ("tools: Read, Bash(git *)", "5: tools: name whole tools"),
        ("disallowedTools:\n  - Read\n  - Agent(x)", "7: disallowedTools[1]: name whole tools"),
        ("allowed-tools: Read", "5: allowed-tools: "),
        (
            "disallowed-tools: Bash",
            "5: disallowed-tools: unknown key; did you mean `disallowedTools`?",
        ),
        ("  tools: Read", "5: tools: not valid YAML"),
        ("maxTurns: many", "5: maxTurns: "),
        ("permissionMode: safe", "5: permissionMode: "),
        ("tools: Read\ntools: Bash", "6: tools: "),
        ("model: a: b", "5: model: not valid YAML"),
    ] {
        let text = format!("---\nname: a\ndescription: One:\n  two\n{keys}\n---\nBody");
        let mistake = Machine::with(&[(AGENT, &text)]).mistake(ALL);
        assert!(mistake.starts_with(&format!("{AGENT}:{expected}")), "{mistake}");
    }
    let scoped = json!({"a": {"description": "A", "prompt": "", "tools": ["Bash(ls)"]}});
    assert_eq!(parse_agents(&scoped).unwrap_err().key, "a.tools[0]");
}

#[test]
fn skills_and_commands_load_and_broken_ones_are_notes() {
    let machine = Machine::with(&[
        (".claude/skills/bad/SKILL.md", "---\nname: [\n---\nx"),
        (
            ".claude/skills/deploy/SKILL.md",
            "---\nname: Deploy It\ndescription: Ships\ndisable-model-invocation: true\n---\nShip.",
        ),
        (".claude/skills/guarded/SKILL.md", "---\nhooks: {Stop: [x]}\n---\nx"),
        (".claude/skills/loose.md", "x"),
        (
            ".claude/commands/git/fix.md",
            "---\nargument-hint: [issue] [priority]\n---\n# Fix it\n$ARGUMENTS",
        ),
        (".claude/commands/open.md", "---\ndescription: never closed"),
        (".claude/agents/README.md", "About these"),
        (AGENT, "---\ndescription: A\nskills: [bad]\n---\n"),
    ]);
    machine.link(".claude/commands/git/loop", "..");
    let settings = machine.load(ALL);
    let skill = SkillFile {
        name: "deploy".into(),
        description: "Ships".into(),
        body: "Ship.".into(),
        folder: machine.path(".claude/skills/deploy"),
        model_may_invoke: false,
    };
    let command = CommandFile {
        name: "git:fix".into(),
        description: "Fix it".into(),
        argument_hint: "[issue] [priority]".into(),
        body: "# Fix it\n$ARGUMENTS".into(),
    };
    assert_notes(
        &settings,
        &["bad/SKILL.md:", "guarded/SKILL.md:2: hooks", "loose.md", "open.md:1", "`bad`"],
    );
    assert_eq!((settings.skills, settings.commands), (vec![skill], vec![command]));
}
