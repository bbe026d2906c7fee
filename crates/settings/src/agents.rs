//! Subagent definitions, from Markdown files and from the SDKs' JSON.

use std::{collections::BTreeMap, path::Path};

use fleet_policy::parse_rules;
use fleet_protocol::{AgentDefinition, PermissionMode, Sandboxing, canonical_tool_name};

use crate::{
    SettingsError, SkillFile,
    document::{Document, Field},
    error::Notes,
    places::Reach,
    prompts::{check_name, stem},
};

type Result<T> = std::result::Result<T, SettingsError>;

/// The most skills whose text one agent's prompt takes in.
const MAX_PRELOADED_SKILLS: usize = 32;

/// Keys that hold an agent back, so that a slip in one must not pass unseen.
pub(crate) const GUARD_KEYS: [&str; 9] = [
    "tools",
    "disallowedTools",
    "permissionMode",
    "maxTurns",
    "timeout",
    "hooks",
    "isolation",
    "sandbox",
    "mcpServers",
];

/// Keys that stop the run, as the agent would have more rights than its author meant.
const REFUSED: [(&str, &str); 6] = [
    ("hooks", "Fleet has no hooks for one agent; put them in settings.json"),
    ("mcpServers", "Fleet has no servers for one agent; use .mcp.json and `tools`"),
    ("allowed-tools", "an agent's key is `tools`"),
    ("allowed_tools", "an agent's key is `tools`"),
    ("allowedTools", "an agent's key is `tools`"),
    ("permissions", "an agent's keys are `tools`, `disallowedTools` and `permissionMode`"),
];

/// Reads the SDKs' `agents` object. An agent that names `skills` needs [`parse_agents_with_skills`].
pub fn parse_agents(json: &serde_json::Value) -> Result<Vec<AgentDefinition>> {
    parse_agents_with_skills(json, &[])
}

/// Reads the SDKs' `agents` object, and appends to each prompt the skills that it names.
pub fn parse_agents_with_skills(
    json: &serde_json::Value,
    skills: &[SkillFile],
) -> Result<Vec<AgentDefinition>> {
    if json.is_null() {
        return Ok(Vec::new());
    }
    let document = Document::from_value("agents", json);
    let agent = |(name, keys): &(&str, Field<'_>)| {
        let mut agent = define(name, keys, keys.require("prompt")?.text()?)?;
        append_skills(&mut agent, keys, skills)?.into_iter().next().map_or(Ok(agent), Err)
    };
    document.root().entries()?.iter().map(agent).collect()
}

/// Adds the agents under a folder, which replace those of earlier folders.
pub(crate) fn load(
    folder: &Path,
    reach: Reach<'_>,
    skills: &[SkillFile],
    agents: &mut BTreeMap<String, AgentDefinition>,
    notes: &mut Notes,
) -> Result<()> {
    let mut found = BTreeMap::new();
    for path in reach.markdown_under(folder, notes) {
        let Ok(Some(file)) = reach.read(&path).map_err(|cause| notes.skipped(cause)) else {
            continue;
        };
        let (document, body) = Document::markdown(&file.name, &file.text)?;
        let keys = document.root();
        if !keys.asks_for_something() {
            if !stem(&path).eq_ignore_ascii_case("readme") {
                notes.skipped(keys.mistake("an agent opens with keys between two lines of `---`"));
            }
            continue;
        }
        let name = keys.read("name", Field::filled)?.unwrap_or_else(|| stem(&path));
        let mut agent = define(&name, &keys, body)?;
        append_skills(&mut agent, &keys, skills)?.into_iter().for_each(|it| notes.skipped(it));
        for key in ["memory", "initialPrompt"] {
            if let Some(field) = keys.in_use(key)? {
                notes.skipped(field.mistake("Fleet's agents do not have this"));
            }
        }
        if found.contains_key(&name) {
            notes.skipped(keys.mistake(format!("another file here defines `{name}`")));
        }
        found.entry(name).or_insert(agent);
    }
    agents.extend(found);
    Ok(())
}

