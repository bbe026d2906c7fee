//! One container, from its creation to its removal, and requests to the program in it.

use std::{collections::BTreeMap, io, path::PathBuf, sync::Arc};

use bollard::{
    container::{AttachContainerResults, LogOutput},
    query_parameters::{AttachContainerOptions, CreateContainerOptions, UploadToContainerOptions},
};
use fleet_guest::{
    Channel, Connection, End, Greeting, LEASE, PROXY_ADDRESS, Program, ProgramOutput, RENEWAL,
    Request, VERSION,
};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    time::{sleep, timeout},
};
use tokio_util::{io::StreamReader, sync::CancellationToken};
use uuid::Uuid;

use crate::{
    SandboxError,
    blueprint::{Blueprint, GUEST_FOLDER},
    error::could_not,
    guest_program,
    plan::Plan,
    proxy,
    sandboxes::{Ready, Shared},
};

const MAX_LAST_WORDS_BYTES: usize = 500;

/// A container that has started. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Container {
    pub(crate) name: Arc<str>,
    connection: Connection,
    /// The start of what its program wrote to standard error.
    last_words: Arc<Mutex<Vec<u8>>>,
    removed: CancellationToken,
}

impl Container {
    /// Makes and starts one. After an error nothing of it is left. The future must not be dropped.
    pub(crate) async fn start(
        shared: &Shared,
        folders: &[PathBuf],
        donor: Option<&Self>,
    ) -> Result<Self, SandboxError> {
        let (ready, plan) = (shared.ready().await?, &shared.plan);
        let name = format!("fleet-{}", Uuid::new_v4().simple());
        let donor = donor.map(|donor| &*donor.name);
        let blueprint =
            Blueprint { plan, image: &ready.image, fleet: &shared.fleet, folders, donor };
        let streams = match Box::pin(create(&name, &blueprint, ready, shared)).await {
            Ok(streams) => streams,
            Err(error) => {
                ready.engine.remove(&name).await;
                return Err(error);
            }
        };
        let container = Self::live(name, streams, ready, shared);
        let greeting = Greeting {
            version: VERSION.to_owned(),
            root: folders[0].clone(),
            variables: variables(plan),
            has_proxy: !plan.domains.is_empty(),
        };
        let greeted: Result<Result<(), String>, _> = container.ask(&greeting).await;
        match greeted.and_then(|it| it.map_err(|cause| SandboxError::Failed("start", cause))) {
            Ok(()) => Ok(container),
            Err(error) => {
                container.remove().await;
                Err(error)
            }
        }
    }

    /// Starts the task that serves the connection, and removes the container when that ends.
    fn live(name: String, streams: AttachContainerResults, ready: &Ready, shared: &Shared) -> Self {
        let last_words = Arc::<Mutex<Vec<u8>>>::default();
        let words = last_words.clone();
        let output = streams.output.map_err(io::Error::other).map(move |part| match part? {
            LogOutput::StdOut { message } => io::Result::Ok(message),
            other => {
                let mut words = words.lock();
                let room = MAX_LAST_WORDS_BYTES - words.len();
                words.extend(other.into_bytes().iter().take(room));
                Ok(bytes::Bytes::new())
            }
        });
        let (connection, channels, carry) =
            Connection::new(End::Host, StreamReader::new(output), streams.input);
        let removed = CancellationToken::new();
        let container = Self { name: name.into(), connection, last_words, removed };
        let (me, engine, closing) =
            (container.clone(), ready.engine.clone(), shared.closing.clone());
        let proxy = proxy::serve(channels, shared.plan.domains.clone());
        shared.tasks.spawn(async move {
            let _removed = me.removed.drop_guard_ref();
            tokio::select! {
                _ = carry => {}
                () = proxy => {}
                () = me.keep_renewing() => {}
                () = closing.cancelled() => {}
            }
            engine.remove(&me.name).await;
        });
        container
    }

    async fn keep_renewing(&self) {
        loop {
            sleep(RENEWAL).await;
            if timeout(LEASE, self.answers()).await.is_err() {
                return;
            }
        }
    }

    pub(crate) async fn answers(&self) -> bool {
        self.ask::<()>(&Request::Renew).await.is_ok()
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.connection.has_ended()
    }

    /// Completes once the engine has removed it.
    pub(crate) async fn remove(&self) {
        self.connection.end();
        self.removed.cancelled().await;
    }

