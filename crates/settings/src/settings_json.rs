//! `settings.json`: strict about guards, and silent about the many keys that mean nothing here.

use std::{collections::BTreeMap, path::PathBuf};

use fleet_protocol::HookEvent;

use crate::{
    Settings, SettingsError,
    document::Field,
    error::Notes,
    hooks,
    layer::{Layer, Owner, mode, rules},
    mcp,
    places::Places,
};

type Result<T> = std::result::Result<T, SettingsError>;

/// Guards that Fleet can only come near, by never running without approvals.
const FENCES: [&str; 2] =
    ["blockReadsOutsideWorkingDirectories", "blockWritesOutsideWorkingDirectories"];

const PERMISSION_KEYS: [&str; 10] = [
    "allow",
    "ask",
    "deny",
    "additionalDirectories",
    "defaultMode",
    "disableBypassPermissionsMode",
    "disableAutoMode",
    "skipDangerousModePermissionPrompt",
    FENCES[0],
    FENCES[1],
];

/// The keys beside `permissions` that a user is told of when only a file's guards load.
const ACTED_ON: [&str; 8] = [
    "alwaysThinkingEnabled",
    "deniedMcpServers",
    "disableBypassPermissionsMode",
    "effortLevel",
    "env",
    "hooks",
    "model",
    "sandbox",
];

/// Keys that the user would expect to have an effect.
const IGNORED: [(&str, &str); 10] = [
    ("agent", "Fleet does not run an agent file as the main agent"),
    ("allow", "it belongs under `permissions`"),
    ("allowedTools", "use permissions.allow"),
    ("apiKeyHelper", "Fleet takes its key from ANTHROPIC_API_KEY"),
    ("claudeMdExcludes", "Fleet loads every instruction file of a source"),
    ("defaultMode", "it belongs under `permissions`"),
    ("enabledPlugins", "Fleet has no plugins"),
    ("ignorePatterns", "use rules such as Read(.env) in permissions.deny"),
    ("mcpServers", "name servers in .mcp.json or with --mcp-config"),
    ("outputStyle", "use --append-system-prompt"),
];

/// Reads only the deny and ask rules.
pub(crate) fn read_guards(root: &Field<'_>) -> Result<Layer> {
    root.refuse_misspelt(&["permissions"])?;
    for key in ["ask", "deny", "disallowedTools"] {
        if let Some(stray) = root.in_use(key)? {
            return Err(stray.mistake("rules belong in permissions.ask and permissions.deny"));
        }
    }
    let layer = root.read("permissions", |table| Layer::of_guards(table, &PERMISSION_KEYS))?;
    Ok(layer.unwrap_or_default())
}

/// The keys that [`read_guards`] leaves out and [`read`] would act on.
pub(crate) fn beyond_guards<'a>(root: &Field<'a>) -> Result<Vec<&'a str>> {
    let mut keys: Vec<_> = root.written()?.collect();
    keys.retain(|(key, _)| ACTED_ON.contains(key));
    if let Some(permissions) = root.get("permissions")? {
        keys.extend(permissions.written()?.filter(|(key, _)| !["ask", "deny"].contains(key)));
    }
    Ok(keys.iter().filter(|(_, field)| field.asks_for_something()).map(|(key, _)| *key).collect())
}

