//! The tools and hooks, with real shells.

mod background;
mod fixture;
mod foreground;
mod hooks;
mod output;
mod spare;
mod state;
