//! Every changed file is accounted for, and every finding is on a real line.

use std::{fs, os::unix::fs::PermissionsExt};

use fleet_testkit::ScriptedModel;
use serde_json::{Value, json};

use crate::support::{Machine, column, reviewers::*, run};

/// Reports the longest changed line of each of a part's first files, with a line number that is far out.
fn careless_reviewer(files_per_part: usize) -> ScriptedModel {
    reviewing(move |role, turn, request| {
        let prompt = request.prompt();
        let sections = prompt.split("\n=== ").skip(1).filter_map(|section| {
            let (heading, rows) = section.split_once('\n')?;
            let changed = rows
                .split('\n')
                .filter(|row| row.starts_with(['+', '-']))
                .filter_map(|row| Some(row.split_once('|')?.1));
            let quote = changed
                .filter(|text| text.contains(char::is_alphanumeric))
                .max_by_key(|text| text.len())?;
            Some(claim(
                heading.trim_end_matches(", continued").split(" (").next()?,
                1_000_000,
                quote,
                "Look here",
            ))
        });
        (role != "verifier" && turn == 0).then(|| report(sections.take(files_per_part)))
    })
}

/// Checks a report against git's own account of `base..head`, and returns how many findings it had.
fn check(machine: &Machine, report: &Value, base: &str, head: &str) -> usize {
    let listed = machine.git(&[
        "-c",
        "diff.orderFile=/dev/null",
        "diff",
        "--name-only",
        "-z",
        "-M",
        "--no-color",
        "--no-ext-diff",
        base,
        head,
    ]);
    let mut changed: Vec<_> = listed.split_terminator('\0').collect();
    changed.sort_unstable();
    assert_eq!(column(&report["files"], "path"), changed);
    assert!(
        column(&report["dropped"], "reason")
            .iter()
            .all(|reason| reason.as_str().unwrap().starts_with("merged")),
        "{}",
        report["dropped"]
    );
    assert_eq!(report["summary"]["findings"], json!([]));
    let renames = machine.git(&[
        "diff",
        "--name-status",
        "-z",
        "-M",
        "--diff-filter=R",
        "--no-color",
        base,
        head,
    ]);
    let renames: Vec<_> = renames.split_terminator('\0').collect();
    for finding in report["findings"].as_array().unwrap() {
        let path = finding["path"].as_str().unwrap();
        let old_path =
            renames.chunks(3).find(|rename| rename[2] == path).map_or(path, |rename| rename[1]);
        let blob = if finding["side"] == "old" {
            format!("{base}:{old_path}")
        } else {
            format!("{head}:{path}")
        };
        let text = machine.git(&["cat-file", "blob", &blob]);
        let line = text.split('\n').nth(finding["line"].as_u64().unwrap() as usize - 1).unwrap();
        let squeezed = |text: &str| text.replace(char::is_whitespace, "");
        assert!(
            squeezed(line).contains(&squeezed(finding["quote"].as_str().unwrap())),
            "{line:?} is not {finding}"
        );
    }
    report["findings"].as_array().unwrap().len()
}

#[test]
fn ranges_of_this_repository() {
    let machine = Machine::new();
    machine.git(&["clone", concat!(env!("CARGO_MANIFEST_DIR"), "/../.."), "."]);
    let history = machine.git(&["rev-list", "--first-parent", "--reverse", "HEAD"]);
    let commits: Vec<_> = history.lines().take(17).collect();
    assert!(
        commits.len() > 4,
        "this test needs the repository's history: run `git fetch --unshallow`"
    );
    let mut findings = 0;
    for range in commits.windows(3).step_by(2) {
        let model = careless_reviewer(5);
        let mut command = machine.fleet(&model);
        let report = run(command.args([
            "review",
            "--format=json",
            ONLY_CORRECTNESS,
            "--base",
            range[0],
            "--head",
            range[2],
        ]))
        .json(0);
        findings += check(&machine, &report, range[0], range[2]);
    }
    assert!(findings >= 10, "{findings}");
}