    /// Sends a request on a channel of its own.
    pub(crate) async fn open(&self, request: &(impl Serialize + Sync)) -> io::Result<Channel> {
        let channel = self.connection.open()?;
        channel.sender.send(request).await?;
        Ok(channel)
    }

    /// Sends a request and reads its answer. Dropping the future cancels it.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        request: &(impl Serialize + Sync),
    ) -> Result<T, SandboxError> {
        let answer = async { self.open(request).await?.receiver.receive().await };
        answer.await.map_err(|error| self.explain("answer", &error))
    }

    /// Runs a program to its end. Dropping the future kills it.
    pub(crate) async fn run(
        &self,
        program: Program,
        input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
        on_errors: &(dyn Fn(&[u8]) + Sync),
    ) -> io::Result<()> {
        let Channel { sender, mut receiver } = self.open(&Request::Run(program)).await?;
        let feed = async {
            // A program need not read its input.
            let _ = sender.pour(input).await;
            std::future::pending().await
        };
        let follow = async {
            loop {
                match ProgramOutput::from_frame(&receiver.frame().await?) {
                    ProgramOutput::Output(bytes) => output.write_all(bytes).await?,
                    ProgramOutput::Errors(bytes) => on_errors(bytes),
                    ProgramOutput::Ended([]) => return Ok(()),
                    ProgramOutput::Ended(failure) => {
                        return Err(io::Error::other(String::from_utf8_lossy(failure)));
                    }
                }
            }
        };
        tokio::select! {
            ended = follow => ended,
            never = feed => never,
        }
    }

    /// The error of a step, unless the real cause is that the container has gone.
    pub(crate) fn explain(&self, step: &'static str, error: &io::Error) -> SandboxError {
        if self.is_alive() {
            return SandboxError::Failed(step, error.to_string());
        }
        let words = self.last_words.lock();
        SandboxError::Lost(match String::from_utf8_lossy(&words).lines().next() {
            Some(words) => format!("{}, perhaps for lack of memory", words.escape_debug()),
            None => "it was killed, or the engine went away".to_owned(),
        })
    }
}

async fn create(
    name: &str,
    blueprint: &Blueprint<'_>,
    ready: &Ready,
    shared: &Shared,
) -> Result<AttachContainerResults, SandboxError> {
    let (_turn, docker) = (shared.turn_to_start().await?, &ready.engine.docker);
    let options = CreateContainerOptions { name: Some(name.to_owned()), ..Default::default() };
    let created = docker.create_container(Some(options), blueprint.body()).await;
    created.map_err(could_not("create a container"))?;
    let made = docker.inspect_container(name, None).await;
    blueprint.verify(made.map_err(could_not("inspect its container"))?)?;
    if blueprint.donor.is_none() {
        let options =
            UploadToContainerOptions { path: GUEST_FOLDER.to_owned(), ..Default::default() };
        let archive =
            guest_program::archive(&ready.guest).await.map_err(could_not("read fleet-guest"))?;
        let archive = bollard::body_try_stream(archive);
        let uploaded = docker.upload_to_container(name, Some(options), archive).await;
        uploaded.map_err(could_not("copy fleet-guest in"))?;
    }
    shared.check_open()?;
    // Attached first, so that the container never runs without the connection whose end ends it.
    let options = AttachContainerOptions {
        stream: true,
        stdin: true,
        stdout: true,
        stderr: true,
        ..Default::default()
    };
    let attached = docker.attach_container(name, Some(options)).await;
    let streams = attached.map_err(could_not("attach to its container"))?;
    docker.start_container(name, None).await.map_err(could_not("start its container"))?;
    Ok(streams)
}

/// They travel over the connection, so the engine neither stores nor shows them.
fn variables(plan: &Plan) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    if !plan.domains.is_empty() {
        let proxy = format!("http://{PROXY_ADDRESS}");
        let mut own = vec!["localhost", "127.0.0.1"];
        own.retain(|host| !plan.domains.names(host));
        for (name, value) in
            [("http_proxy", &proxy), ("https_proxy", &proxy), ("no_proxy", &own.join(","))]
        {
            variables
                .extend([name.to_owned(), name.to_uppercase()].map(|name| (name, value.clone())));
        }
    }
    variables.extend(plan.env.clone());
    variables
}
