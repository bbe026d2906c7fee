//! Path rules and the file tools.

use fleet_policy::path_of;
use fleet_protocol::PermissionMode::{AcceptEdits, BypassPermissions};
use serde_json::json;

use crate::project::{Outcome::*, Project};

#[test]
fn patterns_are_like_gitignores() {
    for (pattern, covered, others) in [
        (
            "src/**",
            &["src/a", "src/deep/a", "/TOP/project/src/a"][..],
            &["a", "lib/src/a", "src2/a"][..],
        ),
        ("./src/**", &["src/a"], &["lib/src/a"]),
        ("/src/**", &["src/a"], &["/src/a"]),
        ("src/*", &["src/a", "src/deep/a"], &["a"]),
        ("src/*.rs", &["src/a.rs"], &["src/deep/a.rs"]),
        ("src/**/*.{rs,md}", &["src/a.rs", "src/deep/a.md"], &["a.rs"]),
        ("*.md", &["a.md", "src/deep/a.md"], &["a.mdx"]),
        ("**/deep/a", &["src/deep/a"], &["src/a"]),
        ("deep/", &["src/deep/a"], &["src/deeper/a"]),
        ("//TOP/other/**", &["../other/a", "out/a"], &["a"]),
        ("../other/*.md", &["../other/a.md"], &["other/a.md"]),
        ("~/notes/**", &["/TOP/home/notes/a"], &["notes/a"]),
    ] {
        for tool in ["Write", "Edit", "NotebookEdit"] {
            for rule in [format!("Edit({pattern})"), format!("Write({pattern})")] {
                Project::new().allow(&rule).expect(Run, tool, covered).expect(Ask, tool, others);
                let bypass = || Project::new().mode(BypassPermissions);
                bypass().deny(&rule).expect(Deny, tool, covered).expect(Run, tool, others);
                bypass().ask(&rule).expect(Ask, tool, covered).expect(Run, "Read", covered);
            }
        }
    }
}

#[test]
fn a_bare_rule_reaches_only_its_own_tool_and_the_workspace() {
    let mut project = Project::new().allow("Read Edit");
    (project.expect(Run, "Edit", &["a"]).expect(Ask, "Write", &["a"]))
        .expect(Ask, "Edit", &["../other/a", "out/a", "../project2/a"])
        .expect(
            Ask,
            "Read",
            &["../other/a", "out/a", "out/../a", "missing/../../a", "git-link/config"],
        );
    project.permissions.directories.push(project.top.join("other"));
    project.expect(Run, "Edit", &["../other/a"]).expect(Run, "Read", &["out/a"]);
}

#[test]
fn an_allow_rule_does_not_follow_a_link_out() {
    Project::new().allow("Edit(src/**) Edit(*.md)").expect(
        Ask,
        "Write",
        &["src/out/a", "../other/a.md", "SRC/a"],
    );
}

#[test]
fn a_read_deny_rule_blocks_reading_and_writing_by_any_name() {
    let project =
        Project::new().mode(BypassPermissions).deny("Read(.env) Read(./vault/**) Read(./out)");
    let paths = [
        ".env",
        "src/deep/.env",
        "env-link",
        ".ENV",
        "../other/.env",
        "vault/a",
        "secrets/a",
        "out/a",
    ];
    for tool in ["Read", "Grep", "Write", "Edit"] {
        project.expect(Deny, tool, &paths).expect(Run, tool, &[".env.example", "src"]);
    }
}

#[test]
fn searches_leave_out_what_deny_and_ask_rules_cover() {
    let project =
        Project::new().deny("Read(.env) Read(project) Edit(src/**)").ask("Read(secrets/**)");
    let policy = project.policy();
    for (path, hidden) in
        [("src/.env", true), ("secrets", true), ("secrets/a", true), ("src/a", false)]
    {
        assert_eq!(policy.hides(&project.root.join(path)), hidden, "{path}");
    }
    assert!(!Project::new().deny("Edit(a) Bash(a)").allow("Read(a)").policy().hides_anything());
}

#[test]
fn protected_paths_need_a_rule_that_spells_their_name() {
    let protected = [
        ".git/config",
        "src/.git",
        "git-link/hooks/a",
        ".GIT/config",
        "src/.Claude/a",
        ".mcp.json",
        "Fleet.toml",
        ".fleet/a",
        ".bashrc",
        "src/.zshrc",
    ];
    (Project::new().mode(AcceptEdits).allow("Write Edit(**) Edit(.*) Edit(.gitignore) Edit(//**)"))
        .expect(Ask, "Write", &protected)
        .expect(Run, "Write", &[".gitignore", ".github/a"]);
    (Project::new().allow("Edit(.claude/agents/**) Read(.git/HEAD)"))
        .expect(Run, "Write", &[".claude/agents/a.md"])
        .expect(Ask, "Write", &[".claude/settings.json", ".claude/agents/.git/config"])
        .expect(Run, "Read", &[".git/HEAD"]);
}

#[test]
fn what_a_protected_name_links_to_is_protected() {
    let project = Project::new().mode(AcceptEdits);
    std::os::unix::fs::symlink("src/deep", project.root.join(".claude")).unwrap();
    project.expect(Ask, "Write", &["src/deep/settings.json"]).expect(Run, "Write", &["src/a"]);
}

#[test]
fn a_workspace_may_live_in_a_protected_folder() {
    let mut project = Project::new().mode(AcceptEdits);
    project.root = project.root.join(".claude/worktrees/a");
    project.expect(Run, "Write", &["a"]).expect(Ask, "Write", &[".claude/a"]);
}

#[test]
fn a_glob_that_is_absolute_or_climbs_counts_as_its_folder() {
    Project::new().expect(Run, "Glob", &["**/*.rs", "/TOP/project/src/*", "src/../*"]).expect(
        Ask,
        "Glob",
        &["../*", "..", "/TOP/other/*", "*/../../*", "{/TOP,a}/*", "{..,a}/*"],
    );
}

#[test]
fn the_path_of_a_call_is_resolved() {
    let project = Project::new();
    for (tool, input, path) in [
        ("Read", json!({"file_path": "out/new"}), Some("other/inner/new")),
        ("NotebookEdit", json!({"notebook_path": "a", "file_path": "b"}), Some("project/a")),
        ("Grep", json!({"pattern": "../a"}), Some("project")),
        ("Glob", json!({"pattern": "../deep/*.rs", "path": "src/deep"}), Some("project/src/deep")),
        ("Write", json!({}), None),
        ("Bash", json!({"file_path": "a"}), None),
    ] {
        let found = project.with_call(tool, &input, |call| path_of(call, &project.root));
        assert_eq!(found, path.map(|path| project.top.join(path)), "{tool} {input}");
    }
}
