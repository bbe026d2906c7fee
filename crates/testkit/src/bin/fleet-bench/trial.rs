//! One run of one program, with proof that it did the work.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use fleet_testkit::{API_KEY, Ending, ScriptedModel, ToolResult};
use serde_json::Value;
use tempfile::TempDir;

use crate::meter::{self, Cost};
use crate::scenario::{ANSWER, Scenario, Step};
use crate::workspace::Workspace;

const ARGUMENTS: [&str; 6] =
    ["--model", "claude-sonnet-4-6", "--output-format", "json", "--allowedTools", "Read,Grep,Glob"];

/// These keep the CLI to the task and off the network. Fleet gets them too, so that the two runs are alike.
const QUIET: [&str; 4] = [
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
];

pub(crate) fn run(
    program: &Path,
    scenario: &Scenario,
    workspace: &Workspace,
    variables: &[(&str, String)],
) -> Result<Cost> {
    let script = scenario.clone();
    let model = ScriptedModel::start(move |request| script.reply(request.turn()));
    let (home, outputs) =
        (TempDir::with_prefix("fleet-bench-")?, TempDir::with_prefix("fleet-bench-")?);
    let [report, stdout, stderr] =
        ["report", "stdout", "stderr"].map(|name| outputs.path().join(name));

    let status = meter::command(program, &report)?
        .args(["-p", scenario.prompt])
        .args(ARGUMENTS)
        .current_dir(workspace.root())
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .envs([("HOME", home.path()), ("TMPDIR", home.path())])
        .envs([("ANTHROPIC_API_KEY", API_KEY), ("ANTHROPIC_BASE_URL", &model.url())])
        .envs(QUIET.map(|name| (name, "1")))
        .envs(variables.iter().cloned())
        .stdin(Stdio::null())
        // Files, because a process left running would hold a pipe open.
        .stdout(File::create(&stdout)?)
        .stderr(File::create(&stderr)?)
        .status()?;

    let rejections = model.rejections();
    ensure!(rejections.is_empty(), "the model rejected requests: {}", rejections.join("; "));
    let (stdout, stderr) = (fs::read_to_string(stdout)?, fs::read_to_string(stderr)?);
    ensure!(status.success(), "it did not end cleanly:\n{stdout}{stderr}");
    check_result(&stdout)?;
    check_calls(&model, scenario)?;
    Ok(serde_json::from_slice(&fs::read(report)?)?)
}

fn check_result(stdout: &str) -> Result<()> {
    let result: Value = serde_json::from_str(stdout)
        .with_context(|| format!("its output is not JSON: {stdout:?}"))?;
    let is_answer =
        result["subtype"] == "success" && result["is_error"] == false && result["result"] == ANSWER;
    ensure!(is_answer, "its result is not the model's answer: {result}");
    Ok(())
}

fn check_calls(model: &ScriptedModel, scenario: &Scenario) -> Result<()> {
    let (calls, expected) = (model.calls(), scenario.steps.len() + 1);
    ensure!(calls.len() == expected, "it made {} requests instead of {expected}", calls.len());
    if let Some(call) = calls.iter().find(|call| call.ending != Ending::Whole) {
        bail!("a request ended as {:?}", call.ending);
    }
    scenario
        .steps
        .iter()
        .zip(&calls[1..])
        .try_for_each(|(step, next)| check_step(step, &next.request.tool_results()))
}

fn check_step(step: &Step, results: &[ToolResult]) -> Result<()> {
    let worked =
        matches!(results, [result] if !result.is_error && result.text.contains(&step.evidence));
    ensure!(
        worked,
        "{} {} should have found `{}`, but gave {results:?}",
        step.tool,
        step.input,
        step.evidence
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_needs_one_good_result_with_the_evidence() {
        let step = Step { tool: "Grep", input: Value::Null, evidence: "needle".into() };
        let result = |text: &str, is_error| ToolResult { text: text.into(), is_error };
        assert!(check_step(&step, &[result("a needle", false)]).is_ok());
        for results in [vec![], vec![result("No matches", false)], vec![result("a needle", true)]] {
            assert!(check_step(&step, &results).is_err(), "{results:?}");
        }
    }
}
