//! Runs of a command, in a home folder of their own and with nothing of the real environment but `PATH`.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::Path,
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use fleet_testkit::{API_KEY, ScriptedModel};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    meter::{self, Cost},
    work::{ALLOWED, Job, MODEL, Work},
    workspace::Workspace,
};

pub(crate) const SANDBOX: [&str; 2] = ["--sandbox=docker", "--sandbox-image=fleet-test:tools"];

/// These keep the Claude Code CLI to the task and off the network. Fleet gets them too, so that the two runs are alike.
const QUIET: [&str; 4] = [
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
];

pub(crate) struct User<'a> {
    pub(crate) home: TempDir,
    pub(crate) variables: Vec<(&'static str, String)>,
    workspace: &'a Workspace,
}

impl<'a> User<'a> {
    pub(crate) fn new(workspace: &'a Workspace, model: &ScriptedModel) -> Result<Self> {
        let variables =
            vec![("ANTHROPIC_API_KEY", API_KEY.into()), ("ANTHROPIC_BASE_URL", model.url())];
        Ok(Self { home: TempDir::with_prefix("fleet-bench-")?, variables, workspace })
    }

    /// Gives its output.
    pub(crate) fn run(
        &self,
        program: impl AsRef<Path>,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<(String, Cost)> {
        let (program, outputs) = (program.as_ref(), TempDir::with_prefix("fleet-bench-")?);
        let [report, stdout, stderr] =
            ["report", "stdout", "stderr"].map(|name| outputs.path().join(name));
        let status = meter::command(program, &report)?
            .args(arguments)
            .current_dir(self.workspace.root())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs([("HOME", self.home.path()), ("TMPDIR", self.home.path())])
            .envs(QUIET.map(|name| (name, "1")))
            .env("CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS", "100")
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            // Files, because a process left running would hold a pipe open.
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?)
            .status()?;
        let (stdout, stderr) = (fs::read_to_string(stdout)?, fs::read_to_string(stderr)?);
        ensure!(
            status.success(),
            "{} did not end cleanly:\n{stdout:.2000}{stderr}",
            program.display()
        );
        Ok((stdout, serde_json::from_slice(&fs::read(report)?)?))
    }

    /// Gives its last line, which is JSON.
    pub(crate) fn result_of(
        &self,
        program: &Path,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<(Value, Cost)> {
        let (output, cost) = self.run(program, arguments)?;
        let last = output.lines().next_back().unwrap_or_default();
        Ok((
            serde_json::from_str(last)
                .with_context(|| format!("its output is not JSON: {last:?}"))?,
            cost,
        ))
    }

    /// Puts a job to `fleet` or to the Claude Code CLI.
    pub(crate) fn ask(&self, program: &Path, job: &Job, more: &[&str]) -> Result<(Value, Cost)> {
        let format: &[_] = match job.streams {
            true => &["--output-format=stream-json", "--verbose", "--include-partial-messages"],
            false => &["--output-format=json"],
        };
        let fixed =
            [&["-p", &job.prompt, "--model", MODEL, "--allowedTools", ALLOWED], format, more]
                .concat();
        let chosen = [
            job.resume.as_ref().map(|session| format!("--resume={session}")),
            job.hooks.as_ref().map(|hooks| format!("--settings={}", json!({"hooks": hooks}))),
            job.mcp_servers
                .as_ref()
                .map(|servers| format!("--mcp-config={}", json!({"mcpServers": servers}))),
            job.schema.as_ref().map(|schema| format!("--json-schema={schema}")),
            job.has_team.then(|| "--agent-teams".to_owned()),
        ];
        self.result_of(
            program,
            fixed.into_iter().map(str::to_owned).chain(chosen.into_iter().flatten()),
        )
    }
}

/// Has a command line do the work from scratch. Gives the model too, with its record.
pub(crate) fn run(
    program: &Path,
    work: &Work,
    workspace: &Workspace,
) -> Result<(Cost, ScriptedModel)> {
    let model = work.model();
    let user = User::new(workspace, &model)?;
    Ok((work.carry_out(&model, |job| user.ask(program, job, &[]))?, model))
}
