//! What a release has stored must open, whole, in every later one. The samples are never regenerated.

use std::{fs, path::Path};

use fleet_testkit::{Process, Reply};
use serde_json::json;

use crate::support::{Machine, nanos, replying, run, scripts::*, wait_until};

const SESSION: &str = "00000000-0000-4000-8000-000000000001";

fn copy_samples(name: &str, journals: &Path) {
    fs::create_dir_all(journals).unwrap();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name);
    for sample in samples.read_dir().unwrap().map(Result::unwrap) {
        fs::copy(sample.path(), journals.join(sample.file_name())).unwrap();
    }
}

#[test]
fn a_session_in_version_1_of_the_journal_and_the_ledger_is_shown_and_resumed() {
    let (machine, model) =
        (Machine::new(), stepping([read("unused"), bash("echo $COLOUR"), bash("curl")]));
    copy_samples("state-1", &machine.state_dir().join("journals"));

    let shown = run(machine.fleet(&model).args(["sessions", "show", SESSION])).stdout;
    assert!(
        ["Edit a.txt", "[call Edit]", "Helped.", "/compact", "Welcome."]
            .iter()
            .all(|piece| shown.contains(piece)),
        "{shown}"
    );
    let result =
        run(&mut machine.agent(&model, &["--resume", SESSION, "--allowedTools=Bash"])).json(0);
    assert_eq!(nanos(&result["total_cost_usd"]), 3_300_000 + model.bill());
    assert_eq!(
        (results(&model)[0].text.trim(), &result["permission_denials"][0]["tool_input"]),
        ("red", &json!({"command": "curl"}))
    );
    let request = last_request(&model);
    assert!(request.model() == "claude-sonnet-5-6" && request.prompt().contains("I edited a.txt."));
}

#[test]
fn a_fleet_in_version_1_of_its_formats_has_its_runs_tokens_books_and_workspaces() {
    let (machine, model) = (Machine::new(), replying([calling([read("a")]), Reply::text("Done.")]));
    copy_samples("served-1", &machine.state_dir().join("served/journals"));
    let (fleet, state) = (env!("CARGO_BIN_EXE_fleet").as_ref(), machine.state_dir());
    let flags = ["serve", "--listen=127.0.0.1:0", "--keep-days=100000"];
    let server = Process::start_with(fleet, &model, &flags, |it| it.env("FLEET_STATE_DIR", state));
    let api = server.api();
    assert_eq!(api.get("/v1/tokens")["tokens"][0]["team"], "web");
    let standing = api.standing("team:web");
    assert!(standing["limit_usd"] == 7.0 && nanos(&standing["spent_usd"]) > 0);
    let id = api.get("/v1/runs")["runs"][0]["id"].as_str().unwrap().to_owned();
    assert_eq!(
        (api.result(&id)["result"].as_str(), api.events(&id, "").len()),
        (Some("Written."), 5)
    );
    assert!(api.send(&format!("GET /v1/runs/{id}/patch"), &[], "").1.contains("+written"));
    api.call(&format!("POST /v1/runs/{id}/messages"), json!({"prompt": "Read it"}));
    assert_eq!(api.result(&id)["subtype"], "success");
    assert!(last_request(&model).tool_results()[0].text.contains("written"));
}

#[test]
fn reviews_in_version_1_are_listed_and_counted_until_they_expire() {
    let (machine, model) = (Machine::new(), replying([Reply::text("Unused.")]));
    let (state, journals) = (machine.state_dir(), machine.state_dir().join("served/journals"));
    copy_samples("reviews-1", &journals);
    let serve = |keep| {
        let (fleet, flags) =
            (env!("CARGO_BIN_EXE_fleet").as_ref(), ["serve", "--listen=127.0.0.1:0", keep]);
        Process::start_with(fleet, &model, &flags, |it| it.env("FLEET_STATE_DIR", &state))
    };
    let server = serve("--keep-days=100000");
    let (api, listed) = (server.api(), server.api().get("/v1/reviews")["reviews"].take());
    let first = api.get(&format!("/v1/reviews/{}", listed[1]["id"].as_str().unwrap()));
    assert_eq!(
        (&first["report"]["findings"][1]["line"], &first["steps"][0]["name"]),
        (&json!(20), &json!("correctness"))
    );
    let useful = api.get("/v1/usefulness")["reviewers"][0].take();
    assert_eq!((&useful["posted"], &useful["fixed"]), (&json!(2), &json!(1)));
    drop(server);

    let step = journals.join(format!("{}.jsonl", first["steps"][0]["agent"].as_str().unwrap()));
    fs::write(step, "").unwrap();
    let server = serve("--keep-days=0");
    wait_until("they are deleted", || server.api().get("/v1/reviews")["reviews"] == json!([]));
    let mut left = Vec::from_iter(journals.read_dir().unwrap().map(|it| it.unwrap().file_name()));
    left.sort();
    assert_eq!(left, ["ledger.jsonl", "registry.jsonl", "reviews.jsonl"]);
}
