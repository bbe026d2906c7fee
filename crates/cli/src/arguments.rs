//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use fleet_protocol::{Effort, Money};
use fleet_pulls::{DEFAULT_MAX_COMMENTS, MOST_COMMENTS};
use fleet_review::Severity;

use crate::{
    agent::AgentFlags,
    cluster::{ServeFlags, WorkFlags},
    remote::RemoteCommand,
    sandbox_flags::{SandboxFlags, SandboxKind},
};

/// Runs coding agents side by side, within a budget that holds.
#[derive(Parser)]
#[command(name = "fleet", args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true, disable_help_subcommand = true, args_override_self = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) agent: AgentFlags,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Review a pull request, a branch, uncommitted work or a patch with parallel agents
    #[command(
        after_help = "Exit codes: 0 complete, 1 a finding at or above --fail-on, 2 bad usage, 3 partial or failed."
    )]
    Review(Box<ReviewArguments>),
    /// Check the key, the model endpoint, git, NATS, Docker and the sandbox's image
    Doctor(Box<crate::doctor::DoctorArguments>),
    /// List, show or prune stored sessions
    #[command(subcommand)]
    Sessions(SessionsCommand),
    /// Print who started what, and each tool call with its decision, as JSON Lines
    Audit(crate::audit::AuditArguments),
    /// Run the HTTP API and stand for coordinator; without --nats, be a whole fleet
    Serve(ServeFlags),
    /// Run a fleet's agents
    Worker(WorkFlags),
    #[command(flatten)]
    Remote(RemoteCommand),
    /// Print the script with which a shell completes Fleet's commands
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub(crate) enum SessionsCommand {
    /// List the newest sessions
    List {
        /// How many
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a session's prompts, replies and tool results
    Show {
        /// The session's id
        id: String,
        /// Print a JSON message on each line
        #[arg(long)]
        json: bool,
    },
    /// Delete old sessions and old work of reviews, unless they are running
    Prune {
        /// How many days something must have lain untouched
        #[arg(long, value_name = "DAYS", default_value_t = 30)]
        older_than: u32,
        /// Only say what would go
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum ReviewFormat {
    Text,
    Json,
    Markdown,
    Sarif,
}

#[derive(Args)]
pub(crate) struct ReviewArguments {
    /// A pull request on GitHub, GitLab, Gitea or Forgejo
    #[arg(value_name = "PR_URL", conflicts_with_all = ["base", "head", "uncommitted", "patch"])]
    pub(crate) url: Option<String>,
    /// Post comments, a summary and a status, and review only what has changed since the last time
    #[arg(long, requires = "url", conflicts_with_all = ["dry_run", "base", "uncommitted", "patch"])]
    pub(crate) post: bool,
    /// Record in the state folder what --post would post
    #[arg(long, requires = "url", conflicts_with_all = ["dry_run", "base", "uncommitted", "patch"])]
    pub(crate) shadow: bool,
    /// The most open inline comments on the pull request
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_COMMENTS)]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=i64::from(MOST_COMMENTS)))]
    pub(crate) max_comments: u32,
    /// Review the commits since the head left this branch; without it, review uncommitted work
    #[arg(long, value_name = "REF")]
    pub(crate) base: Option<String>,
    /// The tip of the change [default: HEAD]
    #[arg(long, value_name = "REF", requires = "base", conflicts_with = "uncommitted")]
    pub(crate) head: Option<String>,
    /// With --base, take in uncommitted work as well
    #[arg(long)]
    pub(crate) uncommitted: bool,
    /// Review a patch file, or standard input for -
    #[arg(long, value_name = "FILE", conflicts_with_all = ["base", "head", "uncommitted"])]
    pub(crate) patch: Option<PathBuf>,
    /// How to print the report
    #[arg(long, default_value = "text")]
    pub(crate) format: ReviewFormat,
    /// A model's id, or one of opus, sonnet, haiku, fable [default: sonnet]
    #[arg(long)]
    pub(crate) model: Option<String>,
    /// How hard the model works: low, medium, high, xhigh or max
    #[arg(long)]
    pub(crate) effort: Option<Effort>,
    /// The most that this run may spend [default: 5]
    #[arg(long, value_name = "DOLLARS", allow_negative_numbers = true)]
    pub(crate) max_budget_usd: Option<Money>,
    /// Use exactly these reviewers, whatever the change's size
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) reviewers: Vec<String>,
    /// A folder of reviewers' files, which add to or replace the built-in ones
    #[arg(long, value_name = "DIR")]
    pub(crate) reviewers_dir: Option<PathBuf>,
    /// How many agents work at once [default: 8]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=256))]
    pub(crate) parallel: Option<usize>,
    /// Exit with 1 if a finding is at least this severe: critical, high, medium or low
    #[arg(long, value_name = "SEVERITY")]
    pub(crate) fail_on: Option<Severity>,
    /// Show the plan and its most cost, and spend nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Do not reuse or resume the work of earlier runs
    #[arg(long)]
    pub(crate) fresh: bool,
    /// With docker, verifiers may run the change's tests, each in a container
    #[arg(long, value_name = "KIND", default_value = "none")]
    pub(crate) sandbox: SandboxKind,
    #[command(flatten)]
    pub(crate) sandbox_flags: SandboxFlags,
}
