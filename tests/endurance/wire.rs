//! The SDKs' protocol, with each value of each kind of line in turn replaced by wrong ones.

use fleet_testkit::Reply;
use serde_json::{Value, json};

use crate::support::{Machine, replying, run_with_input};

fn pointers(value: &Value, here: String) -> Vec<String> {
    let below: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, it)| (name.clone(), it)).collect(),
        Value::Array(items) => (0..).zip(items).map(|(at, it)| (format!("{at}"), it)).collect(),
        _ => Vec::new(),
    };
    let below = below.into_iter().flat_map(|(step, it)| pointers(it, format!("{here}/{step}")));
    below.chain([here.clone()]).collect()
}

fn mutations(line: &Value) -> Vec<String> {
    let wrong =
        [json!(null), json!(-1e300), json!(1e18), json!("(\u{0}"), json!([[]]), json!({"": 0})];
    let mutate = |pointer: &str, value: &Value| {
        let mut line = line.clone();
        *line.pointer_mut(pointer).unwrap() = value.clone();
        format!("{line}\n")
    };
    let pointers = pointers(line, String::new());
    pointers.iter().flat_map(|at| wrong.iter().map(move |value| mutate(at, value))).collect()
}

/// Gives the lines that Fleet printed, which must all be JSON.
#[track_caller]
fn answers_to(input: &str) -> Vec<Value> {
    let (machine, model) = (Machine::new(), replying([Reply::text("Done.")]));
    let mut command = machine.fleet(&model);
    command.args(["--input-format=stream-json", "--output-format=stream-json", "--verbose"]);
    let ran = run_with_input(&mut command, input.as_bytes());
    assert!(
        matches!(ran.code, Some(0..=2)) && !ran.stderr.contains("panicked"),
        "{input}{}",
        ran.stderr
    );
    ran.json_lines()
}

fn request(request: Value) -> Value {
    json!({"type": "control_request", "request_id": "1", "request": request})
}

#[test]
fn a_wrong_initialize_is_answered_or_passed_over() {
    let initialize = request(json!({
        "subtype": "initialize", "systemPrompt": ["a"], "skills": [], "jsonSchema": {"type": "object"},
        "hooks": {"Stop": [{"matcher": "a", "hookCallbackIds": ["b"], "timeout": 1}]},
        "agents": {"c": {"description": "d", "prompt": "e", "tools": ["Read"], "maxTurns": 1}},
    }));
    for line in mutations(&initialize) {
        let is_request = line.contains("control_request");
        assert_eq!(!answers_to(&line).is_empty(), is_request, "{line}");
    }
}

#[test]
fn every_later_request_and_prompt_is_answered_however_wrong() {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}});
    let lines = [
        request(json!({"subtype": "set_permission_mode", "mode": "plan"})),
        request(json!({"subtype": "set_model", "model": "haiku"})),
        request(json!({"subtype": "stop_task", "task_id": "a"})),
        json!({"type": "control_response", "response": {"subtype": "success", "request_id": "a", "response": {}}}),
        json!({"type": "user", "uuid": "a", "message": {"content": [{"type": "text", "text": "Go"}, image]}}),
        json!({"type": "user", "client_composed": true, "message": {"content": "/go"}}),
    ];
    for line in lines {
        let input = mutations(&line).concat();
        let answers = answers_to(&input);
        let answered = |kind: &str| answers.iter().filter(|it| it["type"] == kind).count();
        let sent = |kind: &str| input.matches(&format!(r#"{{"type":"{kind}""#)).count();
        assert_eq!(
            (answered("control_response"), answered("result")),
            (sent("control_request"), sent("user")),
            "{line}"
        );
    }
}