fn awkward_change() -> Machine {
    let long = "shared line\n".repeat(20);
    let machine = Machine::with_repository(&[
        ("moved.txt", &format!("{long}before\n")),
        ("only moved.txt", "stays the same\n"),
        ("deleted.txt", "one\nthe line that goes\n"),
        ("tool.sh", "echo\n"),
        ("crlf.txt", "one\r\ntwo\r\n"),
        ("becomes link", "a plain file\n"),
        ("feeds.c", "a\x0c\nb\rc\u{2028}d\n\x0c\nend\n"),
    ]);
    machine.git(&["mv", "moved.txt", "moved é.txt"]);
    machine.git(&["mv", "only moved.txt", "elsewhere.txt"]);
    machine.git(&["rm", "deleted.txt", "becomes link"]);
    fs::set_permissions(machine.path("work/tool.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink("crlf.txt", machine.path("work/link")).unwrap();
    std::os::unix::fs::symlink("a/target/that/is/not/there", machine.path("work/becomes link"))
        .unwrap();
    machine.write("latin-1.txt", b"x\nprice = 'caf\xe9 cr\xe8me'\n");
    machine.write("shift-jis.txt", b"x\ntitle = '\x93\xfa\x96\x7b\x8c\xea \x95\x5c'\n");
    machine.write("image.bin", (0..=255).cycle().take(4_000).collect::<Vec<u8>>());
    machine.commit(&[
        ("moved é.txt", &format!("{long}after the move\n")),
        ("crlf.txt", "one\r\ntwo\r\nthe third line\r\n"),
        ("bom.txt", "\u{feff}the first line\nx\n"),
        ("日本語 \"quoted\" name.txt", "x\nno final newline"),
        ("feeds.c", "a\x0c\nb\rc\u{2028}d\n\x0c\nend\nafter the feeds\n"),
        ("empty", ""),
    ]);
    machine.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{},vendor/module", "1".repeat(40)),
    ]);
    machine.git(&["commit", "--message=Add a submodule"]);
    machine
}

#[test]
fn awkward_files_under_a_users_own_git_settings() {
    let machine = awkward_change();
    let settings = "[color]\nui = always\n[diff]\nnoprefix = true\nexternal = false\nrenames = false\ncontext = 0\n[core]\nautocrlf = true\n";
    fs::write(machine.path("home/.gitconfig"), settings).unwrap();
    let report = run(machine
        .review(&careless_reviewer(100), &[ONLY_CORRECTNESS])
        .env("GIT_EXTERNAL_DIFF", "false"))
    .json(0);

    assert_eq!(check(&machine, &report, "main", "change"), 10);
    let skipped: Vec<_> =
        statuses(&report).into_iter().filter(|file| !file.ends_with(": reviewed")).collect();
    assert_eq!(skipped, ["image.bin: skipped", "vendor/module: skipped"]);
}

#[test]
fn reviewers_are_told_of_changes_that_have_no_lines() {
    let model = finding_nothing();
    run(&mut awkward_change().review(&model, &[ONLY_CORRECTNESS])).json(0);
    for heading in [
        "tool.sh (was plain file, now executable)",
        "elsewhere.txt (renamed from only moved.txt)",
        "link (new; symbolic link)",
    ] {
        assert!(seen_by(&model).contains(&format!("=== {heading}\n")), "{heading}");
    }
}

#[test]
fn three_thousand_files() {
    let machine = Machine::with_repository(&[]);
    for number in 0..3_000 {
        machine.write(
            &format!("package_{}/module_{number}.py", number % 40),
            format!("import os\n\nVALUE = {number}\n"),
        );
    }
    machine.commit(&[]);
    let model = careless_reviewer(1);
    let report = run(&mut machine.review(&model, &[])).json(0);
    assert_eq!(check(&machine, &report, "main", "change"), 30);
    assert!(column(&report["files"], "status").iter().all(|status| *status == "reviewed"));
}

#[test]
fn a_shallow_clone_works_or_says_how_to_deepen() {
    let origin = small_change();
    origin.commit(&[("more.py", "y = 2\n")]);
    let url = format!("file://{}", origin.path("work").display());
    let clone = |depth| {
        let machine = Machine::new();
        machine.git(&["clone", "--no-single-branch", depth, &url, "."]);
        machine.git(&["branch", "main", "origin/main"]);
        machine
    };
    let model = careless_reviewer(9);
    run(&mut clone("--depth=1").review(&model, &[])).assert_refused(2, "git fetch");
    let machine = clone("--depth=3");
    assert_eq!(
        check(
            &machine,
            &run(&mut machine.review(&model, &[ONLY_CORRECTNESS])).json(0),
            "main",
            "change"
        ),
        2
    );
}

#[test]
fn an_empty_diff_is_complete_and_free() {
    let model = finding_nothing();
    let report = run(&mut Machine::with_repository(&[("a", "a")]).review(&model, &[])).json(0);
    assert_eq!(
        json!([report["status"], report["cost_usd"], report["files"], report["findings"]]),
        json!(["complete", 0.0, [], []])
    );
    assert_eq!(model.calls().len(), 0);
}
