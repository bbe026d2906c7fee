//! Runs a tool's blocking work off the async threads, and stops it when nobody waits for it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fleet_protocol::ToolOutput;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{ToolContext, parse_input};

/// Tells blocking work that its caller has gone.
#[derive(Clone, Default)]
pub(crate) struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Whether the caller has gone.
    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Fails once the caller has gone. Not with `Interrupted`, which readers retry.
    pub(crate) fn check(&self) -> io::Result<()> {
        if self.is_set() { Err(io::Error::other("cancelled")) } else { Ok(()) }
    }
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::Relaxed);
    }
}

/// Parses the input and runs `work` with it on a blocking thread.
pub(crate) async fn run_blocking<T: DeserializeOwned + 'static>(
    input: Value,
    context: &ToolContext,
    work: fn(T, &ToolContext, &Cancel) -> Result<ToolOutput, ToolOutput>,
) -> ToolOutput {
    let (context, cancel) = (context.clone(), Cancel::default());
    let _guard = CancelOnDrop(cancel.clone());
    match tokio::task::spawn_blocking(move || work(parse_input(input)?, &context, &cancel)).await {
        Ok(Ok(output) | Err(output)) => output,
        Err(_) => ToolOutput::failed("The tool stopped unexpectedly."),
    }
}
