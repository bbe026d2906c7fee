//! The two ways in: one prompt, or a conversation.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use futures::Stream;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Body, Controls, Error, Message, Options, RunResult, UserPrompt, driver::Driver, setup::prepare,
};

/// How many messages may wait for the reader before the agents do.
const BACKLOG: usize = 32;

/// A conversation: a stream of messages, with one [`RunResult`] for each prompt.
///
/// Dropping it kills its agents and their processes. The session stays resumable.
pub struct Client {
    controls: Controls,
    messages: mpsc::Receiver<Message>,
    _driver: AbortOnDropHandle<()>,
}

/// One prompt's messages. The last is its result, and by then the session has closed.
pub type Query = Client;

/// Starts an agent on one prompt.
pub async fn query(prompt: impl Into<UserPrompt>, options: Options) -> Result<Query, Error> {
    let prompt = prompt.into().checked()?;
    let client = Client::connect(options).await?;
    client.send(prompt)?;
    client.controls.finish();
    Ok(client)
}

impl Client {
    /// Loads the settings, connects the MCP servers and opens the session. Nothing is spent yet.
    pub async fn connect(options: Options) -> Result<Self, Error> {
        let (outbox, messages) = mpsc::channel(BACKLOG);
        let (driver, controls) =
            Driver::new(Box::pin(prepare(&options)).await?, &options, outbox).await?;
        let driver = tokio::runtime::Handle::current().spawn(Box::pin(driver.run()));
        Ok(Self { controls, messages, _driver: AbortOnDropHandle::new(driver) })
    }

    /// Queues a prompt. It starts when those before it have their results.
    pub fn send(&self, prompt: impl Into<UserPrompt>) -> Result<(), Error> {
        self.controls.send(prompt)
    }

    /// Interrupts, changes the mode or model, and more. It can be cloned and used while the messages are being read.
    pub fn controls(&self) -> &Controls {
        &self.controls
    }

    /// The next message, or `None` once the session has closed.
    pub async fn next_message(&mut self) -> Option<Message> {
        self.messages.recv().await
    }

    /// Skips to the next result.
    pub async fn result(&mut self) -> Result<RunResult, Error> {
        loop {
            if let Body::Result(result) = self.next_message().await.ok_or(Error::Closed)?.body {
                return Ok(*result);
            }
        }
    }

    /// Lets the queued prompts finish unread, runs the SessionEnd hooks and frees the session for another process.
    pub async fn close(mut self) {
        self.controls.finish();
        while self.next_message().await.is_some() {}
    }
}

impl Stream for Client {
    type Item = Message;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Message>> {
        self.messages.poll_recv(context)
    }
}
