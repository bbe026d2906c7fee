//! CLAUDE.md and its imports.

use fleet_settings::{
    MAX_FILE_BYTES, MAX_INSTRUCTION_BYTES, SettingSource, Settings, load_denying,
};

use crate::machine::*;

/// The first word of each file that went in.
fn included(settings: &Settings) -> Vec<&str> {
    let files = settings.instructions.split("<instructions ").skip(1);
    files.filter_map(|file| file.lines().nth(1)?.split(' ').next()).collect()
}

#[test]
fn files_go_from_the_widest_to_the_nearest() {
    let machine = Machine::with(&[
        ("~/.claude/CLAUDE.md", "user @~/notes.md"),
        ("~/notes.md", "notes"),
        ("~/code/AGENTS.md", "parent @shared.md"),
        ("~/code/shared.md", "shared"),
        ("CLAUDE.md", "\u{feff}project\r\n"),
        ("AGENTS.md", "unused"),
        (".claude/CLAUDE.md", "nested"),
        (".claude/rules/web/ts.md", "---\npaths:\n  - \"src/**/*.ts\"\n---\nrule"),
        ("CLAUDE.local.md", "local"),
    ]);
    let settings = machine.load(ALL);
    let all = ["user", "notes", "parent", "shared", "project", "nested", "rule", "local"];
    assert_eq!(included(&settings), all);
    let path = machine.path("CLAUDE.md");
    assert!(
        settings
            .instructions
            .contains(&format!("<instructions path={path:?}>\nproject\n</instructions>"))
    );
    assert!(settings.instructions.contains("only-for-files=\"src/**/*.ts\">"));
    assert_eq!(included(&machine.load(None)), all[..2]);
    assert_eq!(included(&machine.load(Some(&[SettingSource::Project]))), all[2..7]);
    assert_eq!(included(&machine.load(Some(&[SettingSource::Local]))), all[7..]);
}

#[test]
fn imports_are_relative_and_come_once() {
    let machine = Machine::with(&[
        ("CLAUDE.md", "top @docs/a.md, @docs/a.md, @gone.md, @docs and `@docs/c.md`"),
        ("docs/a.md", "a @b.md"),
        ("docs/b.md", "b @a.md @../CLAUDE.md"),
        ("docs/c.md", "c"),
    ]);
    let settings = machine.load(ALL);
    assert_eq!(included(&settings), ["top", "a", "b"]);
    assert!(settings.instructions.contains("@gone.md"));
    assert_notes(&settings, &[]);
}

#[test]
fn imports_have_a_depth_and_a_size() {
    let machine = Machine::with(&[("CLAUDE.md", "0 @1")]);
    (1..8).for_each(|n| machine.write(&n.to_string(), format!("{n} @{}", n + 1)));
    let settings = machine.load(ALL);
    assert_eq!(included(&settings), ["0", "1", "2", "3", "4", "5"]);
    assert_notes(&settings, &["5:1: @6: skipped: imports go at most 5 deep"]);

    machine.write("CLAUDE.md", "0 @1 @2 @3 @4");
    machine.write("3", b"\x89PNG\0");
    machine.write("4", "4");
    ["1", "2"].iter().for_each(|name| machine.write(name, "x ".repeat(MAX_FILE_BYTES / 2)));
    let settings = machine.load(ALL);
    assert_eq!(included(&settings), ["0", "x", "4"]);
    assert!(settings.instructions.len() <= MAX_INSTRUCTION_BYTES);
    assert_notes(&settings, &["512 KiB", "not text"]);
}

#[test]
fn thousands_of_refused_imports_do_not_each_search_the_file() {
    let machine = Machine::with(&[("~/code/s", "secret"), ("a/x", ""), ("b/x", "")]);
    let way =
        |n: u32| String::from_iter((0..11).map(|bit| ["a/../", "b/../"][(n >> bit & 1) as usize]));
    let imports = String::from_iter((0..2_000).map(|n| format!("@{}../s ", way(n))));
    machine.write("CLAUDE.md", "\n".repeat(MAX_FILE_BYTES / 2) + &imports);
    let notes = machine.load(ALL).notes;
    assert_eq!(notes.last().unwrap(), "1950 more notes on settings are not shown");
}

#[test]
fn a_projects_imports_stay_in_the_project() {
    let machine = Machine::with(&[
        (
            USER_JSON,
            r#"{"permissions": {"deny": ["Read(.env)", "Read(./keys/**)", "Read(~/code/app/p)"]}}"#,
        ),
        ("~/secret", "secret"),
        (".git/config", "secret"),
        (".env", "secret"),
        ("sub/.env", "secret"),
        ("keys/a/b", "secret"),
        ("p", "secret"),
    ]);
    machine.link("out", machine.path("~/secret"));
    machine.link("innocent", ".env");
    machine.link("history", ".git");
    let absolute = machine.path("~/secret").display().to_string();
    for (paths, problem) in [
        (&["~/secret", "../../secret", &absolute, "out"][..], "outside the project"),
        (&[".git/config", "history/config"], "into .git"),
        (&[".env", "sub/.env", "sub/../.env", "innocent", "keys/a/b", "p"], "a deny rule"),
    ] {
        for path in paths {
            machine.write("CLAUDE.md", format!("top\n@{path}"));
            let settings = machine.load(ALL);
            assert_eq!(included(&settings), ["top"], "{path}");
            assert_notes(&settings, &[problem]);
            assert!(settings.notes[0].contains(&format!("CLAUDE.md:2: @{path}: ")));
        }
    }
}

#[test]
fn a_projects_links_stay_in_the_project() {
    let machine = Machine::with(&[
        ("~/other/a.md", "---\ndescription: secret\n---\nsecret"),
        (".env", "secret"),
    ]);
    machine.link("CLAUDE.md", ".env");
    machine.link(".claude/rules/a.md", machine.path("~/other/a.md"));
    machine.link(".claude/skills/s/SKILL.md", machine.path("~/other/a.md"));
    machine.link(".claude/commands", machine.path("~/other"));
    machine.link(".claude/agents", machine.path("~/other"));
    let settings = load_denying(&machine.request(ALL), &["Read(.env)".into()]).unwrap();
    assert_notes(&settings, &["deny rule", "outside", "outside", "outside", "outside"]);
    assert!(Settings { notes: Vec::new(), ..settings } == Settings::default());
}

#[test]
fn the_project_is_the_whole_repository_but_never_home() {
    let machine = Machine::with(&[
        ("~/.git/HEAD", ""),
        ("~/CLAUDE.md", "home @secret"),
        ("~/secret", "secret"),
        ("~/code/guide.md", "guide"),
        ("~/code/.env", "secret"),
        ("AGENTS.md", "app @../guide.md @../.env"),
        (PROJECT_JSON, r#"{"permissions": {"deny": ["Read(.env)"]}}"#),
    ]);
    machine.link("CLAUDE.md", "AGENTS.md");
    assert_eq!(included(&machine.load(ALL)), ["home", "app"]);
    machine.write("~/code/.git", "gitdir: elsewhere");
    assert_eq!(included(&machine.load(ALL)), ["home", "app", "guide"]);
}
