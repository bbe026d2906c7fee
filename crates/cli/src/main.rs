//! The `fleet` program: arguments, signals and terminal output.

mod agent;
mod arguments;
mod audit;
mod cluster;
mod doctor;
mod progress;
mod remote;
mod review;
mod sandbox_flags;
mod sessions;
mod terminal;
mod text;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    runtime::Builder,
    signal::unix::{SignalKind, signal},
};

fn main() -> ExitCode {
    // A review keeps 1 for its findings.
    let is_review = std::env::args_os().nth(1).is_some_and(|word| word == "review");
    let failure = if is_review { review::BAD_USAGE.into() } else { ExitCode::FAILURE };
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { failure } else { ExitCode::SUCCESS };
        }
    };
    // Each agent keeps a journal and a connection open, and the usual soft limit is only 1,024 files.
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(1 << 20), hard);
    }
    // The commands that agents run belong to the same user, who could otherwise read the key from /proc.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_dumpable(false);
    let (one_thread, threads) = (Builder::new_current_thread, Builder::new_multi_thread);
    let done = match arguments.command {
        // An agent mostly waits, and its tools have threads of their own.
        None => run(one_thread(), agent::run(arguments.agent)),
        Some(Command::Review(arguments)) => run(threads(), review::run(*arguments)),
        Some(Command::Serve(flags)) => run(threads(), cluster::serve(flags)),
        Some(Command::Worker(flags)) => run(threads(), cluster::work(flags)),
        Some(Command::Remote(command)) => run(one_thread(), remote::run(command)),
        Some(Command::Audit(arguments)) => run(one_thread(), audit::run(arguments)),
        Some(Command::Doctor(arguments)) => run(one_thread(), doctor::run(*arguments)),
        Some(Command::Sessions(command)) => run(one_thread(), sessions::run(command)),
        Some(Command::Completions { shell }) => print_completions(shell),
    };
    done.unwrap_or_else(|error| {
        complain(error);
        failure
    })
}

fn complain(cause: impl std::fmt::Display) {
    if fleet_telemetry::log::is_on() {
        fleet_telemetry::log::error(None, cause);
    } else {
        terminal::tell(&cause.to_string());
    }
}

/// These variables are often set for a whole machine, so one that Fleet cannot follow stops no work.
fn start_tracing() {
    let variables = fleet_sdk::Variables::of_process();
    let _ =
        fleet_telemetry::start_tracing(&|name| variables.text(name)).inspect_err(|it| complain(it));
}

fn run(
    mut builder: Builder,
    command: impl Future<Output = anyhow::Result<ExitCode>>,
) -> anyhow::Result<ExitCode> {
    let runtime = builder.enable_all().build()?;
    let done = runtime.block_on(Box::pin(command));
    runtime.block_on(fleet_telemetry::flush_briefly());
    if fleet_telemetry::has_unsent_spans() && !fleet_telemetry::log::is_on() {
        complain(
            "the trace is incomplete, as the collector at OTEL_EXPORTER_OTLP_ENDPOINT did not take its spans",
        );
    }
    runtime.shutdown_background();
    done
}

/// Takes over Ctrl-C and SIGTERM. The first calls `stop`, so that the run can end with a result. A second ends the
/// process at once.
fn on_signal(
    stop: impl Future<Output = ()>,
) -> io::Result<impl Future<Output = std::convert::Infallible>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        let mut next =
            async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
        next().await;
        stop.await;
        next().await;
        std::process::exit(130)
    })
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "fleet", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
