//! The official SDKs' protocol: JSON lines in and out, with control requests in both directions.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::VecDeque,
    io::{self, BufRead, Read},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{anyhow, ensure};
use fleet_sdk::{
    Block, Body, Client, Controls, Error, MAX_PROMPT_BYTES, Message, Options, System, Variables,
};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    control::{self, Refusal},
    exit_code_after, initialize,
    peer::Peer,
    until_stopped,
    wire::{self, Output},
};

/// A longest prompt, with every byte escaped.
const MAX_INPUT_LINE_BYTES: usize = MAX_PROMPT_BYTES * 6;

/// Lines wait here while the session connects, and the host's answers must get past them meanwhile.
const INPUT_BACKLOG: usize = 4_096;

type Lines = mpsc::Receiver<anyhow::Result<Value>>;

struct Link<'a> {
    output: &'a Output,
    controls: OnceCell<Controls>,
    /// The prompts that have no result yet, each with the id that the host gave it.
    open_prompts: RefCell<VecDeque<Option<String>>>,
    /// The SDKs keep Fleet's input open for callbacks until they hear that it is idle.
    reports_state: bool,
    code: Cell<ExitCode>,
}

pub(super) async fn serve(
    options: anyhow::Result<Options>,
    asks_the_host: bool,
    output: &Output,
) -> anyhow::Result<ExitCode> {
    let peer = Peer::new(output.clone());
    let variables = Variables::of_process();
    let options = options.and_then(|options| {
        // A program that counts on undoing its changes must learn of this before it makes them.
        let checkpoints = variables.text("CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING");
        ensure!(
            checkpoints.is_none_or(|on| on == "false" || on == "0"),
            "Fleet does not implement file checkpointing; leave it out"
        );
        Ok(Options {
            can_use_tool: asks_the_host.then(|| peer.approver()),
            mcp_relay: Some(peer.relay()),
            ..options
        })
    });
    // Only the SDKs set this. A shell that starts Fleet in the background may well end before it.
    if variables.text("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry.starts_with("sdk-")) {
        output.follow_parent();
    }
    let reports_state = variables.text("CLAUDE_CODE_SDK_READS_SESSION_STATE").is_some();
    let link = Link {
        output,
        controls: OnceCell::new(),
        open_prompts: RefCell::default(),
        reports_state,
        code: Cell::new(ExitCode::SUCCESS),
    };
    until_stopped(
        output,
        || link.controls.get().cloned(),
        Box::pin(link.run(options, &peer, read_lines(peer.clone()))),
    )
    .await
}

fn read_lines(peer: Arc<Peer>) -> Lines {
    let (sender, lines) = mpsc::channel(INPUT_BACKLOG);
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        for number in 1_u64.. {
            let mut line = Vec::new();
            let parsed =
                match stdin.by_ref().take(MAX_INPUT_LINE_BYTES as u64).read_until(b'\n', &mut line)
                {
                    Ok(0) | Err(_) => break,
                    Ok(MAX_INPUT_LINE_BYTES) => Err(anyhow!(
                        "input line {number} is longer than {} MiB",
                        MAX_INPUT_LINE_BYTES >> 20
                    )),
                    Ok(_) if line.trim_ascii().is_empty() => continue,
                    Ok(_) => serde_json::from_slice::<Value>(&line)
                        .map_err(|error| anyhow!("input line {number} is not JSON: {error}")),
                };
            match parsed {
                Ok(value) if value["type"] == "control_response" => peer.answer(&value["response"]),
                parsed => {
                    let is_last = parsed.is_err();
                    if sender.blocking_send(parsed).is_err() || is_last {
                        break;
                    }
                }
            }
        }
        peer.hang_up();
    });
    lines
}

