//! One tool call, from its hooks and its judgement to its result. Every call of every agent passes through here.

use std::{
    panic::AssertUnwindSafe,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use fleet_agent::{HookJob, Input, Remarks, ToolEnd, ToolJob, ToolStage, is_answered_by_the_loop};
use fleet_policy::{Call, Decision, HookVerdict, Policy};
use fleet_protocol::{
    ASK_USER_TOOL, AgentSpec, Authority, Behavior, Halt, HookEvent, Memory, News, Ruling, Ticket,
    ToolOutput, ToolStatus, WEB_FETCH_TOOL,
};
use fleet_sandbox::Sandbox;
use fleet_telemetry::Span;
use fleet_tools::{ToolContext, Workspace, resolve_path};
use futures::FutureExt;
use ractor::ActorRef;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::Instant};

use crate::{
    Approval, ApprovalRequest, Ports, Speaker, agent_actor::Message, run_hooks, slot::Slot,
};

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

/// A call that may run.
struct Clearance {
    input: Value,
    /// The file that was judged, for a tool that works on one.
    path: Option<PathBuf>,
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

    /// As [`hooks`](Self::hooks), for an event before a call, which a block or a stop prevents.
    async fn guard_hooks(
        &mut self,
        job: &ToolJob,
        event: HookEvent,
        fields: impl FnOnce() -> Value,
    ) -> Result<HookVerdict, String> {
        let mut verdict = self.hooks(&job.spec, event, &job.tool.name, fields).await;
        verdict
            .block
            .take()
            .or(verdict.stop.take())
            .map_or(Ok(verdict), |reason| Err(format!("Blocked by a hook: {reason}")))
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

    /// The ruling is stored before the tool can have effects, so the audit has it whatever becomes of the call.
    async fn rule(&mut self, setting: &Setting<'_>) -> Result<Clearance, ToolOutput> {
        let mut ruling = Box::new(Ruling { by: Authority::Hook, ..Ruling::default() });
        let (span, cleared) = (Span::start("permission"), self.clear(setting, &mut ruling).await);
        match &cleared {
            Ok(_) => ruling.is_allowed = true,
            Err(refusal) => ruling.reason.clone_from(&refusal.text),
        }
        span.set("fleet.permission.decision", if ruling.is_allowed { "allow" } else { "deny" });
        span.set("fleet.permission.by", ruling.by.to_string());
        span.set_content("fleet.permission.reason", &ruling.reason);
        let ruled = Input::ToolRuled(setting.job.slot, ruling);
        match setting.job.tool.read_only {
            true => drop(self.actor.cast(Message::Input(Ok(ruled), None))),
            false => self.store(ruled).await,
        }
        cleared
    }

    async fn clear(
        &mut self,
        setting: &Setting<'_>,
        ruling: &mut Ruling,
    ) -> Result<Clearance, ToolOutput> {
        let (job, is_copy) = (setting.job, self.ports.host.keeper.is_some());
        let input = input_for_guards(job, &self.ticket.run.workspace.root, is_copy);
        let before = self.guard_hooks(job, HookEvent::PreToolUse, || setting.fields(&input)).await;
        let before = before.map_err(ToolOutput::denied)?;
        (ruling.by, ruling.input) = (Authority::Rules, before.updated_input.clone());
        let input = before.updated_input.unwrap_or(input);
        let (decision, path) = self.judge(setting, &input, before.permission).await?;
        if let (Decision::Allow { .. }, Some(Behavior::Allow))
        | (Decision::Deny { .. }, Some(Behavior::Deny)) = (&decision, before.permission)
        {
            ruling.by = Authority::Hook;
        }
        let rewritten = match decision {
            Decision::Allow { reason } => {
                ruling.reason = reason;
                None
            }
            Decision::Deny { reason } => return Err(ToolOutput::denied(reason)),
            Decision::Ask { reason, suggested_rules } => {
                ruling.reason = format!("{} It was approved.", sentence(&reason));
                let approval =
                    self.approve(setting, &input, reason, suggested_rules, &mut ruling.by);
                approval.await.map_err(ToolOutput::denied)?
            }
        };
        // The path is the one that was shown for approval, whatever has happened to its links since.
        let Some(input) = rewritten.filter(|rewritten| *rewritten != input) else {
            return Ok(Clearance { input, path });
        };
        ruling.input = Some(input.clone());
        match self.judge(setting, &input, before.permission).await? {
            (Decision::Deny { reason }, _) => {
                ruling.by = Authority::Rules;
                Err(ToolOutput::denied(reason))
            }
            (Decision::Allow { .. } | Decision::Ask { .. }, path) => Ok(Clearance { input, path }),
        }
    }

    /// The rules are judged here, but on the links of the place where the tool will run.
    async fn judge(
        &self,
        Setting { job, sandbox, shell_folder }: &Setting<'_>,
        input: &Value,
        hook_says: Option<Behavior>,
    ) -> Result<(Decision, Option<PathBuf>), ToolOutput> {
        let root = &self.ticket.run.workspace.root;
        let judge = |resolve: &dyn Fn(&Path) -> PathBuf| {
            let shell_cwd = shell_folder.as_ref().unwrap_or(root);
            let call = Call { tool: &job.tool, input, shell_cwd, resolve, hook_says };
            (self.policy.judge(&call), fleet_policy::path_of(&call, root))
        };
        let Some(sandbox) = sandbox else { return Ok(judge(&resolve_path)) };
        match sandbox.refusal(&job.tool.name, input) {
            Some(reason) => Err(ToolOutput::denied(reason)),
            None => Ok(sandbox.look(|view| judge(&|path| view.resolve(path))).await?),
        }
    }

    /// Asks the hooks and then the approver. Returns the input that they rewrote, if any did.
    async fn approve(
        &mut self,
        setting: &Setting<'_>,
        input: &Value,
        reason: String,
        suggested_rules: Vec<String>,
        by: &mut Authority,
    ) -> Result<Option<Value>, String> {
        *by = Authority::Hook;
        let job = setting.job;
        let verdict =
            self.guard_hooks(job, HookEvent::PermissionRequest, || setting.fields(input)).await?;
        if verdict.permission == Some(Behavior::Allow) {
            return Ok(verdict.updated_input);
        }
        let Some(approver) = self.ports.host.approver.clone() else {
            *by = Authority::Rules;
            return Err(format!(
                "{} Nobody is here to approve it, so it was denied.",
                sentence(&reason)
            ));
        };
        *by = Authority::Approver;
        let request = ApprovalRequest {
            tool_name: job.tool.name.clone(),
            input: input.clone(),
            tool_use_id: job.call.id.clone(),
            agent_id: self.ticket.parent.is_some().then(|| self.ticket.agent.clone()),
            reason,
            suggested_rules,
        };
        let asking = AssertUnwindSafe(async { approver(request).await }).catch_unwind();
        self.journal_wait(job, true).await;
        match self.slot.lend_during(asking).await {
            Ok(Approval::Allow { updated_input, updated_permissions }) => {
                self.journal_wait(job, false).await;
                let rules = updated_permissions.iter().flat_map(|update| match update {
                    fleet_protocol::PermissionUpdate::AddRules(_, rules) => rules.as_slice(),
                    _ => &[],
                });
                rules
                    .into_iter()
                    .try_for_each(|rule| fleet_policy::check_rule(rule))
                    .map_err(|error| format!("The approval is invalid: {error}"))?;
                self.remarks.updates.extend(updated_permissions);
                Ok(updated_input)
            }
            Ok(Approval::Deny { message, interrupt }) => {
                self.remarks.halt =
                    interrupt.then_some(Halt::Interrupted).or(self.remarks.halt.take());
                Err(message)
            }
            Err(_) => Err("The permission callback failed, so the call was denied.".to_owned()),
        }
    }

    /// A call whose hooks have run stays started.
    async fn journal_wait(&self, job: &ToolJob, waits: bool) {
        let has_hooks =
            [HookEvent::PreToolUse, HookEvent::PermissionRequest].into_iter().any(|event| {
                fleet_policy::matching(&job.spec.hooks, event, &job.tool.name).next().is_some()
            });
        if self.may_move && !has_hooks {
            self.store(Input::ToolWaits(job.slot, waits)).await;
        }
    }

    /// If the actor stops instead of answering, the call goes no further.
    async fn store(&self, input: Input) {
        let (reply, stored) = oneshot::channel();
        if self.actor.cast(Message::Store(input, reply)).is_err() || stored.await.is_err() {
            std::future::pending().await
        }
    }

    /// Runs the tool, and brings a sandbox's files and the host's back in step.
    async fn run(
        &self,
        Setting { job, sandbox, .. }: &Setting<'_>,
        input: &Value,
        path: Option<&Path>,
        memory: &Arc<Memory>,
    ) -> ToolOutput {
        let Some(sandbox) =
            sandbox.as_ref().filter(|_| fleet_sandbox::spec_of(&job.tool.name).is_some())
        else {
            let output = self.run_here(job, input, path, memory).await;
            if let Some(sandbox) = sandbox.as_ref().filter(|_| !job.tool.read_only) {
                sandbox.refresh().await;
            }
            return output;
        };
        let (permissions, home) = (&job.spec.permissions, &self.ports.host.home);
        let grants = permissions.directories.iter().map(PathBuf::as_path).chain(path);
        let call = fleet_sandbox::Call {
            tool: job.tool.name.clone(),
            input: input.clone(),
            agent: self.ticket.agent.clone(),
            memory: memory.clone(),
            honour_ignore_files: self.ticket.run.workspace.honour_ignore_files,
            grants: grants.map(Into::into).collect(),
            hiding: self.policy.hides_anything().then(|| (permissions.clone(), home.clone())),
        };
        let output = sandbox.run(call).await;
        if !job.tool.read_only {
            sandbox.bring_back(path.map(Path::to_owned)).await;
        }
        output
    }

    async fn run_here(
        &self,
        job: &ToolJob,
        input: &Value,
        path: Option<&Path>,
        memory: &Arc<Memory>,
    ) -> ToolOutput {
        let mut workspace = self.workspace.with_directories(&job.spec.permissions.directories);
        if let Some(path) = path.filter(|_| !self.ports.host.is_confined) {
            workspace = workspace.with_access_to(path);
        }
        if self.policy.hides_anything() {
            let policy = self.policy.clone();
            workspace = workspace.hiding(Arc::new(move |path| policy.hides(path)));
        }
        let context =
            ToolContext { agent: self.ticket.agent.clone(), workspace, memory: memory.clone() };
        let ran =
            AssertUnwindSafe(self.ports.host.toolbox.run(&job.tool.name, input.clone(), &context))
                .catch_unwind()
                .await;
        ran.unwrap_or_else(|_| {
            ToolOutput::failed(format!("{} crashed on this input.", job.tool.name))
        })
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

/// The model's input, without the forms that would slip past a hook or the permission callback.
fn input_for_guards(job: &ToolJob, root: &Path, is_copy: bool) -> Value {
    let mut input = job.call.input.clone();
    let Some(fields) = input.as_object_mut() else { return input };
    let path = match job.tool.name.as_str() {
        "Read" | "Write" | "Edit" => fields.get_mut("file_path"),
        "NotebookEdit" => fields.get_mut("notebook_path"),
        "Glob" | "Grep" if is_copy => fields.get_mut("path"),
        // Only the user answers the model's questions.
        ASK_USER_TOOL => fields.shift_remove("answers").and(None),
        _ => None,
    };
    // Guards compare paths as text, and those written for Claude Code expect them absolute and without `..`.
    if let Some(Value::String(path)) = path.filter(|path| **path != "") {
        let given = is_copy.then(|| below_another_copy(Path::new(path), root)).flatten();
        let plain = root.join(given.unwrap_or(Path::new(path))).components().fold(
            PathBuf::new(),
            |mut plain, part| {
                if part == Component::ParentDir {
                    plain.pop();
                } else {
                    plain.push(part);
                }
                plain
            },
        );
        *path = plain.to_string_lossy().into_owned();
    }
    input
}

/// Every worker names its copy of a workspace alike, so a path that the model learnt on another leads here too.
fn below_another_copy<'a>(path: &'a Path, root: &Path) -> Option<&'a Path> {
    let copies = path.ancestors().filter(|folder| folder.file_name() == root.file_name());
    path.strip_prefix(copies.last().filter(|_| path.has_root())?).ok()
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

fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}
