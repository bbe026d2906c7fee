//! The most that a submitter may ask for. An admin's token has the same ceiling: only a server's flags raise it.

use std::path::{Component, PathBuf};

use fleet_protocol::{Money, PermissionMode};
use serde::{Deserialize, Serialize};

use crate::{Dollars, RunOptions};

const MAX_URL_BYTES: usize = 1_024;

/// What the operator lets runs do on a worker's host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Leave {
    /// Run commands, and so reach whatever the worker's user can.
    pub commands: bool,
    /// Run command hooks.
    pub hooks: bool,
    /// Start and call MCP servers.
    pub mcp_servers: bool,
    /// Work in these folders and below.
    pub folders: Vec<PathBuf>,
}

/// Options that a fleet does not take.
#[derive(Debug, thiserror::Error)]
pub enum Overstep {
    /// No fleet would.
    #[error("{0}")]
    Malformed(String),
    /// This one would if its operator gave this flag.
    #[error("this fleet does not allow {0}; its operator can, with {1}")]
    Forbidden(String, &'static str),
}

/// The most that a submitter may ask for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ceiling {
    /// What runs may do on a worker's host.
    pub leave: Leave,
    /// The repositories that may be named: whole URLs, or their starts followed by `*`.
    pub repositories: Vec<String>,
    /// The limit of a run that names none, and the most that one may name.
    pub run_budget: Option<Money>,
}

fn not_allowed(what: &str, flag: &'static str) -> Overstep {
    Overstep::Forbidden(what.to_owned(), flag)
}

fn malformed(cause: impl Into<String>) -> Overstep {
    Overstep::Malformed(cause.into())
}

impl Ceiling {
    /// A start that ended inside a name would also let in `example.com.elsewhere.net`.
    pub fn parse_repository(pattern: &str) -> Result<String, &'static str> {
        let start = pattern.strip_suffix('*');
        let is_whole = start.is_none_or(|start| start.is_empty() || start.ends_with(['/', ':']));
        (is_whole && !start.unwrap_or(pattern).contains('*'))
            .then(|| pattern.to_owned())
            .ok_or("a `*` may come only at the end, after `/` or `:`")
    }

    /// Servers judge a run by this when it comes, and workers each time that they set it up.
    pub fn admit(&self, options: &RunOptions) -> Result<(), Overstep> {
        let rules = options.allowed_tools.iter().chain(options.tools.iter().flatten());
        let wants_commands =
            rules.flat_map(|it| it.split([',', ' ', '('])).any(|name| name == "Bash")
                || options.permission_mode == Some(PermissionMode::BypassPermissions)
                || options.sandbox.as_deref() == Some("none")
                || !options.env.is_empty();
        if wants_commands && !self.leave.commands && !options.is_sandboxed() {
            return Err(not_allowed(
                "Bash, bypassPermissions or env without the option `sandbox: docker`",
                "--allow commands",
            ));
        }
        if options.hooks.is_some() && !self.leave.hooks {
            return Err(not_allowed("hooks", "--allow hooks"));
        }
        if options.mcp_servers.is_some() && !self.leave.mcp_servers {
            return Err(not_allowed("MCP servers", "--allow mcp"));
        }
        for folder in options.cwd.iter().chain(&options.additional_directories) {
            let climbs = folder.components().any(|part| part == Component::ParentDir);
            if climbs || !self.leave.folders.iter().any(|top| folder.starts_with(top)) {
                return Err(not_allowed(
                    &format!("the folder {}", folder.display()),
                    "--allow-folder",
                ));
            }
        }
        match &options.repository {
            Some(_) if options.cwd.is_some() => {
                Err(malformed("give a repository or a cwd, not both"))
            }
            Some(repository) => self.admit_repository(&repository.url),
            None => Ok(()),
        }
    }

    fn admit_repository(&self, url: &str) -> Result<(), Overstep> {
        let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        let user = authority.and_then(|it| it.rsplit_once('@')).map(|(user, _)| user);
        if user.is_some_and(|user| user.contains(':') || url.starts_with("http")) {
            return Err(malformed(
                "a repository's URL must hold no credential; workers have their own",
            ));
        }
        let is_odd = |c: char| c.is_control() || "%\\?#".contains(c);
        if url.len() > MAX_URL_BYTES
            || url.contains(is_odd)
            || url.split(['/', ':']).any(|it| it == "..")
        {
            return Err(malformed(format!(
                "a repository's URL has at most {MAX_URL_BYTES} bytes, and no `..`, `%`, `\\`, `?` or `#`"
            )));
        }
        let covers = |pattern: &String| match pattern.strip_suffix('*') {
            Some(start) => url.starts_with(start),
            None => url.trim_end_matches(".git") == pattern.trim_end_matches(".git"),
        };
        match self.repositories.iter().any(covers) {
            true => Ok(()),
            false => Err(not_allowed(&format!("the repository {url}"), "--allow-repository")),
        }
    }

    /// The limit of a run that asked for this one.
    pub fn run_limit(&self, asked: Option<Dollars>) -> Result<Option<Money>, Overstep> {
        match (asked, self.run_budget) {
            (Some(Dollars(asked)), Some(most)) if asked > most => {
                Err(not_allowed(&format!("a run more than {most}"), "--run-budget-usd"))
            }
            (asked, most) => Ok(asked.map(|Dollars(asked)| asked).or(most)),
        }
    }
}
