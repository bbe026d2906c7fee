//! The `initialize` request: more options, and the confirmations that the SDKs insist on.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use fleet_protocol::{AgentDefinition, DEFAULT_HOOK_TIMEOUT_MS};
use fleet_sdk::{Controls, HookMatcher, McpServer, Options, parse_agents};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{peer::Peer, wire::PROTOCOL_VERSION};

/// Fields that change only what a user interface shows, or that tune what Fleet does not do.
const COSMETIC: [&str; 8] = [
    "subtype",
    "title",
    "promptSuggestions",
    "agentProgressSummaries",
    "excludeDynamicSections",
    "systemPromptSnapshot",
    "sdkMcpServerManifests",
    "askWhenAutoModeCannotCheck",
];

/// Hooks that only watch things that never happen here.
const SILENT_EVENTS: [&str; 1] = ["Notification"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireMatcher {
    matcher: Option<String>,
    hook_callback_ids: Vec<String>,
    timeout: Option<f64>,
    on_failure: Option<String>,
}

fn typed<T: DeserializeOwned>(field: &str, value: &Value) -> anyhow::Result<T> {
    T::deserialize(value).map_err(|error| anyhow!("initialize.{field}: {error}"))
}

/// Adds a request's fields to the options. One that would matter and is not implemented is refused by name.
pub(super) fn apply(
    request: &Value,
    options: &mut Options,
    peer: &Arc<Peer>,
) -> anyhow::Result<()> {
    for (field, value) in request
        .as_object()
        .context("initialize is not an object")?
        .iter()
        .filter(|(_, value)| !value.is_null())
    {
        match field.as_str() {
            "hooks" => options.hooks = hooks(typed(field, value)?, peer)?,
            "agents" => options.agents.extend(agents(value)?),
            "skills" => options.skills = Some(typed(field, value)?),
            "systemPrompt" if value.is_string() => {
                options.system_prompt = Some(typed(field, value)?)
            }
            "systemPrompt" => {
                options.system_prompt = Some(typed::<Vec<String>>(field, value)?.join("\n\n"))
            }
            "appendSystemPrompt" => options.append_system_prompt = Some(typed(field, value)?),
            "sdkMcpServers" => options.mcp_servers.extend(
                typed::<Vec<String>>(field, value)?
                    .into_iter()
                    .map(|name| (name, McpServer::Hosted)),
            ),
            "mcpServers" => options.mcp_configs.push(json!({"mcpServers": value}).to_string()),
            "settings" => {
                ensure!(
                    options.settings.is_none(),
                    "settings came both as --settings and in initialize; give them once"
                );
                options.settings =
                    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            }
            "jsonSchema" => options.output_schema = Some(value.clone()),
            "forwardSubagentText" => options.forward_subagent_text = typed(field, value)?,
            _ if COSMETIC.contains(&field.as_str()) || asks_nothing(value) => {}
            _ => bail!("Fleet does not implement initialize.{field}; leave it out"),
        }
    }
    Ok(())
}

fn asks_nothing(value: &Value) -> bool {
    [Value::Null, json!(false), json!([]), json!({}), json!("")].contains(value)
}

fn agents(definitions: &Value) -> anyhow::Result<Vec<AgentDefinition>> {
    for (name, agent) in definitions.as_object().into_iter().flatten() {
        if let Some(key) = ["memory", "skills"].iter().find(|key| !asks_nothing(&agent[**key])) {
            bail!("Fleet does not implement initialize.agents.{name}.{key}; leave it out");
        }
    }
    Ok(parse_agents(definitions)?)
}

fn hooks(
    events: BTreeMap<String, Vec<WireMatcher>>,
    peer: &Arc<Peer>,
) -> anyhow::Result<Vec<HookMatcher>> {
    let mut hooks = Vec::new();
    for (name, matchers) in events
        .into_iter()
        .filter(|(name, matchers)| !matchers.is_empty() && !SILENT_EVENTS.contains(&name.as_str()))
    {
        let event = name
            .parse()
            .map_err(|_| anyhow!("Fleet does not implement {name} hooks; leave them out"))?;
        for WireMatcher { matcher, hook_callback_ids, timeout, on_failure } in matchers {
            let timeout = timeout.map_or(
                Ok(Duration::from_millis(DEFAULT_HOOK_TIMEOUT_MS)),
                Duration::try_from_secs_f64,
            );
            let (timeout, matcher) = (
                timeout.map_err(|error| anyhow!("a {name} hook's timeout: {error}"))?,
                matcher.unwrap_or_default(),
            );
            hooks.extend(hook_callback_ids.into_iter().map(|id| HookMatcher {
                event,
                matcher: matcher.clone(),
                timeout,
                blocks_on_failure: on_failure.as_deref() == Some("block"),
                callback: peer.hook(id),
            }));
        }
    }
    Ok(hooks)
}

/// `applied` is false for a second `initialize`, whose fields come too late.
pub(super) fn reply(controls: &Controls, applied: bool) -> Value {
    let info = controls.info();
    let commands = info.commands.iter().map(|(name, description, hint)| json!({"name": name, "description": description, "argumentHint": hint}));
    let agents = info
        .agents
        .iter()
        .map(|(name, description)| json!({"name": name, "description": description}));
    let models = info.models.iter().map(|(alias, id)| json!({"value": alias, "resolvedModel": id, "displayName": id, "description": id}));
    json!({
        "commands": commands.collect::<Vec<_>>(), "agents": agents.collect::<Vec<_>>(), "models": models.collect::<Vec<_>>(),
        "account": {}, "output_style": "default", "available_output_styles": ["default"],
        "pid": std::process::id(), "claude_code_version": PROTOCOL_VERSION, "session_state": "idle",
        "hook_on_failure_supported": true, "hooks_applied": applied,
        "mcp_servers_applied": applied, "settings_applied": applied, "plugins_applied": applied,
    })
}
