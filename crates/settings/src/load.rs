//! Reads every source in order of precedence.

use std::{collections::BTreeMap, path::Path};

use fleet_protocol::McpServer;

use crate::{
    Request, SettingSource, Settings, SettingsError, agents,
    denied::Denied,
    document::Document,
    error::Notes,
    fleet_toml, guards,
    instructions::Instructions,
    layer::{Layer, Owner, merge},
    mcp::ServerReader,
    places::{Places, Reach, is_present},
    prompts::{load_commands, load_skills},
    settings_json,
    sources::{Skipped, Sources},
};

type Result<T> = std::result::Result<T, SettingsError>;

/// The longest JSON text that a flag may hold.
const MAX_FLAG_BYTES: usize = 4 << 20;

/// Loads and merges the settings. It blocks while it reads files.
pub fn load(request: &Request<'_>) -> Result<Settings> {
    load_denying(request, &[])
}

/// As [`load`], but the caller's own deny rules also keep files from a project's imports and links.
/// They are not added to the result.
pub fn load_denying(request: &Request<'_>, deny: &[String]) -> Result<Settings> {
    let places = Places::new(request.workspace, request.home)?;
    let mut notes = Notes::default();
    let sources = Sources::choose(request, &places, &mut notes);
    let mut loader = Loader { request, sources, notes, skipped: Skipped::default() };

    let layers = loader.layers(&Denied::new(deny, &places))?;
    let mut settings = merge(&layers, &mut loader.notes)?;
    let deny = [deny, &settings.deny].concat();
    let denied = Denied::new(&deny, &places);
    settings.instructions = loader.instructions(&denied);
    loader.definitions(&denied, &mut settings)?;
    settings.mcp_servers = loader.servers(&denied, &layers)?;

    let Loader { sources, notes, skipped, .. } = loader;
    if sources.by_default {
        settings.notes.extend(sources.skipped_note(skipped, request.strict_mcp));
    }
    settings.notes.extend(notes.into_lines());
    Ok(settings)
}

struct Loader<'a> {
    request: &'a Request<'a>,
    sources: Sources<'a>,
    notes: Notes,
    skipped: Skipped,
}

