//! Runs one of the model's commands.

use std::io;
use std::path::PathBuf;

use fleet_process::{Environment, GuardedChild};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;

use crate::interpreter::{Interpreter, wrapper_input};
use crate::log::{self, Log};

/// Above what a system lets a program have in its variables.
const MAX_REPORT_BYTES: u64 = 8 << 20;

/// All that a shell starts with.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Recipe {
    pub(crate) interpreter: Interpreter,
    pub(crate) folder: PathBuf,
    pub(crate) environment: Environment,
}

impl Recipe {
    /// Starts a shell that waits for its command.
    pub(crate) fn spawn(&self) -> io::Result<GuardedChild> {
        let Self { interpreter, folder, environment } = self;
        GuardedChild::spawn(interpreter.command(&interpreter.wrapper(), folder, environment))
    }
}

/// A shell that has started, and the command that it waits for.
pub(crate) struct Launch {
    child: GuardedChild,
    input: String,
}

impl Launch {
    pub(crate) fn new(child: GuardedChild, command: &str) -> Self {
        Self { child, input: wrapper_input(command) }
    }

    /// Runs the command into `log` until it ends or `stop` completes. Returns the shell's report of its state.
    pub(crate) async fn run(
        mut self,
        log: &watch::Sender<Log>,
        stop: impl Future<Output = ()>,
    ) -> Vec<u8> {
        let mut report = Vec::new();
        let ending = async {
            let (mut input, output, errors) = self.child.take_pipes()?;
            let send = async move {
                // A shell that dies before reading it tells why by its exit status.
                let _ = input.write_all(self.input.as_bytes()).await;
                Ok(())
            };
            let read_report =
                async { errors.take(MAX_REPORT_BYTES).read_to_end(&mut report).await };
            let streams =
                async { tokio::try_join!(send, log::record(output, log), read_report).map(drop) };
            self.child.run(streams, stop).await
        };
        let ending = ending.await.map_err(|error| error.to_string());
        log.send_modify(|log| log.ending = Some(ending));
        report
    }
}
