//! Reads the files that users write: `fleet.toml`, Claude Code's settings, instructions, agents, skills and commands.
//!
//! It reads no environment variable. Everything that it depends on is in the [`Request`].

mod agents;
mod denied;
mod document;
mod error;
mod fleet_toml;
mod front_matter;
mod guards;
mod hooks;
mod imports;
mod instructions;
mod layer;
mod load;
mod mcp;
mod places;
mod prompts;
mod repository_review;
mod review_service;
mod sandbox;
mod settings;
mod settings_json;
mod sources;
mod text_file;

pub use agents::{parse_agents, parse_agents_with_skills};
pub use error::SettingsError;
pub use fleet_toml::load_review_defaults;
pub use front_matter::{FrontMatterError, parse_front_matter};
pub use instructions::{MAX_IMPORT_DEPTH, MAX_INSTRUCTION_BYTES};
pub use load::{load, load_denying};
pub use repository_review::{PathRule, RepositoryReview, parse_repository_review};
pub use review_service::{ReviewRules, ReviewService, load_review_service};
pub use settings::{
    AgentDefaults, CommandFile, Request, ReviewDefaults, SettingSource, Settings, SkillFile,
    WebSettings,
};
pub use text_file::{MAX_FILE_BYTES, decode_text, read_text_file};
