//! Loads settings from real folders.

mod definitions;
mod fleet_toml;
mod instructions;
mod machine;
mod mistakes;
mod servers;
mod sources;