fn define(name: &str, keys: &Field<'_>, prompt: &str) -> Result<AgentDefinition> {
    check_name(name, keys)?;
    for (key, problem) in REFUSED {
        if let Some(field) = keys.in_use(key)? {
            return Err(field.mistake(problem));
        }
    }
    keys.refuse_misspelt(&GUARD_KEYS)?;
    let is_all = |names: &[String]| names.iter().any(|name| name == "*");
    let tools = keys.read("tools", tool_names)?.filter(|names| !is_all(names));
    let disallowed_tools = keys.read("disallowedTools", tool_names)?.unwrap_or_default();
    let model = keys.read("model", Field::text)?.map(str::trim);
    Ok(AgentDefinition {
        name: name.to_owned(),
        description: keys.require("description")?.filled()?,
        prompt: prompt.to_owned(),
        tools: if is_all(&disallowed_tools) { Some(Vec::new()) } else { tools },
        disallowed_tools,
        model: model.filter(|model| !["", "inherit"].contains(model)).map(str::to_owned),
        effort: keys.read("effort", Field::choice)?,
        max_turns: keys.read("maxTurns", Field::count)?,
        timeout_secs: keys.read("timeout", Field::count)?,
        background: keys.read("background", Field::flag)?.unwrap_or(false),
        permission_mode: keys.read("permissionMode", |field| match field.text()? {
            "auto" => Ok(PermissionMode::Default),
            _ => field.choice(),
        })?,
        omit_instructions: keys.read("omitClaudeMd", Field::flag)?.unwrap_or(false),
        sandbox: sandbox(keys)?,
    })
}

/// `sandbox: none` is only the default, since a subagent never leaves its parent's sandbox.
fn sandbox(keys: &Field<'_>) -> Result<Option<Sandboxing>> {
    let read = |key, word: &str, kind| match keys.in_use(key)? {
        Some(field) if field.text()? == word => Ok(Some(kind)),
        Some(field) if field.text()? != "none" => {
            Err(field.mistake(format!("write {word} or none")))
        }
        _ => Ok(None),
    };
    Ok(read("sandbox", "docker", Sandboxing::Shared)?.max(read(
        "isolation",
        "worktree",
        Sandboxing::Worktree,
    )?))
}

fn tool_names(field: &Field<'_>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for item in field.one_or_many() {
        match item.text()?.trim() {
            "*" => names.push("*".to_owned()),
            text if text.contains('(') => {
                return Err(item.mistake(
                    "name whole tools here; patterns such as Bash(git *) belong in permission rules",
                ));
            }
            text => {
                let listed = parse_rules(text).map_err(|cause| item.mistake(cause))?;
                names.extend(listed.iter().map(|name| canonical_tool_name(name).to_owned()));
            }
        }
    }
    Ok(names)
}

/// Returns a complaint for each skill that is not there.
fn append_skills(
    agent: &mut AgentDefinition,
    keys: &Field<'_>,
    skills: &[SkillFile],
) -> Result<Vec<SettingsError>> {
    let Some(field) = keys.get("skills")? else { return Ok(Vec::new()) };
    let mut names = Vec::new();
    for item in field.one_or_many() {
        names.extend(item.text()?.split(',').map(str::trim).filter(|name| !name.is_empty()));
    }
    if names.len() > MAX_PRELOADED_SKILLS {
        return Err(field.mistake(format!("name at most {MAX_PRELOADED_SKILLS} skills")));
    }
    let mut missing = Vec::new();
    for name in names {
        match skills.iter().find(|skill| skill.name == name) {
            Some(SkillFile { folder, body, .. }) => {
                agent.prompt +=
                    &format!("\n\n<skill name={name:?} folder={folder:?}>\n{body}\n</skill>");
            }
            None => missing.push(field.mistake(format!("no skill named `{name}` is loaded"))),
        }
    }
    Ok(missing)
}
