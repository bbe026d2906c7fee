//! `.mcp.json` and `--mcp-config`.

use std::collections::BTreeMap;

use fleet_protocol::McpServer;

use crate::{SettingsError, document::Field, error::Notes, layer::Owner};

/// The most servers that one file may name.
const MAX_SERVERS: usize = 100;

/// How the names start that a project may not expand, besides those that no child process gets.
const CREDENTIAL_PREFIXES: [&str; 13] = [
    "ANTHROPIC_",
    "AWS_ACCESS_KEY_ID",
    "AWS_CONTAINER_",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
    "AWS_WEB_IDENTITY_",
    "CLOUDSDK_AUTH_",
    "FLEET_NATS",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CREDENTIALS",
    "GOOGLE_GHA_CREDS_PATH",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
];

/// Why a server is not there.
enum Unusable {
    /// The file is wrong, and the run stops.
    Mistake(SettingsError),
    /// The run goes on without it.
    Skipped(SettingsError),
}

impl From<SettingsError> for Unusable {
    fn from(cause: SettingsError) -> Self {
        Self::Mistake(cause)
    }
}

/// Reads the servers of one owner's files.
pub(crate) struct ServerReader<'a> {
    pub(crate) owner: Owner,
    pub(crate) variable: &'a dyn Fn(&str) -> Option<String>,
    /// Names to leave out.
    pub(crate) excluded: &'a [&'a String],
}

impl ServerReader<'_> {
    /// Adds a file's servers, which replace those with the same names.
    pub(crate) fn read(
        &self,
        root: &Field<'_>,
        servers: &mut BTreeMap<String, McpServer>,
        notes: &mut Notes,
    ) -> Result<(), SettingsError> {
        if !root.asks_for_something() {
            return Ok(());
        }
        root.refuse_misspelt(&["mcpServers"])?;
        let entries = root.require("mcpServers")?.entries()?;
        if let Some((_, extra)) = entries.get(MAX_SERVERS) {
            return Err(extra.mistake(format!("there are more than {MAX_SERVERS} servers")));
        }
        for (name, entry) in entries {
            servers.remove(name);
            if self.excluded.iter().any(|excluded| *excluded == name)
                || entry.read("disabled", Field::flag)? == Some(true)
            {
                continue;
            }
            match self.server(&entry) {
                Ok(server) => drop(servers.insert(name.to_owned(), server)),
                Err(Unusable::Skipped(cause)) => notes.skipped(cause),
                Err(Unusable::Mistake(cause)) => return Err(cause),
            }
        }
        Ok(())
    }

    fn server(&self, entry: &Field<'_>) -> Result<McpServer, Unusable> {
        entry.refuse_misspelt(&["type", "command", "args", "env", "url", "headers"])?;
        let skipped = |problem: &str| Err(Unusable::Skipped(entry.mistake(problem)));
        let implied = if entry.get("url")?.is_some() { "http" } else { "stdio" };
        match entry.read("type", Field::text)?.unwrap_or(implied) {
            "stdio" => {
                let arguments = entry.list("args")?;
                Ok(McpServer::Stdio {
                    command: self.required(entry, "command")?,
                    args: arguments.iter().map(|it| self.expand(it)).collect::<Result<_, _>>()?,
                    env: self.table(entry, "env")?,
                })
            }
            "http" | "streamable-http" => {
                if entry.in_use("headersHelper")?.or(entry.in_use("oauth")?).is_some() {
                    return skipped("Fleet has no `headersHelper` or `oauth`; use `headers`");
                }
                let url = self.required(entry, "url")?;
                Ok(McpServer::Http { url, headers: self.table(entry, "headers")? })
            }
            "sdk" if self.owner == Owner::Operator => Ok(McpServer::Hosted),
            "sdk" => skipped("only --mcp-config may name a server of type `sdk`"),
            other => skipped(&format!("Fleet speaks `stdio` and `http`, not `{other}`")),
        }
    }

    fn required(&self, entry: &Field<'_>, key: &str) -> Result<String, Unusable> {
        let field = entry.require(key)?;
        field.filled()?;
        self.expand(&field)
    }

    fn table(&self, entry: &Field<'_>, key: &str) -> Result<BTreeMap<String, String>, Unusable> {
        let entries = entry.read(key, variables)?.unwrap_or_default();
        entries.iter().map(|(name, value)| Ok(((*name).to_owned(), self.expand(value)?))).collect()
    }

    /// Replaces `${VAR}` and `${VAR:-default}`. What a variable holds is not expanded again.
    fn expand(&self, field: &Field<'_>) -> Result<String, Unusable> {
        let skipped = |problem: String| Unusable::Skipped(field.mistake(problem));
        let (written, mut expanded) = (field.scalar()?, String::new());
        let mut rest = written.as_str();
        while let Some((before, opened)) = rest.split_once("${")
            && let Some((inside, after)) = opened.split_once('}')
        {
            let (name, default) = inside.split_once(":-").unzip();
            let name = name.unwrap_or(inside);
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                || default.is_some_and(|default| default.contains("${"))
            {
                return Err(skipped("Fleet expands only ${VAR} and ${VAR:-default}".into()));
            }
            if self.owner == Owner::Project && is_credential(name) {
                return Err(skipped(format!(
                    "a project may not use {name}; name the server with --mcp-config"
                )));
            }
            let value = (self.variable)(name).filter(|set| default.is_none() || !set.is_empty());
            let value = value.as_deref().or(default);
            expanded.extend([before, value.ok_or_else(|| skipped(format!("{name} is not set")))?]);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

fn is_credential(name: &str) -> bool {
    fleet_process::is_credential(name)
        || CREDENTIAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The entries of a table of variables or headers.
pub(crate) fn variables<'a>(table: &Field<'a>) -> Result<Vec<(&'a str, Field<'a>)>, SettingsError> {
    let entries = table.entries()?;
    match entries.iter().find(|(name, _)| name.is_empty() || name.contains(['=', '\0'])) {
        Some((_, field)) => Err(field.mistake("a name cannot be empty or hold `=`")),
        None => Ok(entries),
    }
}
