//! Whether a call may run: the hooks before it, the rules and approval.

use std::{
    panic::AssertUnwindSafe,
    path::{Path, PathBuf},
};

use fleet_agent::{Input, ToolJob};
use fleet_policy::{Call, Decision, HookVerdict};
use fleet_protocol::{Authority, Behavior, Halt, HookEvent, PermissionUpdate, Ruling, ToolOutput};
use fleet_telemetry::Span;
use fleet_tools::resolve_path;
use futures::FutureExt;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Gate, Setting, input::input_for_guards};
use crate::{Approval, ApprovalRequest, agent_actor::Message};

/// A call that may run.
pub(super) struct Clearance {
    pub(super) input: Value,
    /// The file that was judged, for a tool that works on one.
    pub(super) path: Option<PathBuf>,
}

impl Gate {
    /// The ruling is stored before the tool can have effects, so the audit has it whatever becomes of the call.
    pub(super) async fn rule(&mut self, setting: &Setting<'_>) -> Result<Clearance, ToolOutput> {
        let mut ruling = Box::new(Ruling { by: Authority::Hook, ..Ruling::default() });
        let span = Span::start("permission");
        let cleared = self.clear(setting, &mut ruling).await;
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
        ruling.input = storable(before.updated_input)?;
        ruling.by = Authority::Rules;
        let input = ruling.input.clone().unwrap_or(input);
        let (decision, path) = self.judge(setting, &input, before.permission).await?;
        if let (Decision::Allow { .. }, Some(Behavior::Allow))
        | (Decision::Deny { .. }, Some(Behavior::Deny)) = (&decision, before.permission)
        {
            ruling.by = Authority::Hook;
        }
        let rewritten = match decision {
            Decision::Allow { reason } => {
                ruling.reason = before.leave.unwrap_or(reason);
                None
            }
            Decision::Deny { reason } => return Err(ToolOutput::denied(reason)),
            Decision::Ask { reason, suggested_rules } => {
                ruling.reason = format!("{} It was approved.", sentence(&reason));
                let approval =
                    self.approve(setting, &input, reason, suggested_rules, &mut ruling.by);
                storable(approval.await.map_err(ToolOutput::denied)?)?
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
                    PermissionUpdate::AddRules(_, rules) => rules.as_slice(),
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

    /// Lets a call that waits be asked about again on another worker, unless that would run its hooks twice.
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
}

/// A rewritten input is journalled with the ruling.
fn storable(rewritten: Option<Value>) -> Result<Option<Value>, ToolOutput> {
    match rewritten.as_ref().map(fleet_protocol::check_nesting) {
        Some(Err(cause)) => {
            Err(ToolOutput::denied(format!("The rewritten input is invalid: {cause}.")))
        }
        _ => Ok(rewritten),
    }
}

fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}
