//! The commands that talk to a fleet.

use fleet_testkit::{Reply, eventually};
use serde_json::{Value, json};

use crate::support::{
    Machine,
    cluster::{Joining, alone},
    finish, press_ctrl_c, replying, run, run_with_input,
    scripts::{kinds, stepping, write},
};

#[test]
fn a_run_is_started_approved_followed_and_collected() {
    let (machine, model) =
        (Machine::with_repository(&[("a", "1")]), stepping([write("b"), write("c")]));
    let (api, _server) = alone(&model, &[&machine.allow_repository()]);
    let fleet = |arguments: &[&str]| run(machine.fleet(&model).at(&api).args(arguments));
    let repository = machine.path("work").display().to_string();
    let id = fleet(&["run", "Write \u{1b}[2J", "--detach", "--ask", "--repository", &repository])
        .stdout
        .trim()
        .to_owned();
    let following = machine.fleet(&model).at(&api).args(["logs", "-f", &id]).spawn().unwrap();
    for answer in [&[][..], &["--deny", "Enough."]] {
        let request = eventually("it asks", || {
            Some(fleet(&["approve", "--json"]).json(0)[0]["id"].as_str()?.to_owned())
        });
        assert!(fleet(&["approve"]).stdout.contains("Write"));
        assert_eq!(fleet(&[&["approve", &request], answer].concat()).code, Some(0));
    }
    let log = finish(following).stdout;
    assert!(
        ["[call Write]", "Enough.", "  Done.", "-- success"]
            .iter()
            .all(|piece| log.contains(piece)),
        "{log}"
    );
    assert!(
        kinds(&fleet(&["logs", &id, "--json"]).json_lines())
            .ends_with("permission_denied user assistant success")
    );
    assert!(fleet(&["patch", &id]).stdout.contains("+++ b/b"));
    let table = fleet(&["ps", "--status=completed"]).stdout;
    assert!(table.starts_with("ID") && table.contains(&id) && !table.contains('\u{1b}'), "{table}");
    assert_eq!(fleet(&["ps", &id, "--json"]).json(0)["result"]["result"], "Done.");
    assert_eq!(fleet(&["send", &id, "More", "--json"]).json(0)["id"], json!(id));
    let waited = run_with_input(machine.fleet(&model).at(&api).arg("run"), b"Go");
    assert!(
        waited.stdout == "Done.\n" && waited.stderr.contains("Write was denied"),
        "{}",
        waited.stderr
    );
}

#[test]
fn ctrl_c_cancels_the_run_that_is_waited_for_and_resume_takes_it_up() {
    let (machine, model) = (Machine::new(), replying([Reply::text("Never.").stall()]));
    let (api, _server) = alone(&model, &[]);
    let fleet = |arguments: &[&str]| run(machine.fleet(&model).at(&api).args(arguments));
    let waiting = machine.fleet(&model).at(&api).args(["run", "Go", "--json"]).spawn().unwrap();
    model.wait_until("it calls", |calls| calls.len() == 1);
    press_ctrl_c(&waiting);
    let result = finish(waiting).json(1);
    let id = result["session_id"].as_str().unwrap();
    assert_eq!(fleet(&["resume", id]).code, Some(0));
    model.wait_until("it calls again", |calls| calls.len() == 2);
    assert_eq!(fleet(&["cancel", id]).code, Some(0));
    assert_eq!(api.result(id)["errors"], json!(["Interrupted"]));
    assert!(fleet(&["budget"]).stdout.contains("UNCONFIRMED CALL"));
}

#[test]
fn limits_tokens_and_the_pause_are_changed_and_shown() {
    let (machine, model) = (Machine::new(), replying([Reply::text("Done.")]));
    let (api, _server) = alone(&model, &["--name=solo"]);
    let fleet = |line: &str| run(machine.fleet(&model).at(&api).args(line.split(' ')));
    let words = |line: &str| Vec::from_iter(fleet(line).stdout.split_whitespace()).join(" ");
    assert!(
        words("budget set team:web 12.5 --period day")
            .contains("team:web day $12.50 $0.00 $0.00 $0.00 $12.50")
    );
    assert!(fleet("budget unset team:web").stderr.contains("--period"));
    assert!(!words("budget unset team:web --period day").contains("$12.50"));
    let paces = fleet("budget pace haiku 60 --json").json(0)["calls_per_minute"].take();
    assert_eq!(Vec::from_iter(paces.as_object().unwrap().values()), [&json!(60)]);
    assert!(words("pause").contains("paused") && fleet("budget --json").json(0)["paused"] == true);
    assert_eq!(fleet("pause --off --json").json(0), json!({"paused": false}));
    api.await_workers(1);
    assert!(words("workers").contains("solo ready 0/64"));
    let token: Value = fleet("token create ci --team web --role viewer --json").json(0);
    assert!(words("token list").contains("ci viewer web"));
    assert!(!words(&format!("token revoke {}", token["id"].as_str().unwrap())).contains("viewer"));
    fleet("budget set teams:web 1").assert_refused(1, "a scope is");
    run(machine.fleet(&model).arg("ps")).assert_refused(1, "FLEET_URL");
}
