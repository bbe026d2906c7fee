//! Fleet as a library: the Claude Agent SDK's loop, with a budget that holds and a journal that outlasts a crash.
//!
//! [`query`] runs one prompt and streams its [`Message`]s. A [`Client`] holds a conversation.
//!
//! ```no_run
//! use fleet_sdk::{Options, query};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let options = Options { max_budget_usd: Some("1.00".parse()?), ..Options::default() };
//! let result = query("What does this project do?", options).await?.result().await?;
//! println!("{} (${:.2})", result.result.unwrap_or_default(), result.total_cost_usd);
//! # Ok(())
//! # }
//! ```
//!
//! An [`Error`] means that a session could not start. Whatever goes wrong after that is in the prompt's [`RunResult`].

mod callbacks;
mod client;
mod controls;
mod custom_tool;
mod driver;
mod error;
mod message;
mod models;
mod options;
mod outcome;
mod projection;
mod prompt;
mod resume;
mod sandbox;
pub mod served;
pub mod sessions;
mod setup;
mod toolset;

pub use callbacks::{HookInput, HookMatcher, HookOutput, can_use_tool};
pub use client::{Client, Query, query};
pub use controls::{ContextUsage, Controls, McpStatus, SessionInfo};
pub use custom_tool::CustomTool;
pub use error::Error;
pub use fleet_mcp::Relay;
pub use fleet_protocol::{
    AgentDefinition, Behavior, Block, BlockView, Effort, HookEvent, McpServer, Money,
    PermissionMode, PermissionUpdate, SandboxOptions, Sandboxing, StopReason, Thinking,
};
pub use fleet_runtime::{
    Approval, ApprovalRequest, Approver, Config, Endpoint, HookCallback, Variables,
};
pub use fleet_settings::{SettingSource, parse_agents};
pub use message::{
    Body, CompactMetadata, Init, Message, ReplyPart, System, TaskUsage, TokenCounts,
};
pub use options::{DEFAULT_MODEL, Options, Sandbox, Session};
pub use outcome::{Denial, ModelUsage, RunResult, Subtype};
pub use prompt::{MAX_PROMPT_BYTES, UserPrompt};
pub use schemars;
pub use setup::canonical_folder;
