//! What a release has stored must open, whole, in every later one. The samples are never regenerated.

use std::{fs, path::Path};

use serde_json::json;

use crate::support::{Machine, nanos, run, scripts::*};

const SESSION: &str = "00000000-0000-4000-8000-000000000001";

#[test]
fn a_session_in_version_1_of_the_journal_and_the_ledger_is_shown_and_resumed() {
    let (machine, model) =
        (Machine::new(), stepping([read("unused"), bash("echo $COLOUR"), bash("curl")]));
    let journals = machine.state_dir().join("journals");
    fs::create_dir_all(&journals).unwrap();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/state-1");
    for sample in samples.read_dir().unwrap().map(Result::unwrap) {
        fs::copy(sample.path(), journals.join(sample.file_name())).unwrap();
    }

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
