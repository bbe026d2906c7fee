//! The `sandbox` table of `fleet.toml` and of `settings.json`. A project may ask for a sandbox, but not shape it.

use fleet_protocol::{SandboxOptions, parse_size};

use crate::{
    SettingsError,
    document::Field,
    error::Notes,
    layer::{Layer, Owner},
    mcp,
};

type Result<T> = std::result::Result<T, SettingsError>;

const TOML_KEYS: [&str; 10] = [
    "enabled",
    "image",
    "memory",
    "disk",
    "cpus",
    "processes",
    "runtime",
    "mounts",
    "env",
    "domains",
];

pub(crate) fn read_toml(table: &Field<'_>, layer: &mut Layer, notes: &mut Notes) -> Result<()> {
    table.only(&TOML_KEYS)?;
    let size =
        |field: &Field<'_>| parse_size(&field.scalar()?).map_err(|cause| field.mistake(cause));
    let variables = |table: &Field<'_>| {
        let variables = mcp::variables(table)?;
        variables.iter().map(|(name, value)| Ok(((*name).to_owned(), value.scalar()?))).collect()
    };
    let options = SandboxOptions {
        image: table.read("image", Field::filled)?,
        memory: table.read("memory", size)?,
        disk: table.read("disk", size)?,
        cpus: table.read("cpus", |it| it.number().ok_or_else(|| it.mistake("write a number")))?,
        processes: table.read("processes", Field::count)?,
        runtime: table.read("runtime", Field::filled)?,
        mounts: texts(table, "mounts")?,
        env: table.read("env", variables)?.unwrap_or_default(),
        domains: texts(table, "domains")?,
    };
    take(table, options, layer, notes)
}

/// Claude Code's own sandbox is of another kind. What it would shut in, a container does too.
pub(crate) fn read_json(table: &Field<'_>, layer: &mut Layer, notes: &mut Notes) -> Result<()> {
    table.refuse_misspelt(&["enabled"])?;
    let network = table.get("network")?;
    let domains = network.as_ref().map(|network| texts(network, "allowedDomains")).transpose()?;
    let options =
        SandboxOptions { domains: domains.unwrap_or_default(), ..SandboxOptions::default() };
    take(table, options, layer, notes)?;
    let mut others: Vec<_> = table.entries()?;
    others.extend(network.map(|network| network.entries()).transpose()?.into_iter().flatten());
    others.retain(|(key, field)| {
        !["enabled", "network", "allowedDomains"].contains(key) && field.asks_for_something()
    });
    for (key, field) in others.into_iter().filter(|_| layer.sandboxed == Some(true)) {
        if ["filesystem", "deniedDomains"].contains(&key) {
            return Err(field.mistake("Fleet's sandbox does not have this guard; use deny rules"));
        }
        notes.skipped(field.mistake("Fleet's sandbox is a container, and does not have this"));
    }
    Ok(())
}

fn take(
    table: &Field<'_>,
    options: SandboxOptions,
    layer: &mut Layer,
    notes: &mut Notes,
) -> Result<()> {
    layer.sandboxed = table.read("enabled", Field::flag)?;
    if layer.owner == Owner::Operator {
        layer.settings.sandbox = options;
    } else if options != SandboxOptions::default() {
        notes.skipped(table.mistake("a project can only turn the sandbox on"));
    }
    Ok(())
}

fn texts(table: &Field<'_>, key: &str) -> Result<Vec<String>> {
    table.list(key)?.iter().map(Field::filled).collect()
}
