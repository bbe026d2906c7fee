//! What the registry knows of a run. It is stored, whole, each time that it changes.

use std::sync::Arc;

use fleet_api::{RunSummary, Status};
use fleet_protocol::{
    Address, AgentId, Ending, Halt, Moment, Money, Prompt, ScopeId, Ticket, Trace, WorkspaceSpec,
};
use serde::{Deserialize, Serialize};

const REASON_CHARS: usize = 300;

/// A conversation. Each prompt, and each resume, is an *attempt* with exactly one [`Conclusion`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Its place in the order of arrival.
    pub number: u64,
    /// Its id, which is its root agent's.
    pub id: AgentId,
    /// The team that pays.
    pub team: String,
    /// The name of the token that started it.
    pub submitter: String,
    /// A few words for people.
    pub title: String,
    /// The repository that pays too.
    pub repository: Option<String>,
    /// Its idempotency key, and a hash of the request that came with it.
    pub key: Option<(String, String)>,
    /// What it may spend each time that it is taken up.
    pub limit: Option<Money>,
    /// Whether an admin has set its limit for good, which then takes the place of that one.
    #[serde(default)]
    pub has_admins_limit: bool,
    /// When it was accepted.
    pub created: Moment,
    /// When it last changed.
    pub updated: Moment,
    /// When its latest attempt was queued.
    #[serde(default)]
    pub queued: Moment,
    /// When that reached a worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Moment>,
    /// What its span hangs under, if it is traced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    /// The ids of its prompts. A run that joined from outside has none.
    pub prompts: Vec<String>,
    /// Which of them it is at.
    pub current: usize,
    /// Where it stands.
    pub stage: Stage,
    /// Why this attempt was told to stop.
    pub halt: Option<Halt>,
    /// Whether a prompt came after that, and so is still wanted.
    #[serde(default)]
    pub has_later_prompt: bool,
    /// One for each attempt that has ended.
    pub conclusions: Vec<Conclusion>,
}

/// Where a run stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It waits for a worker.
    Queued,
    /// The worker of this name has it. A joined run has none.
    Running(Option<String>),
    /// Its last attempt has a conclusion.
    Ended,
    /// Its journals are being deleted.
    Expired,
}

/// How an attempt ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conclusion {
    /// The way.
    pub ending: Ending,
    /// Names its result. An attempt that no worker ended has none.
    pub result: Option<String>,
    /// Whether a patch has that name too.
    pub has_patch: bool,
    /// Whether its prompt could go on.
    pub is_unfinished: bool,
    /// What the run had cost by then.
    pub cost: Money,
    /// How long the root's journal was.
    pub records: u64,
}

impl Conclusion {
    /// One with no stored result or patch, and no cost or records.
    pub fn bare(ending: Ending, is_unfinished: bool) -> Self {
        Self {
            ending,
            result: None,
            has_patch: false,
            is_unfinished,
            cost: Money::ZERO,
            records: 0,
        }
    }
}

impl Run {
    /// A run that has yet to be accepted.
    pub fn new(id: AgentId, team: String, submitter: String, title: String) -> Self {
        Self {
            number: 0,
            id,
            team,
            submitter,
            title,
            repository: None,
            key: None,
            limit: None,
            has_admins_limit: false,
            created: Moment::default(),
            updated: Moment::default(),
            queued: Moment::default(),
            started: None,
            trace: None,
            prompts: Vec::new(),
            current: 0,
            stage: Stage::Queued,
            halt: None,
            has_later_prompt: false,
            conclusions: Vec::new(),
        }
    }

    /// Whether it runs outside the fleet, and only draws on its budget.
    pub fn is_joined(&self) -> bool {
        self.prompts.is_empty()
    }

    /// Whether it has an attempt without a conclusion.
    pub fn is_live(&self) -> bool {
        matches!(self.stage, Stage::Queued | Stage::Running(_))
    }

    /// The scope of all that it spends.
    pub fn scope(&self) -> ScopeId {
        ScopeId::session(&self.id)
    }

    /// The scope of its present attempt, or of its next.
    pub fn attempt(&self) -> ScopeId {
        self.scope().part(self.conclusions.len())
    }

    /// The scopes that each of its attempts spends from.
    pub fn shared_scopes(&self) -> Vec<ScopeId> {
        let repository = self.repository.as_deref().map(ScopeId::repository);
        [self.scope(), ScopeId::team(&self.team), ScopeId::fleet()]
            .into_iter()
            .chain(repository)
            .collect()
    }

    pub(crate) fn address(&self) -> Address {
        Address { run: self.attempt(), agent: self.id.clone() }
    }

    /// The worker fills in the spec, the prompt's content and the folder.
    pub(crate) fn ticket(&self) -> Ticket {
        let run = fleet_protocol::Run {
            id: self.attempt(),
            shared_scopes: self.shared_scopes(),
            root: self.id.clone(),
            workspace: WorkspaceSpec { root: Default::default(), honour_ignore_files: true },
            stream_events: false,
            trace: self.place(self.conclusions.len()),
        };
        Ticket {
            agent: self.id.clone(),
            parent: None,
            run: run.into(),
            spec: Arc::default(),
            prompt: Prompt { id: self.prompts[self.current].clone(), ..Prompt::default() },
            background: false,
        }
    }

    pub(crate) fn waiting_prompts(&self) -> usize {
        self.prompts.len().saturating_sub(self.current + 1)
    }

    /// Whether it has ended with something left to do.
    pub fn is_resumable(&self) -> bool {
        let is_unfinished = self.conclusions.last().is_some_and(|last| last.is_unfinished);
        self.stage == Stage::Ended
            && !self.is_joined()
            && (is_unfinished || self.waiting_prompts() > 0)
    }

    pub(crate) fn status(&self) -> Status {
        match (&self.stage, self.conclusions.last().map(|last| &last.ending)) {
            (Stage::Queued, _) => Status::Queued,
            (Stage::Running(_), _) => Status::Running,
            (_, Some(Ending::Completed | Ending::Halted(Halt::ByHook(_)))) => Status::Completed,
            (_, Some(Ending::Halted(Halt::Budget(_)))) => Status::OverBudget,
            (_, Some(Ending::Halted(Halt::Interrupted))) => Status::Cancelled,
            _ => Status::Failed,
        }
    }

    /// The run as the API shows it.
    pub fn summary(&self, cost: Money) -> RunSummary {
        let ending = self.conclusions.last().map(|last| &last.ending);
        let ending = ending.filter(|ending| !self.is_live() && **ending != Ending::Completed);
        RunSummary {
            id: self.id.to_string(),
            status: self.status(),
            reason: ending.map(|ending| ending.to_string().chars().take(REASON_CHARS).collect()),
            team: self.team.clone(),
            submitter: self.submitter.clone(),
            title: self.title.clone(),
            repository: self.repository.clone(),
            worker: if let Stage::Running(worker) = &self.stage { worker.clone() } else { None },
            joined: self.is_joined(),
            cost_usd: cost.dollars(),
            resumable: self.is_resumable(),
            waiting_messages: self.waiting_prompts(),
            created_ms: self.created.0,
            updated_ms: self.updated.0,
            trace_id: self.trace.map(Trace::hex_id),
        }
    }
}
