//! Scripts for agents that use tools.

use fleet_sdk::{Message, Options, query};
use fleet_testkit::{Reply, Request, ScriptedModel, ToolResult};
use serde_json::{Value, json};

use super::{Machine, run};

pub(crate) type Step = (&'static str, Value);

pub(crate) fn bash(command: &str) -> Step {
    ("Bash", json!({"command": command}))
}

pub(crate) fn read(path: impl serde::Serialize) -> Step {
    ("Read", json!({"file_path": path}))
}

pub(crate) fn write(path: impl serde::Serialize) -> Step {
    ("Write", json!({"file_path": path, "content": "written\n"}))
}

pub(crate) fn delegate(prompt: &str, background: bool) -> Step {
    ("Agent", json!({"description": prompt, "prompt": prompt, "run_in_background": background}))
}

pub(crate) fn calling(steps: impl IntoIterator<Item = Step>) -> Reply {
    steps.into_iter().fold(Reply::empty(), |reply, (tool, input)| reply.and_tool(tool, input))
}

/// A model that takes one step in each turn, and then says "Done."
pub(crate) fn stepping(steps: impl IntoIterator<Item = Step>) -> ScriptedModel {
    let steps = Vec::from_iter(steps);
    ScriptedModel::start(move |request| {
        steps
            .get(request.turn())
            .map_or(Reply::text("Done."), |step| calling([step.clone()]).thinking("Next."))
    })
}

/// Every tool result that the model was sent, in order.
pub(crate) fn results(model: &ScriptedModel) -> Vec<ToolResult> {
    assert_eq!(model.rejections(), [""; 0]);
    model.calls().iter().flat_map(|call| call.request.tool_results()).collect()
}

/// The whole of a request's history, as JSON text.
pub(crate) fn history(request: &Request) -> String {
    request.body()["messages"].to_string()
}

pub(crate) fn last_request(model: &ScriptedModel) -> Request {
    model.calls().pop().unwrap().request
}

/// Settings with one command hook.
pub(crate) fn hook(event: &str, matcher: &str, command: &str) -> String {
    json!({"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

/// A command that prints this reply.
pub(crate) fn saying(reply: &Value) -> String {
    format!("echo '{reply}'")
}

impl Machine {
    /// Runs the steps through `fleet -p`, and returns their results.
    #[track_caller]
    pub(crate) fn play(
        &self,
        steps: impl IntoIterator<Item = Step>,
        arguments: &[&str],
    ) -> Vec<ToolResult> {
        let model = stepping(steps);
        run(&mut self.agent(&model, arguments)).json(0);
        results(&model)
    }

    /// Runs the steps through `fleet -p`, and says of each whether it ran (`y`) or was denied (`n`).
    #[track_caller]
    pub(crate) fn verdicts(
        &self,
        steps: impl IntoIterator<Item = Step>,
        arguments: &[&str],
    ) -> String {
        let lines = run(self.agent(&stepping(steps), arguments).arg("--output-format=stream-json"))
            .json_lines();
        let denied: Vec<_> = lines.last().unwrap()["permission_denials"]
            .as_array()
            .unwrap()
            .iter()
            .map(|denial| &denial["tool_use_id"])
            .collect();
        let answered = lines
            .iter()
            .filter(|line| line["type"] == "user")
            .map(|line| &line["message"]["content"][0]["tool_use_id"]);
        answered.map(|id| if denied.contains(&id) { 'n' } else { 'y' }).collect()
    }
}

/// Every message of a query through the library, as JSON.
pub(crate) async fn messages(prompt: &str, options: Options) -> Vec<Value> {
    let all: Vec<Message> =
        futures::StreamExt::collect(query(prompt, options).await.unwrap()).await;
    all.iter().map(|message| json!(message)).collect()
}

/// Each message's subtype, or else its type.
pub(crate) fn kinds(messages: &[Value]) -> String {
    messages
        .iter()
        .map(|message| message["subtype"].as_str().or(message["type"].as_str()).unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Objects in each other, so many levels deep.
pub(crate) fn nested(levels: usize) -> Value {
    (1..levels).fold(json!({}), |inner, _| json!({"a": inner}))
}