pub(crate) fn read(
    root: &Field<'_>,
    owner: Owner,
    places: &Places,
    notes: &mut Notes,
) -> Result<Layer> {
    let mut layer = Layer { owner, ..read_guards(root)? };
    root.refuse_misspelt(&["hooks", "sandbox"])?;
    if let Some((_, stray)) = root.written()?.find(|(key, _)| key.parse::<HookEvent>().is_ok()) {
        return Err(stray.mistake("hook events belong under `hooks`"));
    }
    for (key, advice) in IGNORED {
        if let Some(field) = root.in_use(key)? {
            notes.skipped(field.mistake(advice));
        }
    }
    let settings = &mut layer.settings;
    read_bypass_bans(root, settings, notes)?;
    if let Some(permissions) = root.get("permissions")? {
        read_bypass_bans(&permissions, settings, notes)?;
        settings.allow = rules(&permissions, "allow")?;
        settings.mode = permissions.read("defaultMode", |it| mode(it, owner, notes))?.flatten();
        for folder in permissions.list("additionalDirectories")? {
            settings.directories.extend(directory(&folder, owner, places, notes)?);
        }
    }
    settings.hooks = root.read("hooks", |it| hooks::read(it, notes))?.unwrap_or_default();
    settings.env = root.read("env", |it| environment(it, notes))?.unwrap_or_default();
    settings.agent.model = root.read("model", |it| model(it, notes))?.flatten();
    let effort = root.get("effortLevel")?;
    settings.agent.effort = effort.and_then(|it| it.choice().map_err(|no| notes.skipped(no)).ok());
    settings.agent.thinks = root.read("alwaysThinkingEnabled", Field::flag)?;
    layer.disables_hooks = root.read("disableAllHooks", Field::flag)?;
    root.read("sandbox", |table| crate::sandbox::read_json(table, &mut layer, notes))?;
    read_server_lists(root, &mut layer)?;
    Ok(layer)
}

fn read_bypass_bans(table: &Field<'_>, settings: &mut Settings, notes: &mut Notes) -> Result<()> {
    if let Some(ban) = table.in_use("disableBypassPermissionsMode")? {
        if !matches!(ban.scalar()?.as_str(), "disable" | "true") {
            return Err(ban.mistake("write \"disable\", or leave the key out"));
        }
        settings.forbids_bypass = true;
    }
    for key in FENCES {
        if let Some(fence) = table.in_use(key)? {
            settings.forbids_bypass = true;
            notes.add(fence.mistake(
                "in Fleet this forbids bypassPermissions; an approval or a rule can still reach outside",
            ));
        }
    }
    Ok(())
}

fn directory(
    field: &Field<'_>,
    owner: Owner,
    places: &Places,
    notes: &mut Notes,
) -> Result<Option<PathBuf>> {
    let real = places.join(&places.workspace, &field.filled()?).canonicalize();
    let problem = match real.ok().filter(|real| real.is_dir()) {
        Some(real) if owner == Owner::Operator || real.starts_with(&places.workspace) => {
            return Ok(Some(real));
        }
        Some(_) => "a project cannot add a folder outside the workspace; use --add-dir",
        None => "there is no such folder",
    };
    notes.skipped(field.mistake(problem));
    Ok(None)
}

fn environment(table: &Field<'_>, notes: &mut Notes) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    for (name, value) in mcp::variables(table)? {
        if name.starts_with("ANTHROPIC_") || name == "FLEET_TOKEN" {
            let advice = "`env` is for tools, hooks and MCP servers; export this to Fleet itself";
            notes.skipped(value.mistake(advice));
        } else {
            variables.insert(name.to_owned(), value.scalar()?);
        }
    }
    Ok(variables)
}

fn model(field: &Field<'_>, notes: &mut Notes) -> Result<Option<String>> {
    // `[1m]` asks for a window that Fleet uses wherever a model has it.
    Ok(match field.text()?.trim().trim_end_matches("[1m]") {
        "" | "default" => None,
        "opusplan" => {
            notes.skipped(field.mistake("Fleet does not switch models with the mode"));
            None
        }
        model => Some(model.to_owned()),
    })
}

fn read_server_lists(root: &Field<'_>, layer: &mut Layer) -> Result<()> {
    if let Some(list) = root.get("allowedMcpServers")? {
        return Err(list.mistake("Fleet does not have this guard; use --strict-mcp-config"));
    }
    for name in root.list("disabledMcpjsonServers")? {
        layer.disabled_servers.push(name.filled()?);
    }
    for server in root.list("deniedMcpServers")? {
        server.only(&["serverName"])?;
        layer.denied_servers.push(server.require("serverName")?.filled()?);
    }
    Ok(())
}
