//! The commands that talk to a fleet.

use std::num::NonZeroU32;

use clap::{Args, Subcommand};
use fleet_api::{Role, Status};
use fleet_budget::Period;
use fleet_protocol::{Money, PermissionMode, parse_choice};

#[derive(Args)]
pub(crate) struct WithJson<C: Args> {
    #[command(flatten)]
    pub(super) command: C,
    /// Print JSON
    #[arg(long, global = true)]
    pub(super) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum RemoteCommand {
    /// Run an agent in the fleet at FLEET_URL, and print its result
    Run(WithJson<Run>),
    /// List the fleet's runs, or show one
    Ps(WithJson<Ps>),
    /// Print a run's messages
    Logs(WithJson<Logs>),
    /// Print a run's changes, for `git apply`
    Patch(OneRun),
    /// Send a run another prompt
    Send(WithJson<Send>),
    /// Stop a run
    Cancel(WithJson<OneRun>),
    /// Take a stopped run up again
    Resume(WithJson<Resume>),
    /// List the tool calls that wait for approval, or answer one
    Approve(WithJson<Approve>),
    /// List the fleet's reviews of pull requests, or show one
    Reviews(WithJson<super::reviews::Reviews>),
    /// Show what came of each reviewer's findings, and what they cost
    Usefulness(WithJson<super::reviews::Whose>),
    /// Show the fleet's spend, or change a limit
    Budget(WithJson<Budget>),
    /// Make, list and revoke tokens
    Token(WithJson<Token>),
    /// Start no run and grant no call in the whole fleet, until --off
    Pause(WithJson<Pause>),
    /// List the fleet's workers
    Workers(WithJson<NoFlags>),
}

/// An id goes into a path.
pub(super) fn id(text: &str) -> Result<String, &'static str> {
    let is_id = text.len() == 36 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    is_id.then(|| text.to_lowercase()).ok_or("an id is a UUID")
}

#[derive(Args)]
pub(crate) struct NoFlags {}

#[derive(Args)]
pub(crate) struct OneRun {
    /// The run's id
    #[arg(value_parser = id)]
    pub(super) run: String,
}

#[derive(Args)]
pub(crate) struct Run {
    /// What to do; read from standard input if absent
    pub(super) prompt: Option<String>,
    /// Print the run's id and do not wait
    #[arg(short, long)]
    pub(super) detach: bool,
    /// The repository to work on a copy of
    #[arg(long, value_name = "URL")]
    pub(super) repository: Option<String>,
    /// Its branch, tag or commit [default: HEAD]
    #[arg(long = "ref", value_name = "REF", requires = "repository")]
    pub(super) reference: Option<String>,
    /// A model's id, or one of opus, sonnet, haiku, fable
    #[arg(long)]
    pub(super) model: Option<String>,
    /// The most that the run may spend
    #[arg(long, value_name = "DOLLARS", allow_negative_numbers = true)]
    pub(super) max_budget_usd: Option<Money>,
    /// How many replies may use tools
    #[arg(long, value_name = "N")]
    pub(super) max_turns: Option<u32>,
    /// Rules that approve tool calls in advance
    #[arg(long = "allowedTools", alias = "allowed-tools", value_name = "RULES")]
    pub(super) allowed_tools: Vec<String>,
    /// Rules for calls that never run
    #[arg(long = "disallowedTools", alias = "disallowed-tools", value_name = "RULES")]
    pub(super) disallowed_tools: Vec<String>,
    /// default, acceptEdits, dontAsk, plan or bypassPermissions
    #[arg(long, value_name = "MODE")]
    pub(super) permission_mode: Option<PermissionMode>,
    /// Let calls that need approval wait for `fleet approve`
    #[arg(long)]
    pub(super) ask: bool,
    /// Any of the API's options, as a JSON object
    #[arg(long, value_name = "JSON")]
    pub(super) options: Option<String>,
    /// The team that pays, for an admin
    #[arg(long)]
    pub(super) team: Option<String>,
    /// With a key that was used before, give that run and start no other
    #[arg(long, value_name = "KEY")]
    pub(super) idempotency_key: Option<String>,
}

#[derive(Args)]
pub(crate) struct Ps {
    /// Show only this run, with its result
    #[arg(value_parser = id, conflicts_with_all = ["status", "team"])]
    pub(super) run: Option<String>,
    /// queued, running, completed, failed, cancelled or over_budget
    #[arg(long)]
    pub(super) status: Option<Status>,
    /// Only this team's
    #[arg(long)]
    pub(super) team: Option<String>,
    /// How many
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub(super) limit: usize,
}

#[derive(Args)]
pub(crate) struct Logs {
    #[command(flatten)]
    pub(super) of: OneRun,
    /// Go on until the run ends
    #[arg(short, long)]
    pub(super) follow: bool,
}

#[derive(Args)]
pub(crate) struct Send {
    #[command(flatten)]
    pub(super) to: OneRun,
    /// What to tell it; read from standard input if absent
    pub(super) prompt: Option<String>,
}

#[derive(Args)]
pub(crate) struct Resume {
    #[command(flatten)]
    pub(super) of: OneRun,
    /// How much more it may spend [default: as much as at first]
    #[arg(long, value_name = "DOLLARS", allow_negative_numbers = true)]
    pub(super) max_budget_usd: Option<Money>,
}

#[derive(Args)]
pub(crate) struct Approve {
    /// The request's id
    #[arg(value_parser = id)]
    pub(super) request: Option<String>,
    /// Deny the call, perhaps with a reason for the model
    #[arg(long, value_name = "REASON", requires = "request", num_args = 0..=1, default_missing_value = "")]
    pub(super) deny: Option<String>,
}

#[derive(Args)]
pub(crate) struct Budget {
    #[command(subcommand)]
    pub(super) change: Option<BudgetChange>,
}

#[derive(Args)]
pub(crate) struct WhichLimit {
    /// fleet, team:NAME, repository:URL or run:ID
    pub(super) scope: String,
    /// forever, month or day
    #[arg(long, visible_alias = "per", default_value = "forever", value_parser = parse_choice::<Period>)]
    pub(super) period: Period,
}

#[derive(Subcommand)]
pub(crate) enum BudgetChange {
    /// Set a limit
    Set {
        #[command(flatten)]
        limit: WhichLimit,
        /// The most that may be spent
        #[arg(allow_negative_numbers = true)]
        dollars: Money,
    },
    /// Remove a limit
    Unset(WhichLimit),
    /// Set how often the whole fleet may call a model
    Pace {
        /// A model's id or alias
        model: String,
        /// The most calls a minute; without it, any number
        calls_per_minute: Option<NonZeroU32>,
    },
    /// Give an unconfirmed call the cost that the provider billed
    Reconcile {
        /// The id of its hold
        hold: String,
        /// Its cost
        #[arg(allow_negative_numbers = true)]
        dollars: Money,
    },
}

#[derive(Args)]
pub(crate) struct Token {
    #[command(subcommand)]
    pub(super) action: TokenAction,
}

#[derive(Subcommand)]
pub(crate) enum TokenAction {
    /// Make a token, and print it this once
    Create {
        /// Who or what it is for
        name: String,
        /// viewer, member or admin
        #[arg(long, default_value = "member")]
        role: Role,
        /// The team that pays for its runs
        #[arg(long, default_value = "default")]
        team: String,
    },
    /// List the tokens
    List,
    /// Revoke a token
    Revoke {
        /// Its id
        #[arg(value_parser = id)]
        id: String,
    },
}

#[derive(Args)]
pub(crate) struct Pause {
    /// Let the fleet go on
    #[arg(long)]
    pub(super) off: bool,
}
