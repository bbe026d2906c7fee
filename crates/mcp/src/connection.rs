//! One server, from its start to its end.

use std::path::Path;
use std::sync::Arc;

use fleet_process::Environment;
use fleet_protocol::McpServer;
use futures::FutureExt;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use crate::diagnosis::{self, Diagnosis};
use crate::hosted::{Hosted, Relay};
use crate::limits::{CLOSE_TIMEOUT, MAX_SERVER_NAME_CHARS, STARTUP_TIMEOUT};
use crate::link::Link;
use crate::names;
use crate::stdio::{Launcher, Process};

/// What all servers are started with.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) environment: &'a Environment,
    pub(crate) relay: Option<&'a Relay>,
    pub(crate) launcher: Option<&'a Arc<dyn Launcher>>,
}

/// Keeps a server running. Dropping it ends the server.
#[derive(Default)]
pub(crate) struct Connection {
    service: Option<RunningService<RoleClient, ClientConfig>>,
    process: Option<Process>,
    relay_calls: Option<DropGuard>,
    cancellations: Option<AbortOnDropHandle<()>>,
}

impl Connection {
    /// Starts a server and lists its tools. After an error, nothing of it is left running.
    pub(crate) async fn open(
        name: &str,
        server: &McpServer,
        surroundings: Surroundings<'_>,
    ) -> Result<(Self, Arc<Link>, Vec<Value>), String> {
        if !(1..=MAX_SERVER_NAME_CHARS).contains(&name.chars().count()) {
            return Err(format!("its name must have from 1 to {MAX_SERVER_NAME_CHARS} characters"));
        }
        if !names::is_told_from_its_tools(name) {
            return Err("permission rules could not tell its name from its tools'; \
                        use letters, digits, `-` and single `_` between them"
                .into());
        }
        let diagnosis = Arc::new(Diagnosis::new(server, surroundings.environment));
        let mut connection = Self::default();
        let start = connection.start(name, server, surroundings, &diagnosis).boxed();
        let cause = match timeout(STARTUP_TIMEOUT, start).await {
            Ok(Ok((link, tools))) => return Ok((connection, link, tools)),
            Ok(Err(cause)) => cause,
            Err(_) => format!("it did not start within {} s", STARTUP_TIMEOUT.as_secs()),
        };
        connection.close().await;
        Err(diagnosis.explain(&cause))
    }

    async fn start(
        &mut self,
        name: &str,
        server: &McpServer,
        Surroundings { folder, environment, relay, launcher }: Surroundings<'_>,
        diagnosis: &Arc<Diagnosis>,
    ) -> Result<(Arc<Link>, Vec<Value>), String> {
        let fleet = Implementation::new("fleet", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), fleet)
            .with_protocol_version(ProtocolVersion::V_2025_11_25);
        let handshake = match server {
            McpServer::Stdio { command, args, env } => {
                let (program, diagnosis) = ((command.as_str(), &args[..], env), diagnosis.clone());
                let (process, pipes) = match launcher {
                    Some(launcher) => Process::launch(program, launcher.clone(), diagnosis),
                    None => Process::start(program, folder, environment, diagnosis)?,
                };
                self.process = Some(process);
                client.serve(pipes).boxed()
            }
            McpServer::Http { url, headers } => {
                client.serve(crate::http::transport(url, headers)?).boxed()
            }
            McpServer::Hosted => {
                let relay = relay.ok_or("it runs inside a host program, and there is none")?;
                let closing = CancellationToken::new();
                self.relay_calls = Some(closing.clone().drop_guard());
                client.serve(Hosted::new(name, relay.clone(), closing)).boxed()
            }
        };
        let service = self.service.insert(handshake.await.map_err(diagnosis::of_handshake)?);
        let (link, cancel_dropped) =
            Link::new(service.peer().clone(), diagnosis.clone(), self.process.is_some());
        self.cancellations = Some(AbortOnDropHandle::new(Handle::current().spawn(cancel_dropped)));
        let tools = link.list_tools().await?;
        Ok((Arc::new(link), tools))
    }

    /// Closes the server's input or its HTTP session, and stops a process that does not then exit.
    pub(crate) async fn close(self) {
        drop(self.relay_calls);
        if let Some(mut service) = self.service {
            let _ = service.close_with_timeout(CLOSE_TIMEOUT).await;
        }
        if let Some(process) = self.process {
            process.end().await;
        }
    }
}
