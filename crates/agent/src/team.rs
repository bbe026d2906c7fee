//! Agent teams.

mod tools;

pub use tools::lead_tools;
