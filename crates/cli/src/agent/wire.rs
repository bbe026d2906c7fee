//! Standard output: whole lines, in order, none too long for an SDK to read.

use std::{
    io::{self, Write},
    os::fd::AsFd,
    time::Duration,
};

use fleet_sdk::{Body, Message, System};
use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    unistd::getppid,
};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

/// The Python SDK gives up on a line of more than 1 MiB.
pub(super) const MAX_LINE_BYTES: usize = 1_000_000;

/// The release of the Claude Code CLI whose protocol this is. The SDKs look at it to decide what they may send.
pub(super) const PROTOCOL_VERSION: &str = "2.1.358";

const PARENT_CHECK: Duration = Duration::from_millis(250);

enum Item {
    Line(Vec<u8>),
    Flush(oneshot::Sender<()>),
}

/// A slow reader fills the short queue, and then the agents wait.
#[derive(Clone)]
pub(super) struct Output {
    queue: mpsc::Sender<Item>,
    abandoned: CancellationToken,
}

impl Output {
    pub(super) fn start() -> Self {
        let ((queue, mut items), abandoned) = (mpsc::channel(8), CancellationToken::new());
        let (unwritable, unread) = (abandoned.clone(), abandoned.clone());
        std::thread::spawn(move || {
            while let Some(item) = items.blocking_recv() {
                match item {
                    Item::Line(line) if io::stdout().write_all(&line).is_err() => {
                        unwritable.cancel()
                    }
                    Item::Line(_) => {}
                    Item::Flush(done) => drop(done.send(())),
                }
            }
        });
        // With no events asked for, this returns only when the reader has gone, even while nothing is being written.
        std::thread::spawn(move || {
            let stdout = io::stdout();
            let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::empty())];
            while poll(&mut watched, PollTimeout::NONE) == Err(nix::Error::EINTR) {}
            if watched[0]
                .revents()
                .is_some_and(|events| events.intersects(PollFlags::POLLERR | PollFlags::POLLHUP))
            {
                unread.cancel();
            }
        });
        Self { queue, abandoned }
    }

    /// Counts the parent's death as the reader's, because children that it forked may still hold the pipe.
    pub(super) fn follow_parent(&self) {
        let (parent, abandoned) = (getppid(), self.abandoned.clone());
        std::thread::spawn(move || {
            while getppid() == parent {
                std::thread::sleep(PARENT_CHECK);
            }
            abandoned.cancel();
        });
    }

    /// Waits until nobody reads any more.
    pub(super) async fn abandoned(&self) {
        self.abandoned.cancelled().await;
    }

    pub(super) async fn line(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        let _ = self.queue.send(Item::Line(line)).await;
    }

    /// Writes a value whole, however long.
    pub(super) async fn json(&self, value: &impl Serialize) {
        self.line(encode(value)).await;
    }

    /// For a line that cannot wait, and whose loss does no harm.
    pub(super) fn try_json(&self, value: &Value) {
        let _ = self.queue.try_send(Item::Line([encode(value), vec![b'\n']].concat()));
    }

    /// Writes a value with its longest texts cut, if it is too long otherwise. The journal has them whole.
    pub(super) async fn clipped(&self, value: &(impl Serialize + Sync)) {
        let (mut line, mut longest) = (encode(value), MAX_LINE_BYTES / 2);
        while line.len() > MAX_LINE_BYTES && longest > 0 {
            let mut shorter = json!(value);
            clip(&mut shorter, longest);
            (line, longest) = (encode(&shorter), longest / 2);
        }
        self.line(line).await;
    }

    /// `prompt_id` is the `uuid` that the host gave to the prompt which this answers.
    pub(super) async fn message(&self, message: &Message, prompt_id: Option<&str>) {
        let is_init = matches!(message.body, Body::System(System::Init(_)));
        if matches!(&message.body, Body::Result(result) if result.structured_output.is_some()) {
            return self.clipped(&with_whole_output(answering(json!(message), prompt_id))).await;
        }
        if !is_init && prompt_id.is_none() {
            return self.clipped(message).await;
        }
        let mut line = json!(message);
        if is_init {
            (line["claude_code_version"], line["fleet_version"]) =
                (json!(PROTOCOL_VERSION), json!(env!("CARGO_PKG_VERSION")));
            (line["apiKeySource"], line["output_style"], line["plugins"]) =
                (json!("ANTHROPIC_API_KEY"), json!("default"), json!([]));
        }
        self.clipped(&answering(line, prompt_id)).await;
    }

    /// Waits until everything is written.
    pub(super) async fn finish(&self) {
        let (done, written) = oneshot::channel();
        let _ = self.queue.send(Item::Flush(done)).await;
        let _ = written.await;
    }
}

pub(super) fn answering(mut line: Value, prompt_id: Option<&str>) -> Value {
    if let Some(id) = prompt_id {
        (line["user_message_uuid"], line["user_message_uuids"]) = (json!(id), json!([id]));
    }
    line
}

/// A program would take a cut structured output for the answer, so the rest of the line gives way, or the result fails.
fn with_whole_output(mut result: Value) -> Value {
    if encode(&result).len() <= MAX_LINE_BYTES {
        return result;
    }
    let output = result["structured_output"].take();
    clip(&mut result, 1_000);
    if encode(&result).len() + encode(&output).len() <= MAX_LINE_BYTES {
        result["structured_output"] = output;
    } else {
        (result["subtype"], result["is_error"]) = (json!("error_during_execution"), json!(true));
        result["errors"] = json!([format!(
            "the structured output does not fit a line of {MAX_LINE_BYTES} bytes; ask for less"
        )]);
    }
    result
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("messages have only string keys")
}

/// Ids and names are short, so they survive.
fn clip(value: &mut Value, longest: usize) {
    match value {
        Value::String(text) if text.len() > longest.max(200) => {
            let cut = text.split_off(text.floor_char_boundary(longest.max(200))).len();
            text.push_str(&format!("… [{cut} more bytes]"));
        }
        Value::Array(items) => {
            items.truncate(longest);
            items.iter_mut().for_each(|item| clip(item, longest));
        }
        Value::Object(fields) => {
            *fields = std::mem::take(fields).into_iter().take(longest.max(200)).collect();
            fields.values_mut().for_each(|field| clip(field, longest));
        }
        _ => {}
    }
}

/// The result of a session or a prompt that could not start.
pub(super) fn failure(cause: &str) -> Value {
    json!({
        "type": "result", "subtype": "error_during_execution", "is_error": true, "errors": [cause], "session_id": "",
        "num_turns": 0, "duration_ms": 0, "duration_api_ms": 0, "total_cost_usd": 0.0, "stop_reason": null,
        "permission_denials": [],
    })
}
