//! Scripts for a review's agents.

use fleet_testkit::{Call, Reply, Request, ScriptedModel};
use serde_json::{Value, json};

use super::Machine;

pub(crate) const ALL_FOUR: &str = "--reviewers=correctness,security,tests,style";
pub(crate) const ONLY_CORRECTNESS: &str = "--reviewers=correctness";

/// A branch that changes line 12 of `pay.py`, which has 13.
pub(crate) fn small_change() -> Machine {
    let file = |last| {
        format!(
            "import os\n{}def pay(order):\n    {last}\n    return total\n",
            "# note\n".repeat(9)
        )
    };
    let machine = Machine::with_repository(&[
        ("pay.py", &file("total = order.sum()")),
        ("caller.py", "pay(None)\n"),
    ]);
    machine.commit(&[("pay.py", &file("total = order.sum() - 1"))]);
    machine
}

pub(crate) fn claim(path: &str, line: u32, quote: &str, title: &str) -> Value {
    json!({"path": path, "line": line, "quote": quote, "severity": "high", "title": title, "body": "It goes wrong."})
}

/// The finding that [`small_change`] deserves.
pub(crate) fn off_by_one() -> Value {
    claim("pay.py", 12, "total = order.sum() - 1", "Total is off by one")
}

pub(crate) fn report(claims: impl IntoIterator<Item = Value>) -> Reply {
    claims
        .into_iter()
        .fold(Reply::text("Reporting."), |reply, claim| reply.and_tool("ReportFinding", claim))
}

pub(crate) fn verdict(confirmed: bool, reason: &str) -> Reply {
    Reply::tool("Verdict", json!({"confirmed": confirmed, "reason": reason}))
}

/// A reviewer's name, or `verifier`.
pub(crate) fn role(request: &Request) -> String {
    let prompt = request.prompt();
    let task = prompt.rsplit_once("</diff>").unwrap().1;
    match task.trim_start().strip_prefix("You are the ") {
        Some(rest) => rest.split(' ').next().unwrap().to_owned(),
        None => "verifier".to_owned(),
    }
}

pub(crate) fn roles(calls: &[Call]) -> Vec<String> {
    let mut roles: Vec<_> = calls
        .iter()
        .filter(|call| call.request.turn() == 0)
        .map(|call| role(&call.request))
        .collect();
    roles.sort();
    roles
}

/// A model that follows `script` where it has a reply for the role and turn. Elsewhere reviewers find nothing and
/// verifiers confirm.
pub(crate) fn reviewing(
    script: impl Fn(&str, usize, &Request) -> Option<Reply> + Send + Sync + 'static,
) -> ScriptedModel {
    ScriptedModel::start(move |request| match (role(request).as_str(), request.turn()) {
        (role, turn) if let Some(reply) = script(role, turn, request) => reply,
        ("verifier", 0) => verdict(true, "I checked."),
        _ => Reply::text("Done."),
    })
}

pub(crate) fn finding_nothing() -> ScriptedModel {
    reviewing(|_, _, _| None)
}

/// A model whose correctness reviewer reports these.
pub(crate) fn finding(claims: Vec<Value>) -> ScriptedModel {
    reviewing(move |role, turn, _| {
        (role == "correctness" && turn == 0).then(|| report(claims.clone()))
    })
}

/// Everything that the model was sent.
pub(crate) fn seen_by(model: &ScriptedModel) -> String {
    let texts = |call: &Call| {
        [call.request.prompt()]
            .into_iter()
            .chain(call.request.tool_results().into_iter().map(|result| result.text))
    };
    model.calls().iter().flat_map(texts).collect()
}

/// Each file of a report, as `path: status`.
pub(crate) fn statuses(report: &Value) -> Vec<String> {
    let line = |file: &Value| {
        format!("{}: {}", file["path"].as_str().unwrap(), file["status"].as_str().unwrap())
    };
    report["files"].as_array().unwrap().iter().map(line).collect()
}
