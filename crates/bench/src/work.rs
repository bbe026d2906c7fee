//! A piece of work: what a program is asked, what the model answers, and the proof that it was all done.

use anyhow::{Result, ensure};
use fleet_testkit::{Call, Ending, Reply, Request, ScriptedModel};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The model's last word.
pub(crate) const ANSWER: &str = "Every function adds up weights.";
/// Is in a subagent's prompt, and in no other.
pub(crate) const SUBTASK: &str = "SUBTASK";
pub(crate) const MODEL: &str = "claude-sonnet-4-6";
pub(crate) const ALLOWED: &str = "Read,Grep,Glob,Write,Edit,Bash,WebFetch,mcp__bench";

/// What a program is asked, through any interface.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) prompt: String,
    /// The session to go on with.
    pub(crate) resume: Option<String>,
    pub(crate) hooks: Option<Value>,
    pub(crate) mcp_servers: Option<Value>,
    pub(crate) schema: Option<Value>,
    pub(crate) has_team: bool,
    pub(crate) streams: bool,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) tool: &'static str,
    pub(crate) input: Value,
    /// Text that the result has only if the tool did its work.
    pub(crate) evidence: String,
}

/// The calls of each reply. An answer follows the last.
pub(crate) type Turns = Vec<Vec<Step>>;

#[derive(Clone)]
pub(crate) struct Work {
    pub(crate) job: Job,
    pub(crate) turns: Turns,
    pub(crate) answer: String,
    /// How many subagents there are, and what each does.
    pub(crate) subagents: (usize, Turns),
    /// If set, the turns only make a history, and what is measured is this further prompt.
    pub(crate) follow_up: Option<&'static str>,
    /// A page's server that WebFetch may reach.
    pub(crate) private_host: Option<String>,
}

impl Work {
    /// One call in each turn.
    pub(crate) fn of(steps: impl IntoIterator<Item = Step>) -> Self {
        Self {
            job: Job { prompt: "Say in one line what this code does.".into(), ..Job::default() },
            turns: steps.into_iter().map(|step| vec![step]).collect(),
            answer: ANSWER.into(),
            subagents: (0, Vec::new()),
            follow_up: None,
            private_host: None,
        }
    }

    pub(crate) fn reply(&self, request: &Request) -> Reply {
        let turns = if is_subagent(request) { &self.subagents.1 } else { &self.turns };
        // The agent that reads a fetched page has no tools.
        match turns.get(request.turn()).filter(|_| !request.tool_names().is_empty()) {
            Some(steps) => steps.iter().fold(Reply::text("I will look further."), |reply, step| {
                reply.and_tool(step.tool, step.input.clone())
            }),
            None => Reply::text(&self.answer),
        }
    }

    pub(crate) fn model(&self) -> ScriptedModel {
        let work = self.clone();
        ScriptedModel::start(move |request| work.reply(request))
    }

    /// Has `ask` put the job to a program, and gives what it gave for the prompt that counts.
    pub(crate) fn carry_out<T>(
        &self,
        model: &ScriptedModel,
        mut ask: impl FnMut(&Job) -> Result<(Value, T)>,
    ) -> Result<T> {
        let (result, figure) = ask(&self.job)?;
        self.check(model, &result)?;
        match self.follow_up {
            Some(_) => self.follow(model, &result, ask),
            None => Ok(figure),
        }
    }

    /// Goes on with the session that gave `result`.
    pub(crate) fn follow<T>(
        &self,
        model: &ScriptedModel,
        result: &Value,
        ask: impl FnOnce(&Job) -> Result<(Value, T)>,
    ) -> Result<T> {
        let (prompt, before) = (self.follow_up.unwrap_or_default().into(), model.calls().len());
        let (result, figure) = ask(&Job {
            prompt,
            resume: result["session_id"].as_str().map(Into::into),
            ..self.job.clone()
        })?;
        ensure!(result["subtype"] == "success", "the resume failed: {result}");
        let has_history = |call: &Call| call.request.turn() > self.turns.len();
        ensure!(
            model.calls()[before..].iter().any(has_history),
            "the resume did not send the whole history"
        );
        Ok(figure)
    }

    pub(crate) fn check(&self, model: &ScriptedModel, result: &Value) -> Result<()> {
        let (calls, rejections) = (model.calls(), model.rejections());
        ensure!(rejections.is_empty(), "the model rejected requests: {}", rejections.join("; "));
        let is_answer = match self.job.schema {
            Some(_) => result["structured_output"] == self.turns[0][0].input,
            None => result["result"] == self.answer,
        };
        ensure!(
            result["subtype"] == "success" && is_answer,
            "its result is not the model's answer: {:.2000}",
            result.to_string()
        );
        ensure!(!calls.is_empty(), "it never asked the model");
        ensure!(
            calls.iter().all(|call| call.ending == Ending::Whole),
            "a request did not get its whole reply"
        );
        if self.job.schema.is_none() {
            let (theirs, own): (Vec<_>, Vec<_>) =
                calls.iter().map(|call| &call.request).partition(|it| is_subagent(it));
            check_turns(&self.turns, &own, 1)?;
            check_turns(&self.subagents.1, &theirs, self.subagents.0)?;
        }
        Ok(())
    }
}

pub(crate) fn is_subagent(request: &Request) -> bool {
    request.prompt().contains(SUBTASK)
}

fn check_turns(turns: &Turns, requests: &[&Request], agents: usize) -> Result<()> {
    let mut done = vec![0; turns.len()];
    for request in requests {
        let turn = request.turn().wrapping_sub(1);
        let Some(steps) = turns.get(turn) else { continue };
        let results = request.tool_results();
        ensure!(results.len() == steps.len(), "turn {turn} has {} results", results.len());
        for (Step { tool, input, evidence }, result) in steps.iter().zip(results) {
            ensure!(
                !result.is_error && result.text.contains(evidence),
                "{tool} {input} should have given `{evidence}`, but gave {result:?}"
            );
        }
        done[turn] += 1;
    }
    ensure!(
        done.iter().all(|count| *count == agents),
        "{agents} should have made each turn, but these did: {done:?}"
    );
    Ok(())
}
