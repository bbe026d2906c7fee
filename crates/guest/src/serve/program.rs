//! Runs a program whose standard streams are a channel.

use std::{future::pending, io, path::Path, process::Stdio};

use fleet_process::{Ending, Environment, GuardedChild};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{Channel, Program, ProgramOutput, Sender};

pub(super) async fn run(
    program: Program,
    folder: &Path,
    environment: &Environment,
    mut channel: Channel,
) -> io::Result<()> {
    let mut command = environment.clone().with(program.variables).command(&program.command);
    command.args(program.arguments).current_dir(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let life = async {
        let mut child = GuardedChild::spawn(command)?;
        let (input, output, errors) = child.take_pipes()?;
        let streams = async {
            tokio::try_join!(
                forward(output, |bytes| ProgramOutput::Output(bytes), &channel.sender),
                forward(errors, |bytes| ProgramOutput::Errors(bytes), &channel.sender),
            )
            .map(drop)
        };
        let feed = async {
            // A program need not read its input.
            let _ = channel.receiver.drain(input).await;
            pending().await
        };
        tokio::select! {
            ending = child.run(streams, pending()) => ending,
            never = feed => never,
        }
    };
    let failure = match life.await {
        Ok(Ending::Exited { status, .. }) if !status.success() => status.to_string(),
        Ok(Ending::Exited { .. } | Ending::Stopped) => String::new(),
        Err(error) => format!("cannot run `{}` in the sandbox: {error}", program.command),
    };
    channel.sender.bytes(&ProgramOutput::Ended(failure.as_bytes()).to_frame()).await
}

async fn forward(
    mut pipe: impl AsyncRead + Unpin,
    tag: fn(&[u8]) -> ProgramOutput<'_>,
    sender: &Sender,
) -> io::Result<()> {
    let mut buffer = vec![0; ProgramOutput::MAX_BYTES];
    loop {
        match pipe.read(&mut buffer).await? {
            0 => return Ok(()),
            length => sender.bytes(&tag(&buffer[..length]).to_frame()).await?,
        }
    }
}
