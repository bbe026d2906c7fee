//! Finding the conversation to have, and what a resumed one keeps of its past.

use std::{path::Path, sync::Arc};

use fleet_bus::{Bus, EmbeddedBus};
use fleet_protocol::{
    AgentId, AgentSpec, Hook, HookAction, HookEvent, Permissions, Record, add_new,
};
use uuid::Uuid;

use crate::{Error, Options, Session, sessions, toolset::Toolset};

/// The hooks that can prevent something, or hide something from the model.
const GUARDS: [HookEvent; 4] = [
    HookEvent::PreToolUse,
    HookEvent::PostToolUse,
    HookEvent::PostToolUseFailure,
    HookEvent::UserPromptSubmit,
];

/// The conversation to have.
pub(crate) struct Past {
    pub(crate) session: AgentId,
    /// The session to copy, once everything else has been checked.
    forked_from: Option<AgentId>,
    pub(crate) journal: Vec<Record>,
    pub(crate) spec: Option<Arc<AgentSpec>>,
}

impl Past {
    /// For a session whose journal, if it has one, was begun with the same options.
    pub(crate) fn none(session: AgentId) -> Self {
        Self { session, forked_from: None, journal: Vec::new(), spec: None }
    }

    pub(crate) async fn find(
        bus: &EmbeddedBus,
        options: &Options,
        folder: &Path,
    ) -> Result<Self, Error> {
        let earlier = match &options.session {
            Session::New => None,
            Session::Resume(id) => Some(sessions::read(bus, id).await?),
            Session::Continue => sessions::latest_in(bus, folder).await?,
        };
        let (forked_from, journal) =
            earlier.map_or((None, Vec::new()), |(id, journal)| (Some(id), journal));
        let spec = fleet_agent::stored_spec(&journal);
        let session = match (&options.session_id, &forked_from) {
            (None, Some(id)) if !options.fork_session => {
                return Ok(Self { session: id.clone(), forked_from: None, journal, spec });
            }
            (Some(_), Some(_)) if !options.fork_session => {
                return Err(Error::Option(
                    "a session id names a new session or a fork; leave it out to resume".to_owned(),
                ));
            }
            (Some(id), _) => Uuid::parse_str(id)
                .map_err(|_| Error::Option(format!("the session id `{id}` is not a UUID")))?,
            (None, _) => Uuid::new_v4(),
        };
        let session = AgentId::new(session.to_string());
        if options.session_id.is_some() && !bus.journal_lines(session.as_str()).await?.is_empty() {
            return Err(Error::Option(format!(
                "the session id {session} is already in use; resume it, or choose another"
            )));
        }
        Ok(Self { session, forked_from, journal, spec })
    }

    /// The ledger is copied too, so that a fork's cost includes what it inherits.
    pub(crate) async fn fork(&self, bus: &EmbeddedBus) -> Result<(), Error> {
        let Some(original) = &self.forked_from else { return Ok(()) };
        for name in [sessions::ledger_of, AgentId::to_string] {
            let lines = bus.journal_lines(&name(original)).await?;
            bus.claim_journal(&name(&self.session)).await?.0.append(lines).await?;
        }
        Ok(())
    }

    /// Deny and ask rules stay for good. Approvals do not: each run says what it approves.
    pub(crate) fn keep_rules(&self, permissions: &mut Permissions) {
        if let Some(spec) = &self.spec {
            add_new(&mut permissions.deny, &spec.permissions.deny);
            add_new(&mut permissions.ask, &spec.permissions.ask);
        }
    }

    /// Command guards stay for good. A callback cannot, so this run must bring as many for each event and matcher.
    pub(crate) fn keep_guards(&self, hooks: &mut Vec<Hook>) -> Result<(), Error> {
        let place = |hook: &Hook| (hook.event, hook.matcher.trim_start_matches('*').to_owned());
        let is_callback = |hook: &&Hook| matches!(hook.action, HookAction::Callback(_));
        let mut callbacks: Vec<_> = hooks.iter().filter(is_callback).map(place).collect();
        for hook in self.guards() {
            if is_callback(&hook) {
                let missing = || {
                    Error::MissingGuard(
                        format!("{} {}", hook.event, hook.matcher).trim_end().to_owned(),
                    )
                };
                callbacks.swap_remove(
                    callbacks.iter().position(|given| *given == place(hook)).ok_or_else(missing)?,
                );
            } else if !hooks
                .iter()
                .any(|given| given.action == hook.action && place(given) == place(hook))
            {
                hooks.push(hook.clone());
            }
        }
        Ok(())
    }

    fn guards(&self) -> impl Iterator<Item = &Hook> {
        self.spec.iter().flat_map(|spec| &spec.hooks).filter(|hook| GUARDS.contains(&hook.event))
    }

    /// In another folder, a kept rule would guard other files and a kept command would run another checkout's code.
    pub(crate) fn check_folder(&self, folder: &Path) -> Result<(), Error> {
        let mut rules = self
            .spec
            .iter()
            .flat_map(|spec| spec.permissions.deny.iter().chain(&spec.permissions.ask));
        let is_tied = rules.any(|rule| {
            ["Read(", "Edit(", "Write(", "NotebookEdit(", "Glob(", "Grep("]
                .iter()
                .any(|tool| rule.starts_with(tool))
        }) || self.guards().any(|hook| matches!(hook.action, HookAction::Command(_)));
        match sessions::folder_of(&self.journal) {
            Some(own) if is_tied && own != folder => Err(Error::Option(format!(
                "this session's rules or hooks belong to {}; resume it in that folder",
                own.display()
            ))),
            _ => Ok(()),
        }
    }

    /// Built-in tools keep the wording that the session began with, so that an upgrade spoils neither its thinking nor
    /// its cache. Those that it did without stay away, unless this run lists its tools.
    pub(crate) fn keep_tools(&self, tools: &mut Toolset, lists_its_tools: bool) {
        let Some(spec) = &self.spec else { return };
        tools.shown.retain_mut(|tool| {
            let is_built_in = tools.built_in.contains(&tool.name);
            match spec.tools.iter().find(|stored| stored.name == tool.name) {
                Some(stored) if is_built_in => {
                    (tool.description, tool.input_schema) =
                        (stored.description.clone(), stored.input_schema.clone())
                }
                Some(_) => {}
                None => {
                    return lists_its_tools
                        || !(is_built_in || tool.name == fleet_protocol::AGENT_TOOL);
                }
            }
            true
        });
    }
}
