//! Judges shell commands.
//!
//! `syntax`, `simple`, `word` and `wrappers` turn a command line into a `Script`: a flat list of everything that it
//! runs, reads and writes. `judge` holds each step against the rules, with what `readers` and `changers` know.

mod changers;
mod folders;
mod grammar;
mod judge;
mod launchers;
mod options;
mod pattern;
mod readers;
mod script;
mod simple;
mod syntax;
mod variables;
mod word;
mod wrappers;

pub(crate) use judge::examine;
pub(crate) use pattern::CommandPattern;
use script::{Script, Step};

/// Whether a command may run beside other calls: it has only known read-only programs, and changes neither a file nor
/// the shell's folder or variables. This says nothing about whether it is permitted.
pub fn is_read_only_command(command: &str) -> bool {
    let script = Script::parse(command);
    let reads = |step: &Step| match step {
        Step::Run(command) => command.is_transparent() || readers::reading(command).is_some(),
        Step::Read(_) | Step::Rejoin => true,
        Step::Write(_) => false,
    };
    script.unclear.is_none() && script.irregular.is_none() && script.steps.iter().all(reads)
}
