//! An agent's sandbox, from its ticket's arrival to its end.

use fleet_bus::Bus;
use fleet_protocol::{AgentId, AgentSpec, Ending, News, Outcome, Sandboxing, Ticket};
use fleet_sandbox::{Admission, Sandbox};

use crate::{Host, Unplaced};

const NO_SANDBOX: &str = "it must run in a sandbox, and has none here";

impl Host {
    /// An agent's sandbox. One that must have a sandbox gets an error and never the host.
    pub(crate) fn sandbox_of(
        &self,
        agent: &AgentId,
        spec: &AgentSpec,
    ) -> Result<Option<Sandbox>, &'static str> {
        match self.sandboxes.as_ref().and_then(|sandboxes| sandboxes.get(agent)) {
            None if spec.sandbox.is_some() => Err(NO_SANDBOX),
            sandbox => Ok(sandbox),
        }
    }

    /// Gives an agent the sandbox that its ticket asks for.
    pub(crate) async fn admit(&self, ticket: &Ticket, has_begun: bool) -> Result<(), Unplaced> {
        let Some(kind) = ticket.spec.sandbox else { return Ok(()) };
        let refused = |cause: &dyn std::fmt::Display| {
            Unplaced::Failed(format!("The agent cannot start: {cause}"))
        };
        let admission = Admission {
            agent: &ticket.agent,
            parent: ticket.parent.as_ref(),
            root: &ticket.run.workspace.root,
            directories: &ticket.spec.permissions.directories,
            kind,
        };
        let sandboxes = self.sandboxes.as_ref().ok_or_else(|| refused(&NO_SANDBOX))?;
        // A fresh copy would give a patch without the edits that the agent remembers.
        if kind == Sandboxing::Worktree && has_begun && !sandboxes.has_worktree(&ticket.agent) {
            return Err(refused(&"its copy of the workspace is lost; give it its task again"));
        }
        let sandbox =
            Box::pin(sandboxes.admit(admission)).await.map_err(|error| refused(&error))?;
        if ticket.parent.is_none() {
            // The user may have changed files since the last prompt.
            sandbox.refresh().await;
        }
        Ok(())
    }

    /// Starts an agent's container, if it is to have one, beside its model call.
    pub(crate) fn warm(&self, ticket: &Ticket) {
        if let Ok(Some(sandbox)) = self.sandbox_of(&ticket.agent, &ticket.spec) {
            sandbox.warm();
        }
    }

    /// Kills what an agent's calls left running.
    pub(crate) fn release(&self, ticket: &Ticket) {
        self.toolbox.release(&ticket.agent);
        if let Ok(Some(sandbox)) = self.sandbox_of(&ticket.agent, &ticket.spec) {
            sandbox.stop_commands();
        }
    }

    /// Brings the last changes of an agent that has ended back, and adds its patch to its report.
    pub(crate) async fn discharge(&self, ticket: &Ticket, outcome: &mut Outcome, bus: &dyn Bus) {
        let Some(sandboxes) = &self.sandboxes else { return };
        let Some(sandbox) = sandboxes.get(&ticket.agent) else { return };
        // A session's root keeps its container for the next prompt.
        let notes = if ticket.parent.is_none() && ticket.spec.sandbox == Some(Sandboxing::Shared) {
            sandbox.bring_back_all().await;
            sandbox.take_notes()
        } else {
            let is_done = !matches!(outcome.ending, Ending::Halted(_));
            let farewell = Box::pin(sandboxes.end(&ticket.agent, is_done)).await;
            if let Some(patch) = farewell.patch {
                outcome.text = format!("{}\n\n{patch}", outcome.text).trim_start().to_owned();
            }
            farewell.notes
        };
        for note in notes {
            bus.publish(&ticket.run.id, News::Remark(note)).await;
        }
    }
}
