//! Runs one of the model's commands.

use std::io;
use std::path::Path;

use fleet_process::{Environment, GuardedChild};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;

use crate::interpreter::{Interpreter, wrapper_input};
use crate::log::{self, Log};

/// Above what a system lets a program have in its variables.
const MAX_REPORT_BYTES: u64 = 8 << 20;

/// A shell that has started and waits for its command.
pub(crate) struct Launch {
    child: GuardedChild,
    input: String,
}

impl Launch {
    pub(crate) fn start(
        interpreter: &Interpreter,
        command: &str,
        folder: &Path,
        environment: &Environment,
    ) -> io::Result<Self> {
        let shell = interpreter.command(&interpreter.wrapper(), folder, environment);
        Ok(Self { child: GuardedChild::spawn(shell)?, input: wrapper_input(command) })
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
