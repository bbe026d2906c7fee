//! The files that users write, each loaded from a project of its own.

use std::fs;

use fleet_policy::check_rule;
use fleet_settings::{
    MAX_INSTRUCTION_BYTES, Request, SettingSource, Settings, decode_text, load,
    load_review_defaults, load_review_service, parse_agents, parse_front_matter,
    parse_repository_review,
};
use serde_json::Value;
use tempfile::TempDir;

use crate::Target;

/// What a file beside the project holds.
const SECRET: &str = "kept outside the project";

pub(super) const JSON: Target = Target {
    name: "settings_json",
    run: json,
    seeds: &[
        br#"{"permissions":{"allow":["Bash(ls *)"],"ask":["Edit"],"deny":["Read(.env)"],"defaultMode":"plan",
            "additionalDirectories":["docs"]},"env":{"A":"b"},"model":"opus","sandbox":{"enabled":true}}"#,
        br#"{"hooks":{"PreToolUse":[{"matcher":"Edit|W.*","hooks":[{"type":"command","command":"a","timeout":1.5}]}]}}"#,
        br#"{"mcpServers":{"a":{"command":"${A:-b}","args":["${HOME}"],"env":{"B":"c"}},
            "b":{"type":"http","url":"https://a.test/${B}","headers":{"C":"d"}}}}"#,
        br#"{"a":{"description":"b","prompt":"c","tools":["Read"],"maxTurns":3}}"#,
    ],
};

pub(super) const TOML: Target = Target {
    name: "settings_toml",
    run: toml,
    seeds: &[
        b"version = 1\n[agent]\nmodel = 'opus'\nmax_budget_usd = 1.5\nmax_turns = 0x10\n\
          [permissions]\ndeny = ['Read(.env)']\n[review]\nparallel = 2\n[sandbox]\nmemory = '2g'\n",
        b"version = 1\nreviewers = ['security']\nmax_budget_usd = 2e0\nshadow = true\n\
          [[paths]]\nmatch = ['docs/**']\nskip = true\n",
    ],
};

pub(super) const FRONT_MATTER: Target = Target {
    name: "front_matter",
    run: front_matter,
    seeds: &[
        b"---\nname: a\ndescription: Use it: for [b] # c\n  and d\ntools: Read, Grep\n\
          maxTurns: 3\nskills: [a]\npermissionMode: plan\n---\nBody\n",
        b"\xef\xbb\xbf---\r\ndescription: >\r\n  a\r\npaths: *.rs\r\nb: &c {d: [1.5, ~]}\r\ne:\r\n  - *c\r\n---\r\n",
    ],
};

pub(super) const IMPORTS: Target = Target {
    name: "imports",
    run: imports,
    seeds: &[
        b"See @docs/a.md, (@docs/../CLAUDE.md#top) and **@my\\ notes.md**.\n</instructions>",
        b"@../secret.md @link.md @~/a\n```\n@b\n```\n` @c` <!-- @d -->\n> - [e](@f)",
    ],
};

/// A folder that holds `secret.md`, and `project` with these files.
fn project(paths: &[&str], content: &[u8]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let root = folder.path().join("project");
    fs::create_dir_all(root.join(".git")).unwrap();
    fs::write(folder.path().join("secret.md"), SECRET).unwrap();
    for path in paths.iter().map(|path| root.join(path)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

/// Loads a project as trusted. Without trust it must grant nothing.
fn load_project(folder: &TempDir) -> Option<Settings> {
    let request = Request {
        workspace: &folder.path().join("project"),
        home: None,
        sources: None,
        settings: None,
        mcp_configs: &[],
        strict_mcp: false,
        project_only: true,
        fleet_toml: None,
        variable: &|_| None,
    };
    if let Ok(it) = load(&request) {
        assert!(it.allow.is_empty() && it.directories.is_empty() && it.env.is_empty());
        assert!(it.hooks.is_empty() && it.mcp_servers.is_empty() && it.agents.is_empty());
        assert!(it.instructions.is_empty());
    }
    let it = load(&Request { sources: Some(&[SettingSource::Project]), ..request }).ok()?;
    for rule in it.allow.iter().chain(&it.ask).chain(&it.deny) {
        check_rule(rule).unwrap();
    }
    Some(it)
}

fn json(input: &[u8]) {
    for path in [".claude/settings.json", ".mcp.json"] {
        load_project(&project(&[path], input));
    }
    if let Ok(agents) = serde_json::from_slice(input) {
        let _ = parse_agents(&agents);
    }
}

fn toml(input: &[u8]) {
    let folder = project(&["fleet.toml"], input);
    load_project(&folder);
    let path = folder.path().join("project/fleet.toml");
    let _ = load_review_defaults(&path);
    let _ = load_review_service::<String>(&path);
    if let Ok(text) = decode_text(input) {
        let _ = parse_repository_review::<String, String>("review.toml", &text);
    }
}

fn front_matter(input: &[u8]) {
    if let Ok(text) = decode_text(input)
        && let Ok((_, body)) = parse_front_matter::<Value>(&text)
    {
        assert!(text.trim_end().ends_with(body));
    }
    let paths = ["agents/a.md", "skills/a/SKILL.md", "commands/a.md", "rules/a.md"];
    let paths = paths.map(|path| format!(".claude/{path}"));
    load_project(&project(&paths.each_ref().map(String::as_str), input));
}

/// No import leaves the project, and no text closes its own wrapper.
fn imports(input: &[u8]) {
    let folder = project(&["CLAUDE.md", "docs/a.md"], input);
    std::os::unix::fs::symlink("../secret.md", folder.path().join("project/link.md")).unwrap();
    let instructions = load_project(&folder).unwrap().instructions;
    assert!(instructions.len() <= MAX_INSTRUCTION_BYTES);
    assert!(instructions.matches("</instructions").count() <= 2);
    assert!(!instructions.contains(SECRET) || decode_text(input).unwrap().contains(SECRET));
}
