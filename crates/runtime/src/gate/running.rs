//! Runs a call that was cleared, in its sandbox or on this machine.

use std::{
    panic::AssertUnwindSafe,
    path::{Path, PathBuf},
    sync::Arc,
};

use fleet_agent::ToolJob;
use fleet_protocol::{Memory, ToolOutput};
use fleet_tools::ToolContext;
use futures::FutureExt;
use serde_json::Value;

use super::{Gate, Setting};

impl Gate {
    /// Runs the tool, and brings a sandbox's files and the host's back in step.
    pub(super) async fn run(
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
                sandbox.follow(&job.tool.name).await;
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
        match job.tool.read_only {
            true => sandbox.run(call).await,
            false => sandbox.run_writing(call, path.map(Path::to_owned)).await,
        }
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
}