impl Link<'_> {
    async fn run(
        &self,
        options: anyhow::Result<Options>,
        peer: &Arc<Peer>,
        mut lines: Lines,
    ) -> anyhow::Result<ExitCode> {
        // An SDK whose first write fails reports only that, so bad options wait for it.
        let first = lines.recv().await;
        let mut options = options?;
        let Some(first) = first.transpose()? else { return Ok(ExitCode::SUCCESS) };
        let initializes =
            first["type"] == "control_request" && first["request"]["subtype"] == "initialize";
        let applied = if initializes {
            initialize::apply(&first["request"], &mut options, peer)
        } else {
            Ok(())
        };
        let client = match applied {
            Ok(()) => Client::connect(options).await?,
            Err(error) => {
                self.output
                    .clipped(&control::response(
                        &first["request_id"],
                        Err(Refusal("unsupported_request", error.to_string())),
                    ))
                    .await;
                return Err(error);
            }
        };
        let controls = self.controls.get_or_init(|| client.controls().clone());
        if initializes {
            self.output
                .clipped(&control::response(
                    &first["request_id"],
                    Ok(initialize::reply(controls, true)),
                ))
                .await;
        } else {
            self.take(first, controls).await;
        }

        let mut bad_line = None;
        let listen = async {
            while let Some(line) = lines.recv().await {
                match line {
                    Ok(line) => self.take(line, controls).await,
                    Err(error) => bad_line = Some(error),
                }
            }
            controls.finish();
            std::future::pending().await
        };
        tokio::select! {
            () = listen => {}
            () = self.forward(client) => {}
        }
        bad_line.map_or(Ok(self.code.get()), Err)
    }

    async fn take(&self, line: Value, controls: &Controls) {
        match line["type"].as_str().unwrap_or_default() {
            "control_request" => {
                let done = control::carry_out(&line["request"], controls).await;
                self.output.clipped(&control::response(&line["request_id"], done)).await;
            }
            "user" => {
                if self.open_prompts.borrow().is_empty() {
                    self.report_state("running").await;
                }
                let prompt_id = line["uuid"].as_str();
                match send_prompt(&line, controls) {
                    Ok(()) => {
                        self.open_prompts.borrow_mut().push_back(prompt_id.map(str::to_owned))
                    }
                    Err(error) => {
                        self.output
                            .clipped(&wire::answering(wire::failure(&error.to_string()), prompt_id))
                            .await;
                        self.end_prompt(ExitCode::FAILURE).await;
                    }
                }
            }
            // Every request to Fleet is answered at once, so there is never one to cancel.
            _ => {}
        }
    }

    async fn forward(&self, mut client: Client) {
        while let Some(message) = client.next_message().await {
            let prompt_id = self.open_prompts.borrow().front().cloned().flatten();
            self.output.message(&message, prompt_id.as_deref()).await;
            if let Some(code) = exit_code_after(&message) {
                self.open_prompts.borrow_mut().pop_front();
                self.end_prompt(code).await;
            }
        }
    }

    async fn end_prompt(&self, code: ExitCode) {
        self.code.set(code);
        if self.open_prompts.borrow().is_empty() {
            self.report_state("idle").await;
        }
    }

    async fn report_state(&self, state: &'static str) {
        if let (true, Some(controls)) = (self.reports_state, self.controls.get()) {
            let body = Body::System(System::SessionStateChanged { state, sdk_host_only: true });
            self.output.json(&Message::new(body, &controls.info().session_id)).await;
        }
    }
}

fn send_prompt(line: &Value, controls: &Controls) -> Result<(), Error> {
    let blocks = match &line["message"]["content"] {
        Value::Array(blocks) => blocks.iter().map(Block::new).collect(),
        text => vec![Block::text(text.as_str().unwrap_or_default())],
    };
    // Only a prompt that is all text can be taken for a command.
    let is_text = |block: &Value| block["type"] == "text";
    let is_all_text =
        line["message"]["content"].as_array().is_none_or(|blocks| blocks.iter().all(is_text));
    if line["client_composed"] == true
        && is_all_text
        && Block::texts(&blocks).trim_start().starts_with('/')
    {
        controls.send_verbatim(&Block::texts(&blocks))
    } else {
        controls.send(blocks)
    }
}
