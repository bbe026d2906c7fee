//! `fleet doctor`: tries each thing that Fleet depends on, and spends nothing.

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use fleet_bus::NatsConfig;
use fleet_model::Model;
use fleet_process::Environment;
use fleet_protocol::{AgentId, AgentSpec, Block, Message, Request, Role, Sandboxing};
use fleet_runtime::{Config, Variables};
use fleet_sandbox::{Admission, Engine, Sandboxes, Setup};
use fleet_settings::load_review_defaults;

use crate::{cluster::NatsFlags, sandbox_flags::SandboxFlags};

#[derive(Args)]
pub(crate) struct DoctorArguments {
    /// The model to ask the endpoint about
    #[arg(long, env = "ANTHROPIC_MODEL", default_value = fleet_sdk::DEFAULT_MODEL)]
    model: String,
    #[command(flatten)]
    nats: NatsFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

enum Finding {
    Checked(anyhow::Result<String>),
    Skipped(&'static str),
}

pub(crate) async fn run(arguments: DoctorArguments) -> anyhow::Result<ExitCode> {
    let variables = Variables::of_process();
    let environment = Environment::new(std::env::vars_os());
    let mut is_sound = true;
    let mut report = |subject: &str, finding| {
        let (verdict, text) = match finding {
            Finding::Checked(Ok(text)) => ("ok", text),
            Finding::Checked(Err(error)) => ("FAIL", error.to_string()),
            Finding::Skipped(why) => ("skip", why.to_owned()),
        };
        is_sound &= verdict != "FAIL";
        writeln!(io::stdout(), "{verdict:<5} {subject:<7} {}", fleet_review::visible(&text))
    };

    match Config::from_variables(variables.clone()) {
        Ok(config) => {
            report("key", Finding::Checked(Ok("a credential is set".to_owned())))?;
            report("model", Finding::Checked(Box::pin(model(&config, &arguments.model)).await))?;
        }
        Err(error) => {
            report("key", Finding::Checked(Err(error.into())))?;
            report("model", Finding::Skipped("it needs the key"))?;
        }
    }
    report("git", Finding::Checked(git(&environment).await))?;
    report(
        "NATS",
        match arguments.nats.config() {
            Some(config) => Finding::Checked(Box::pin(nats(&config)).await),
            None => Finding::Skipped("one machine needs none; name a server with --nats"),
        },
    )?;
    let engine = Engine::connect(&environment).await;
    let has_engine = engine.is_ok();
    report(
        "Docker",
        Finding::Checked(engine.map(|it| format!("{} answers", it.address)).map_err(Into::into)),
    )?;
    report(
        "image",
        match has_engine {
            true => {
                Finding::Checked(Box::pin(image(&arguments.sandbox, &variables, environment)).await)
            }
            false => Finding::Skipped("it needs Docker"),
        },
    )?;
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Counting tokens is free, and needs the same address, key and model as a call.
async fn model(config: &Config, name: &str) -> anyhow::Result<String> {
    let spec =
        Arc::new(AgentSpec { model: config.catalog.choose(name, None)?, ..AgentSpec::default() });
    let messages =
        vec![Arc::new(Message { role: Role::User, content: vec![Block::text("Hello")] })];
    let request = Request { spec, messages };
    let counted = Model::connect(config.endpoint.clone())?.count_tokens(&request).await;
    counted.map_err(|error| anyhow!(error.message))?;
    Ok(format!("the endpoint takes the key and knows {}", request.spec.model.id))
}

async fn git(environment: &Environment) -> anyhow::Result<String> {
    let ran = environment
        .command("git")
        .arg("--version")
        .stdout(std::process::Stdio::piped())
        .output()
        .await;
    let ran = ran
        .ok()
        .filter(|ran| ran.status.success())
        .context("it does not run; install git, and put it on PATH")?;
    Ok(String::from_utf8_lossy(&ran.stdout).trim().to_owned())
}

async fn nats(config: &NatsConfig) -> anyhow::Result<String> {
    let version = config
        .probe()
        .await
        .map_err(|error| anyhow!("{error}; check --nats, and start the server with -js"))?;
    Ok(format!("version {version}, with JetStream"))
}

/// Starts a real sandbox, on an empty folder.
async fn image(
    flags: &SandboxFlags,
    variables: &Variables,
    environment: Environment,
) -> anyhow::Result<String> {
    let file = variables.fleet_toml()?.map(|file| load_review_defaults(&file)).transpose()?;
    let options = flags.options().over(file.unwrap_or_default().sandbox);
    let (folder, agent) = (tempfile::tempdir()?, AgentId::new("doctor"));
    let sandboxes =
        Sandboxes::new(Setup::new(options, environment, &variables.state_dir()?, agent.clone()))?;
    let root = folder.path().canonicalize()?;
    let admission = Admission {
        agent: &agent,
        parent: None,
        root: &root,
        directories: &[],
        kind: Sandboxing::Scratch,
    };
    let sandbox = sandboxes.admit(admission).await?;
    let ran = sandbox.run_hook("touch made && { command -v git || true; }", &().into()).await;
    sandboxes.close().await;
    let ran = ran?;
    ensure!(
        ran.exit_code == Some(0),
        "a command failed in it ({:.200}); choose another with --sandbox-image",
        ran.stderr.trim()
    );
    let lack =
        if ran.stdout.is_empty() { "; add git to the image if agents are to commit" } else { "" };
    Ok(format!("a confined container starts and runs commands{lack}"))
}
