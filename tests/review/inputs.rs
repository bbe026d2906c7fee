use fleet_testkit::Reply;
use serde_json::json;

use crate::support::{Machine, assert_holds, reviewers::*, run, run_with_input};

#[test]
fn a_range_starts_where_the_branch_left_its_base() {
    let machine = small_change();
    machine.git(&["switch", "main"]);
    machine.commit(&[("later.py", "x = 1\n")]);
    let report = run(&mut machine.review(&finding(vec![off_by_one()]), &["--head=change"])).json(0);
    assert_eq!(
        (statuses(&report), &report["findings"][0]["line"]),
        (vec!["pay.py: reviewed".to_owned()], &json!(12))
    );
}

#[test]
fn uncommitted_work_is_reviewed_from_any_folder_and_left_as_it_was() {
    let machine = small_change();
    machine.write("sub/staged.py", "x = 1\n");
    machine.git(&["add", "sub"]);
    machine.write("caller.py", "pay(1)\n");
    machine.write("untracked.py", "y = 2\n");
    machine.write(".env", "TOKEN=canary\n");
    let (model, before) = (finding_nothing(), machine.git(&["status", "--porcelain"]));
    let report = run(machine
        .fleet(&model)
        .args(["review", "--format=json"])
        .current_dir(machine.path("work/sub")))
    .json(0);
    assert_eq!(
        statuses(&report),
        [
            ".env: skipped",
            "caller.py: reviewed",
            "sub/staged.py: reviewed",
            "untracked.py: reviewed"
        ]
    );
    assert_eq!(machine.git(&["status", "--porcelain"]), before);
    assert!(!seen_by(&model).contains("canary"));
}

#[test]
fn a_patch_is_reviewed_with_the_code_round_it_applied_or_not() {
    let machine = small_change();
    machine.write("../home/mail.patch", machine.git(&["format-patch", "--stdout", "main"]));
    for branch in ["change", "main"] {
        machine.git(&["switch", branch]);
        let model = reviewing(|role, turn, _| {
            (role == "correctness" && turn == 0)
                .then(|| report([off_by_one()]).and_tool("Read", json!({"file_path": "pay.py"})))
        });
        let report = run(machine.fleet(&model).args([
            "review",
            "--format=json",
            "--fresh",
            "--patch=../home/mail.patch",
        ]))
        .json(0);
        assert_eq!(
            (&report["findings"][0]["line"], &report["summary"]["notes"]),
            (&json!(12), &json!([])),
            "{branch}"
        );
        assert!(seen_by(&model).contains("1\timport os"));
    }
}

#[test]
fn a_patch_needs_no_repository_however_it_was_saved() {
    let patch = small_change().git(&["diff", "main"]);
    let utf16: Vec<u8> = format!("\u{feff}{}", patch.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        patch.as_bytes(),
        patch.trim_end().as_bytes(),
        patch.replace('\n', "\r\n").as_bytes(),
        &utf16,
    ] {
        let model = reviewing(|role, turn, _| {
            (role == "correctness" && turn == 0).then(|| Reply::tool("ReportFinding", off_by_one()))
        });
        let report = run_with_input(
            Machine::new().fleet(&model).args(["review", "--format=json", "--patch=-"]),
            saved,
        )
        .json(0);
        assert_eq!(
            (statuses(&report), &report["findings"][0]["line"]),
            (vec!["pay.py: reviewed".to_owned()], &json!(12))
        );
        assert_holds(&report["summary"]["notes"][0], "only the patch");
    }
}

#[test]
fn an_empty_change_says_what_may_have_been_meant() {
    let (model, machine) = (finding_nothing(), Machine::with_repository(&[("a.py", "x = 1\n")]));
    assert_eq!(run(&mut machine.review(&model, &[])).stderr, "");
    machine.write("a.py", "x = 2\n");
    for (input, hint) in [("--base=main", "add --uncommitted"), ("--patch=-", "patch is empty")] {
        let ran = run(machine.fleet(&model).args(["review", "--format=json", input]));
        assert_holds(&ran.json(0)["summary"]["notes"][0], hint);
        assert!(ran.stderr.contains(hint), "{}", ran.stderr);
    }
    assert!(!machine.state_dir().join("checkouts").exists(), "nothing was checked out");
}
