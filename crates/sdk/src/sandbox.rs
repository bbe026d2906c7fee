//! Whether a session's agents run in containers, and what those are made from.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use fleet_mcp::{Launcher, McpClients};
use fleet_process::Environment;
use fleet_protocol::{
    AgentDefinition, Hook, HookAction, McpServer, PermissionMode, Permissions, SandboxOptions,
    Sandboxing,
};
use fleet_runtime::Config;
use fleet_sandbox::{Admission, Sandboxes, Setup};
use fleet_settings::Settings;

use crate::{Error, Options, Sandbox, resume::Past};

/// What the model is told, so that it does not fight the walls.
pub(crate) const BRIEFING: &str = " Your tools run in a container, on a copy of the folder without its ignored files. \
    Only that folder and /tmp can be written, and the network is closed but for any hosts that the proxy allows.";

/// Where the root agent's tools run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Container,
    /// On a machine that the operator says may be used without limit.
    OpenHost,
    Host,
}

impl Place {
    /// A session that has had a sandbox keeps it, unless it is resumed with `none`.
    pub(crate) fn choose(
        mode: PermissionMode,
        options: &Options,
        settings: &Settings,
        past: &Past,
        config: &Config,
    ) -> Self {
        let had_one = past.spec.as_ref().is_some_and(|spec| spec.sandbox.is_some());
        match options.sandbox {
            Some(Sandbox::Docker) => Self::Container,
            Some(Sandbox::None) => Self::OpenHost,
            None if settings.is_sandboxed || had_one => Self::Container,
            None if config.variables.text("IS_SANDBOX").as_deref() == Some("1") => Self::OpenHost,
            None if mode == PermissionMode::BypassPermissions => Self::Container,
            None => Self::Host,
        }
    }

    pub(crate) fn sandboxing(self) -> Option<Sandboxing> {
        (self == Self::Container).then_some(Sandboxing::Shared)
    }
}

pub(crate) struct Needs<'a> {
    pub(crate) place: Place,
    pub(crate) options: &'a Options,
    pub(crate) config: &'a Config,
    pub(crate) past: &'a Past,
    pub(crate) folder: &'a Path,
    pub(crate) permissions: &'a Permissions,
    pub(crate) hooks: &'a [Hook],
    pub(crate) subagents: &'a [AgentDefinition],
}

impl Needs<'_> {
    /// The session's sandboxes and its MCP servers, whose programs run wherever the root agent's tools do.
    ///
    /// The engine is checked now if any agent is known to need it. Otherwise it is not touched.
    pub(crate) async fn meet(
        &self,
        settings: &mut Settings,
        environment: &Environment,
    ) -> Result<(Arc<Sandboxes>, McpClients), Error> {
        let Self { place, options, folder, .. } = *self;
        let sandboxes = Sandboxes::new(self.setup(settings)?)?;
        let mut launcher = None::<Arc<dyn Launcher>>;
        if let Some(kind) = place.sandboxing() {
            let (agent, directories) = (&self.past.session, &self.permissions.directories);
            let admission = Admission { agent, parent: None, root: folder, directories, kind };
            launcher = Some(Arc::new(Box::pin(sandboxes.admit(admission)).await?));
        } else if self.subagents.iter().any(|agent| agent.sandbox.is_some()) {
            Box::pin(sandboxes.check()).await?;
        }
        settings.notes.extend(self.note());

        let servers: BTreeMap<_, _> =
            settings.mcp_servers.clone().into_iter().chain(options.mcp_servers.clone()).collect();
        let relay = options.mcp_relay.clone();
        let mcp = McpClients::connect_through(launcher, &servers, folder, environment, relay).await;
        let is_program = |name: &String| matches!(servers.get(name), Some(McpServer::Stdio { .. }));
        let programs = mcp.statuses().into_iter().filter(|server| is_program(&server.name));
        sandboxes.set_programs(
            programs.flat_map(|server| server.tools).collect(),
            place == Place::Container,
        );
        Ok((Arc::new(sandboxes), mcp))
    }

    fn setup(&self, settings: &Settings) -> Result<Setup, Error> {
        let Self { options, config, .. } = self;
        let env = settings.env.clone().into_iter().chain(options.env.clone()).collect();
        let for_tools = SandboxOptions { env, ..SandboxOptions::default() };
        let chosen = options.sandbox_options.clone().over(settings.sandbox.clone().over(for_tools));
        let named =
            options.settings.iter().chain(&options.mcp_configs).map(|file| self.folder.join(file));
        let prices = config.variables.text("FLEET_MODELS").map(PathBuf::from);
        let users = config.variables.home().map(|home| home.join(".claude"));
        let own = [config.variables.fleet_toml()?, prices, users].into_iter().flatten();
        let protected = named
            .chain(own.filter_map(|path| std::path::absolute(path).ok()))
            .chain(self.files_of_guards());
        let setup =
            Setup::new(chosen, config.environment(), &config.state_dir, self.past.session.clone());
        Ok(Setup { protected: protected.collect(), guard_variables: options.env.clone(), ..setup })
    }

    /// The scripts that run on the host, as far as their commands name them.
    fn files_of_guards(&self) -> impl Iterator<Item = PathBuf> {
        let commands = self.hooks.iter().filter_map(|hook| match &hook.action {
            HookAction::Command(command) if hook.stays_outside() => Some(command),
            _ => None,
        });
        // A path in quotes may hold spaces.
        let quoted = commands.flat_map(|command| command.split(['\'', '"']));
        let words = quoted
            .flat_map(|part| part.split([' ', '\t', '\n', ';', '|', '&', '<', '=']).chain([part]));
        let home = self.config.variables.home().unwrap_or_default();
        let paths =
            words.map(move |word| match word.strip_prefix("~/").or(word.strip_prefix("$HOME/")) {
                Some(rest) => home.join(rest),
                None => PathBuf::from(word),
            });
        paths.filter(|path| path.is_absolute() && path.is_file())
    }

    /// What might otherwise be a surprise.
    fn note(&self) -> Option<String> {
        let has_moved = |hook: &Hook| !hook.is_projects && !hook.stays_outside();
        let note = match self.place {
            Place::Container if self.hooks.iter().any(has_moved) => {
                "Your command hooks run in the sandbox, but for PreToolUse, PermissionRequest and UserPromptSubmit."
            }
            Place::Host if self.options.sandbox_options != SandboxOptions::default() => {
                "This agent has no sandbox, so the sandbox's options are only for subagents that ask for one. \
                 Pass --sandbox docker to give it one."
            }
            _ => return None,
        };
        Some(note.to_owned())
    }
}
