//! Real processes, started and ended in every way.

mod environment;
mod lifetime;
