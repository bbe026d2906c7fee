//! One tool call, from its hooks and its judgement to its result. Every call of every agent passes through here.

mod input;
mod ruling;
mod running;

use std::{path::PathBuf, sync::Arc};

use fleet_agent::{HookJob, Remarks, ToolEnd, ToolJob, ToolStage, is_answered_by_the_loop};
use fleet_policy::{HookVerdict, Policy};
use fleet_protocol::{
    AgentSpec, Halt, HookEvent, News, Ticket, ToolOutput, ToolStatus, WEB_FETCH_TOOL,
};
use fleet_sandbox::Sandbox;
use fleet_tools::Workspace;
use ractor::ActorRef;
use ruling::Clearance;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{Ports, Speaker, agent_actor::Message, run_hooks, slot::Slot};

pub(crate) struct Gate {
    pub(crate) ports: Ports,
    pub(crate) slot: Slot,
    pub(crate) actor: ActorRef<Message>,
    /// Whether the agent may move while a call waits for approval.
    pub(crate) may_move: bool,
    pub(crate) ticket: Arc<Ticket>,
    pub(crate) workspace: Workspace,
    pub(crate) policy: Arc<Policy>,
    pub(crate) remarks: Remarks,
}

/// A call, and where it is made.
struct Setting<'a> {
    job: &'a ToolJob,
    sandbox: Option<Sandbox>,
    /// Where the next command starts, unless that is the workspace's root.
    shell_folder: Option<PathBuf>,
}

impl Gate {
    pub(crate) async fn run_tool(&mut self, job: ToolJob) -> ToolEnd {
        self.slot.take().await;
        let (started, mut written) = (Instant::now(), None);
        let setting = match self.setting_of(&job).await {
            Ok(setting) => setting,
            Err(failure) => return ToolEnd::Answered(failure),
        };
        let (input, output) = match &job.stage {
            ToolStage::Finish(output) => (job.call.input.clone(), output.clone()),
            ToolStage::Run(memory) => match self.rule(&setting).await {
                Err(refusal) => return ToolEnd::Answered(refusal),
                Ok(Clearance { input, .. }) if is_answered_by_the_loop(&job.tool.name) => {
                    return ToolEnd::Cleared(input, None);
                }
                Ok(Clearance { input, path }) => {
                    let output = self.run(&setting, &input, path.as_deref(), memory).await;
                    if job.tool.name == WEB_FETCH_TOOL && output.status == ToolStatus::Ok {
                        return ToolEnd::Cleared(input, Some(output));
                    }
                    written = path.filter(|_| output.status == ToolStatus::Ok);
                    (input, output)
                }
            },
        };
        let mut output = self.follow_up(&setting, &input, output, started).await;
        // An MCP server's data may be of any shape, and the model does not read it.
        if fleet_protocol::check_nesting(&output.data).is_err() {
            output.data = Value::Null;
        }
        for note in setting.sandbox.iter().flat_map(Sandbox::take_notes) {
            output.text += &format!("\n\n{note}");
            self.ports.bus.publish(&self.ticket.run.id, News::Remark(note)).await;
        }
        // The change is stored before the result is, so an agent never remembers an edit that a move has lost.
        if let Some(keeper) = self.ports.host.keeper.as_ref().filter(|_| !job.tool.read_only)
            && let Err(cause) = keeper.save(written.as_deref()).await
        {
            output.status = ToolStatus::Failed;
            output.text += &format!(
                "\n\nThe call ran, but its changes could not be stored and may be lost: {cause}"
            );
        }
        ToolEnd::Answered(output)
    }

    pub(crate) async fn run_lifecycle_hooks(&mut self, job: HookJob) -> Option<String> {
        self.slot.take().await;
        let transcript =
            self.ports.host.transcript.with_file_name(format!("{}.jsonl", self.ticket.agent));
        let fields = || {
            let mut fields = job.fields;
            if job.event == HookEvent::SubagentStop {
                fields["agent_transcript_path"] = json!(transcript.to_string_lossy());
            }
            fields
        };
        let verdict = self.hooks(&job.spec, job.event, &job.subject, fields).await;
        verdict.block.filter(|_| matches!(job.event, HookEvent::Stop | HookEvent::SubagentStop))
    }

    /// Runs hooks, and takes care of what they say to the model, to the user and about stopping.
    async fn hooks(
        &mut self,
        spec: &AgentSpec,
        event: HookEvent,
        subject: &str,
        fields: impl FnOnce() -> Value,
    ) -> HookVerdict {
        let run = &self.ticket.run;
        let speaker = Speaker {
            session: &run.root,
            agent: &self.ticket.agent,
            spec,
            folder: &run.workspace.root,
        };
        let mut verdict = run_hooks(&self.ports.host, speaker, event, subject, fields).await;
        for remark in verdict.system_messages.drain(..) {
            self.ports.bus.publish(&run.id, News::Remark(remark)).await;
        }
        self.remarks.notices.append(&mut verdict.context);
        self.remarks.halt = self.remarks.halt.take().or(verdict.stop.clone().map(Halt::ByHook));
        verdict
    }

    async fn setting_of<'a>(&self, job: &'a ToolJob) -> Result<Setting<'a>, ToolOutput> {
        let sandbox = self.ports.host.sandbox_of(&self.ticket.agent, &job.spec);
        let sandbox =
            sandbox.map_err(|cause| ToolOutput::failed(format!("The call failed: {cause}.")))?;
        let folder = match &job.stage {
            ToolStage::Run(memory) => fleet_shell::working_folder(memory),
            ToolStage::Finish(_) => None,
        };
        let shell_folder = match &sandbox {
            None => folder.filter(|folder| folder.is_dir()),
            Some(sandbox) => {
                sandbox.look(|view| folder.clone().filter(|it| view.is_folder(it))).await?
            }
        };
        Ok(Setting { job, sandbox, shell_folder })
    }

    async fn follow_up(
        &mut self,
        setting: &Setting<'_>,
        input: &Value,
        mut output: ToolOutput,
        started: Instant,
    ) -> ToolOutput {
        let (job, succeeded) = (setting.job, output.status == ToolStatus::Ok);
        let fields = || {
            let mut fields = setting.fields(input);
            fields["duration_ms"] =
                json!(u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX));
            if succeeded {
                fields["tool_response"] = output.structured(&job.tool.name, input);
            } else {
                (fields["error"], fields["is_interrupt"]) = (json!(output.text), json!(false));
            }
            fields
        };
        let event = if succeeded { HookEvent::PostToolUse } else { HookEvent::PostToolUseFailure };
        let verdict = self.hooks(&job.spec, event, &job.tool.name, fields).await;
        self.remarks.notices.extend(
            verdict
                .block
                .map(|reason| format!("A hook objects to the {} call: {reason}", job.tool.name)),
        );
        if let Some(replacement) = verdict.updated_output {
            output.replace_with(&job.tool.name, &replacement);
        }
        output
    }
}

impl Setting<'_> {
    /// What hooks are told of the call.
    fn fields(&self, input: &Value) -> Value {
        let ToolJob { tool, call, .. } = self.job;
        let mut fields =
            json!({"tool_name": tool.name, "tool_input": input, "tool_use_id": call.id});
        // A hook resolves a command's relative paths against this.
        if let Some(folder) = &self.shell_folder {
            fields["cwd"] = json!(folder.to_string_lossy());
        }
        fields
    }
}
