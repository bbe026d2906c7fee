//! The record of what the server was asked, and what it charged.

use std::any::Any;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::request::Request;

/// One request to `/v1/messages`.
#[derive(Clone, Debug)]
pub struct Call {
    /// What was asked.
    pub request: Request,
    /// The tokens billed, whether or not the client got to see them.
    pub usage: Usage,
    /// The price of `usage` in nano-dollars.
    pub cost: u64,
    /// How the call ended, if it has.
    pub ending: Ending,
    /// When the whole request had been received.
    pub arrived: Instant,
}

/// The tokens of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Input that was neither read from the cache nor written to it.
    pub input: u64,
    /// Input written to the cache, for either lifetime.
    pub cache_write: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Output, thinking included.
    pub output: u64,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It has not ended yet.
    Open,
    /// The whole reply was sent.
    Whole,
    /// The reply was shortened to fit `max_tokens` or the context window, and sent with its final usage.
    MaxTokens,
    /// The server broke off without final usage, by dropping the connection or with an `error` event.
    Cut,
    /// The client left first.
    Disconnected,
    /// It was answered with this error status, for free.
    Failed(u16),
}

#[derive(Default)]
pub(super) struct Record {
    pub(super) calls: Vec<Call>,
    pub(super) rejections: Vec<String>,
    pub(super) token_counts: usize,
    pub(super) most_open: usize,
    pub(super) script_panic: Option<Box<dyn Any + Send>>,
    open: usize,
}

#[derive(Default)]
pub(super) struct Log {
    record: Mutex<Record>,
    changed: Condvar,
}

impl Log {
    pub(super) fn lock(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn open(self: &Arc<Self>, call: Call) -> OpenCall {
        let mut record = self.lock();
        let index = record.calls.len();
        record.calls.push(call);
        record.open += 1;
        record.most_open = record.most_open.max(record.open);
        self.changed.notify_all();
        OpenCall { log: Arc::clone(self), index, ending: Ending::Disconnected }
    }

    /// Says whether `done` came to hold in time.
    pub(super) fn wait_until(&self, patience: Duration, done: impl Fn(&[Call]) -> bool) -> bool {
        let waited =
            self.changed.wait_timeout_while(self.lock(), patience, |record| !done(&record.calls));
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }
}

/// A call in progress. The server drops it unended when the client goes away.
pub(super) struct OpenCall {
    log: Arc<Log>,
    index: usize,
    ending: Ending,
}

impl OpenCall {
    pub(super) fn end(mut self, ending: Ending) {
        self.ending = ending;
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        let mut record = self.log.lock();
        record.calls[self.index].ending = self.ending;
        record.open -= 1;
        self.log.changed.notify_all();
    }
}
