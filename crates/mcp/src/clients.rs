//! All of a session's servers.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use fleet_process::Environment;
use fleet_protocol::McpServer;
use fleet_tools::Tool;
use futures::future::join_all;
use parking_lot::Mutex;

use crate::connection::{Connection, Surroundings};
use crate::hosted::Relay;
use crate::link::Link;
use crate::names;
use crate::stdio::Launcher;
use crate::tool::{self, McpTool};

/// One connection to each server, for any number of agents. Dropping it ends every server, even if tools are kept.
pub struct McpClients {
    servers: Vec<Server>,
    tools: Vec<Arc<McpTool>>,
    connections: Mutex<Vec<Connection>>,
}

/// How a server stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerStatus {
    /// Its name in the configuration.
    pub name: String,
    /// Why it did not start or has since ended, with the tail of its standard error, on one line.
    pub error: Option<String>,
    /// Its tools, as the model calls them.
    pub tools: Vec<String>,
    /// The tools that cannot be offered, each with the cause. They do not make the server a failed one.
    pub left_out: Vec<String>,
}

struct Server {
    name: String,
    link: Result<Arc<Link>, String>,
    left_out: Vec<String>,
}

impl McpClients {
    /// Starts all servers at once, programs in `folder`. One that fails gets an error in its status.
    pub async fn connect(
        servers: &BTreeMap<String, McpServer>,
        folder: &Path,
        environment: &Environment,
        relay: Option<Relay>,
    ) -> Self {
        Self::connect_through(None, servers, folder, environment, relay).await
    }

    /// As [`connect`](Self::connect), but with a launcher no program starts on this machine.
    pub async fn connect_through(
        launcher: Option<Arc<dyn Launcher>>,
        servers: &BTreeMap<String, McpServer>,
        folder: &Path,
        environment: &Environment,
        relay: Option<Relay>,
    ) -> Self {
        let (relay, launcher) = (relay.as_ref(), launcher.as_ref());
        let surroundings = Surroundings { folder, environment, relay, launcher };
        let opening: Vec<_> = servers
            .iter()
            .map(|(name, server)| Connection::open(name, server, surroundings))
            .collect();
        let (mut known, mut tools, mut connections) = (Vec::new(), Vec::new(), Vec::new());
        for (name, opened) in servers.keys().zip(join_all(opening).await) {
            let (link, left_out) = match opened {
                Ok((connection, link, list)) => {
                    let (usable, left_out) = tool::read_list(name, &link, list);
                    connections.push(connection);
                    tools.extend(usable);
                    (Ok(link), left_out)
                }
                Err(cause) => (Err(cause), Vec::new()),
            };
            known.push(Server { name: name.clone(), link, left_out });
        }
        Self {
            servers: known,
            tools: named_and_sorted(tools),
            connections: Mutex::new(connections),
        }
    }

    /// Every server's tools as they were at the start, by name.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.iter().map(|tool| tool.clone() as Arc<dyn Tool>).collect()
    }

    /// How each server stands now, by name.
    pub fn statuses(&self) -> Vec<ServerStatus> {
        let status = |server: &Server| ServerStatus {
            name: server.name.clone(),
            error: server
                .link
                .as_ref()
                .map_or_else(|cause| Some(cause.clone()), |link| link.failure()),
            tools: (self.tools.iter().filter(|tool| tool.server == server.name))
                .map(|tool| tool.spec.name.clone())
                .collect(),
            left_out: server.left_out.clone(),
        };
        self.servers.iter().map(status).collect()
    }

    /// Asks every server to end, and kills those that do not. Later calls of their tools fail.
    pub async fn close(&self) {
        let connections = std::mem::take(&mut *self.connections.lock());
        join_all(connections.into_iter().map(Connection::close)).await;
    }
}

fn named_and_sorted(mut tools: Vec<McpTool>) -> Vec<Arc<McpTool>> {
    let pairs: Vec<_> =
        tools.iter().map(|tool| (tool.server.as_str(), tool.own_name.as_str())).collect();
    let names = names::assign(&pairs);
    for (tool, name) in tools.iter_mut().zip(names) {
        tool.spec.name = name;
    }
    tools.sort_by(|one, other| one.spec.name.cmp(&other.spec.name));
    tools.into_iter().map(Arc::new).collect()
}
