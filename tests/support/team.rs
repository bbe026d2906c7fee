//! A scripted team whose teammates only read, so that they can run on any worker.
//!
//! The lead makes three tasks and starts three teammates, which each try to claim them all. When all are idle it calls the
//! roll, and each greets the next. Every reply follows from its request alone, so any agent may be restarted at any time.
//! Run it with teams on and any prompt.

use fleet_testkit::{Reply, Request, ScriptedModel};
use serde_json::{Value, json};

use super::scripts::{Step, calling, history};

pub(crate) const TEAMMATES: [&str; 3] = ["ada", "bob", "cy"];

/// The run's result.
pub(crate) const ANSWER: &str = "The team has finished.";

const ROLL_CALL: &str = "Roll call.";

pub(crate) fn teammate(name: &str, kind: &str) -> Step {
    ("Agent", json!({"description": name, "prompt": "Help.", "subagent_type": kind, "name": name}))
}

pub(crate) fn message(to: &str, text: &str) -> Step {
    ("SendMessage", json!({"to": to, "message": text}))
}

pub(crate) fn set_task(id: impl serde::Serialize, status: &str) -> Step {
    ("TaskUpdate", json!({"taskId": id, "status": status}))
}

/// A teammate's name, or `lead`.
pub(crate) fn speaker(request: &Request) -> String {
    let prompt = request.prompt();
    let name =
        prompt.split_once("You are the teammate `").and_then(|(_, rest)| rest.split_once('`'));
    name.map_or("lead", |(name, _)| name).to_owned()
}

/// The history of a member's last request.
pub(crate) fn last_history(model: &ScriptedModel, name: &str) -> String {
    history(&model.calls().iter().rfind(|call| speaker(&call.request) == name).unwrap().request)
}

pub(crate) fn model() -> ScriptedModel {
    ScriptedModel::start(script)
}

/// For a test that wraps it, to hold or delay some replies.
pub(crate) fn script(request: &Request) -> Reply {
    match TEAMMATES.iter().position(|name| *name == speaker(request)) {
        Some(index) => as_teammate(index, request),
        None => as_lead(request),
    }
}

fn as_lead(request: &Request) -> Reply {
    let history = history(request);
    let has_heard_all = TEAMMATES.iter().all(|name| history.contains(&format!("> {name} rests.")));
    if request.turn() == 0 {
        let tasks = ["one", "two", "three"].map(|it| ("TaskCreate", json!({"subject": it})));
        calling(tasks.into_iter().chain(TEAMMATES.map(|name| teammate(name, "Explore"))))
    } else if !has_heard_all {
        Reply::text("Waiting.")
    } else if !history.contains(ROLL_CALL) {
        calling([message("*", ROLL_CALL), ("TaskList", json!({}))])
    } else {
        Reply::text(ANSWER)
    }
}

fn as_teammate(index: usize, request: &Request) -> Reply {
    let (name, history) = (TEAMMATES[index], history(request));
    let greeting = format!("Hello from {name}.");
    match request.turn() {
        0 => calling([1, 2, 3].map(|id| set_task(id, "in_progress"))),
        1 => {
            let won = request.tool_results().into_iter().filter(|result| !result.is_error);
            let ids = won
                .map(|won| serde_json::from_str::<Value>(&won.text).unwrap()["task"]["id"].take());
            let reports = ids.flat_map(|id| {
                let report = format!("Won task {}.", id.as_str().unwrap());
                [set_task(id, "completed"), message("lead", &report)]
            });
            calling(std::iter::once(("Glob", json!({"pattern": "*"}))).chain(reports))
        }
        _ if history.contains(ROLL_CALL) && !history.contains(&greeting) => {
            calling([message(TEAMMATES[(index + 1) % TEAMMATES.len()], &greeting)])
        }
        _ => Reply::text(format!("{name} rests.")),
    }
}

/// For a run that has ended: each task had one winner and is completed, and each message was read once.
#[track_caller]
pub(crate) fn assert_played_out(model: &ScriptedModel) {
    assert_eq!(model.rejections(), [""; 0]);
    let assert_once = |name: &str, text: &str| {
        let history = last_history(model, name);
        assert_eq!(history.matches(&format!("> {text}")).count(), 1, "{name}, {text}: {history}");
    };
    for (index, name) in TEAMMATES.iter().enumerate() {
        assert_once("lead", &format!("Won task {}.", index + 1));
        assert_once(name, ROLL_CALL);
        assert_once(TEAMMATES[(index + 1) % TEAMMATES.len()], &format!("Hello from {name}."));
    }
    assert_eq!(last_history(model, "lead").matches(r#"\"status\":\"completed\""#).count(), 3);
}