impl Loader<'_> {
    /// The files that hold rules and defaults, in rising precedence.
    fn layers(&mut self, denied: &Denied<'_>) -> Result<Vec<Layer>> {
        let places = self.sources.places;
        let mut layers = Vec::new();
        if let Some(user) = &self.sources.user
            && let Some(file) = Reach::Anywhere.read(&user.join("settings.json"))?
        {
            layers.push(self.operators_json(&Document::json(&file.name, &file.text)?)?);
        }
        let mut operators_toml = None;
        if let Some(path) = self.request.fleet_toml
            && let Some(file) = Reach::Anywhere.read(&places.workspace.join(path))?
        {
            let document = Document::toml(&file.name, &file.text)?;
            layers.push(fleet_toml::read(&document.root(), Owner::Operator, &mut self.notes)?.0);
            operators_toml = Some(file.real);
        }
        let reach = Reach::Within { root: &places.project, denied };
        layers.extend(guards::above(
            &self.sources,
            reach,
            operators_toml.as_deref(),
            &mut self.notes,
        )?);
        let shared = self.sources.project_folder.as_ref().map(|it| it.join("settings.json"));
        let toml = Some(places.workspace.join("fleet.toml"))
            .filter(|path| operators_toml.is_none() || path.canonicalize().ok() != operators_toml);
        let local = Some(places.workspace.join(".claude/settings.local.json"));
        for (source, named, path) in [
            (SettingSource::Project, self.sources.project, shared),
            (SettingSource::Project, self.sources.project, toml),
            (SettingSource::Local, self.sources.local, local),
        ] {
            if let Some(path) = path.filter(|_| named || self.sources.by_default) {
                layers.extend(self.project_layer(source, &path, reach)?);
            }
        }
        if let Some(argument) = self.request.settings {
            layers.push(self.operators_json(&self.argument("--settings", argument)?)?);
        }
        Ok(layers)
    }

    fn operators_json(&mut self, document: &Document) -> Result<Layer> {
        settings_json::read(&document.root(), Owner::Operator, self.sources.places, &mut self.notes)
    }

    fn project_layer(
        &mut self,
        source: SettingSource,
        path: &Path,
        reach: Reach<'_>,
    ) -> Result<Option<Layer>> {
        let Some(file) = reach.read(path)? else { return Ok(None) };
        let layer = if self.sources.by_default {
            let (layer, left_out) = guards::read(&file)?;
            if let Some(left_out) = left_out {
                self.skipped.add(source, format!("{} ({left_out})", self.sources.shown(path)));
            }
            layer
        } else if path.ends_with("fleet.toml") {
            let document = Document::toml(&file.name, &file.text)?;
            fleet_toml::read(&document.root(), Owner::Project, &mut self.notes)?.0
        } else {
            let (document, places) = (Document::json(&file.name, &file.text)?, self.sources.places);
            settings_json::read(&document.root(), Owner::Project, places, &mut self.notes)?
        };
        Ok(Some(layer))
    }

    fn instructions(&mut self, denied: &Denied<'_>) -> String {
        let (sources, places, notes) = (&self.sources, self.sources.places, &mut self.notes);
        let mut instructions = Instructions::new(places);
        if let Some(user) = &sources.user {
            instructions.add(&user.join("CLAUDE.md"), Reach::Anywhere, notes);
            instructions.add_rules(&user.join("rules"), Reach::Anywhere, notes);
        }
        if sources.project {
            for (path, root) in sources.instruction_files(SettingSource::Project) {
                instructions.add(&path, Reach::Within { root: &root, denied }, notes);
            }
            if let Some(claude) = &sources.project_folder {
                let reach = Reach::Within { root: &places.project, denied };
                instructions.add_rules(&claude.join("rules"), reach, notes);
            }
        }
        if sources.local {
            for (path, root) in sources.instruction_files(SettingSource::Local) {
                instructions.add(&path, Reach::Within { root: &root, denied }, notes);
            }
        }
        instructions.into_text()
    }

    /// Agents, skills and commands. The project's replace the user's of the same name.
    fn definitions(&mut self, denied: &Denied<'_>, settings: &mut Settings) -> Result<()> {
        let (sources, notes) = (&self.sources, &mut self.notes);
        let user = sources.user.iter().map(|claude| (claude, Reach::Anywhere));
        let project = sources.project_folder.iter().filter(|_| sources.project);
        let within = Reach::Within { root: &sources.places.project, denied };
        let folders: Vec<_> = user.chain(project.map(|claude| (claude, within))).collect();

        let (mut skills, mut commands, mut agents) = Default::default();
        for (claude, reach) in &folders {
            load_skills(&claude.join("skills"), *reach, &mut skills, notes);
            load_commands(&claude.join("commands"), *reach, &mut commands, notes);
        }
        settings.skills = skills.into_values().collect();
        settings.commands = commands.into_values().collect();
        for (claude, reach) in &folders {
            agents::load(&claude.join("agents"), *reach, &settings.skills, &mut agents, notes)?;
        }
        settings.agents = agents.into_values().collect();
        Ok(())
    }

    fn servers(
        &mut self,
        denied: &Denied<'_>,
        layers: &[Layer],
    ) -> Result<BTreeMap<String, McpServer>> {
        let (places, variable) = (self.sources.places, self.request.variable);
        let mut servers = BTreeMap::new();
        let reach = Reach::Within { root: &places.project, denied };
        if self.sources.project
            && !self.request.strict_mcp
            && let Some(file) = reach.read(&places.workspace.join(".mcp.json"))?
        {
            let lists = layers.iter().flat_map(|it| [&it.disabled_servers, &it.denied_servers]);
            let excluded: Vec<_> = lists.flatten().collect();
            let reader = ServerReader { owner: Owner::Project, variable, excluded: &excluded };
            let document = Document::json(&file.name, &file.text)?;
            reader.read(&document.root(), &mut servers, &mut self.notes)?;
        }
        let excluded: Vec<_> = layers.iter().flat_map(|layer| &layer.denied_servers).collect();
        let reader = ServerReader { owner: Owner::Operator, variable, excluded: &excluded };
        for argument in self.request.mcp_configs {
            let document = self.argument("--mcp-config", argument)?;
            reader.read(&document.root(), &mut servers, &mut self.notes)?;
        }
        Ok(servers)
    }

    /// A flag's value, which is JSON text or the path of a file that must exist.
    fn argument(&self, flag: &str, argument: &str) -> Result<Document> {
        let mistake = |problem: String| SettingsError::new(flag, None, problem);
        if argument.len() > MAX_FLAG_BYTES {
            return Err(mistake(format!("it is longer than {} MiB", MAX_FLAG_BYTES >> 20)));
        }
        let text = argument.trim_start_matches('\u{feff}');
        let path = self.sources.places.join(&self.sources.places.workspace, argument);
        // JSON that a shell mangled may hold secrets, so it must not be echoed as a path.
        if text.trim().is_empty() || (text.contains('{') && is_present(&path) != Ok(true)) {
            return Document::json(flag, text);
        }
        let file = Reach::Anywhere.read(&path)?;
        let file = file.ok_or_else(|| mistake(format!("there is no file {}", path.display())))?;
        Document::json(&file.name, &file.text)
    }
}
