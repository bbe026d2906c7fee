//! Where an MCP server is. This may hold secrets, so it is never journalled and never printed.

use std::{collections::BTreeMap, fmt};

/// How to reach an MCP server.
#[derive(Clone, PartialEq)]
pub enum McpServer {
    /// A program that speaks on its standard input and output.
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Variables on top of the tools' environment.
        env: BTreeMap<String, String>,
    },
    /// A server that speaks streamable HTTP.
    Http {
        /// Its address.
        url: String,
        /// Headers for every request.
        headers: BTreeMap<String, String>,
    },
    /// A server inside the host program, which passes the messages on.
    Hosted,
}

impl fmt::Debug for McpServer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Stdio { .. } => "Stdio",
            Self::Http { .. } => "Http",
            Self::Hosted => "Hosted",
        })
    }
}
