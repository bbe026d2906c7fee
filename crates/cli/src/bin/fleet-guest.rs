//! The first process of a sandbox. It reaps orphans while a second one, its child, serves Fleet.
//!
//! The kernel lets nothing in a container signal its first process, so the container ends when the server does,
//! whatever its commands try.

use std::{
    io,
    process::{Command, ExitCode},
    sync::{Arc, Barrier},
    time::Duration,
};

use nix::{
    sys::wait::{WaitPidFlag, WaitStatus, waitpid},
    unistd::Pid,
};

/// Started in advance, since none can be while a command has used up the container's processes.
const THREADS: usize = 6;

fn main() -> ExitCode {
    let ran = match std::env::args().nth(1).as_deref() {
        Some("init") => seclude().and_then(|()| supervise()),
        Some("serve") => seclude().and_then(|()| serve()),
        _ => Err(io::Error::other("Fleet runs this inside its sandboxes; keep it beside `fleet`")),
    };
    ran.map_or_else(
        |error| {
            eprintln!("fleet-guest {}: {error}", fleet_guest::VERSION);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Commands run as the same user, and could otherwise reach the connection through `/proc`.
fn seclude() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_dumpable(false)?;
    Ok(())
}

fn supervise() -> io::Result<()> {
    let program = std::env::args_os().next().ok_or(io::ErrorKind::NotFound)?;
    let server = Pid::from_raw(Command::new(program).arg("serve").spawn()?.id().cast_signed());
    loop {
        match waitpid(None, Some(WaitPidFlag::WUNTRACED))? {
            WaitStatus::Exited(id, _) if id == server => return Ok(()),
            WaitStatus::Signaled(id, signal, _) | WaitStatus::Stopped(id, signal)
                if id == server =>
            {
                return Err(io::Error::other(format!("the tools' server got {signal}")));
            }
            _ => {}
        }
    }
}

fn serve() -> io::Result<()> {
    fleet_process::forgo_watchdogs();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_secs(u32::MAX.into()))
        .build()?;
    let all_started = Arc::new(Barrier::new(THREADS));
    for all_started in std::iter::repeat_n(all_started, THREADS) {
        runtime.spawn_blocking(move || all_started.wait());
    }
    let served = runtime.block_on(fleet_guest::serve());
    // A thread may be waiting for input that never comes.
    runtime.shutdown_background();
    served
}
