//! What keeps commands bounded in time, memory and disk.

const MIB: usize = 1 << 20;

/// The longest command.
pub const MAX_COMMAND_BYTES: usize = MIB;
/// How long a foreground command may run unless the call says otherwise.
pub const DEFAULT_TIMEOUT_MS: u64 = 120_000;
/// The longest that a call may wait for a command.
pub const MAX_TIMEOUT_MS: u64 = 600_000;

/// The most text that one call returns, notes included.
pub const MAX_OUTPUT_BYTES: usize = 30_000;
/// How much of one command's output is saved to disk.
pub const MAX_SAVED_BYTES: usize = 4 * MIB;
/// How many saved outputs one folder holds. The oldest makes way.
pub const MAX_SAVED_FILES: usize = 32;

/// How many background commands one agent may have running.
pub const MAX_RUNNING_COMMANDS: usize = 16;
/// How many of an agent's ended commands can still be read.
pub const MAX_ENDED_COMMANDS: usize = 32;

/// The most exported variables that persist, counting the names and values that differ from the base.
pub const MAX_VARIABLES_BYTES: usize = 64 * 1024;

/// The most that a hook may print on each of its two streams.
pub const MAX_HOOK_OUTPUT_BYTES: usize = MIB;
