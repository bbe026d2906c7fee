//! Whether an agent has a container, and what an operator can choose about containers.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

/// How an agent's container stands to the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sandboxing {
    /// It has its parent's files, and its changes come back after each call.
    Shared,
    /// It has a copy of its own, and its changes come back as a patch when it ends.
    Worktree,
    /// It has a copy of its own, of every file, and its changes are thrown away.
    Scratch,
}

/// What an operator can choose about sandboxes. It may hold secrets, so it is never journalled.
#[derive(Clone, Default, PartialEq)]
pub struct SandboxOptions {
    /// Any Linux image with `/bin/sh`. `fleet-sandbox:latest` if unset.
    pub image: Option<String>,
    /// The bytes of memory for each container, its files included.
    pub memory: Option<u64>,
    /// The bytes of files in the workspace, and again in `/tmp`. A third of the memory if unset.
    pub disk: Option<u64>,
    /// How many processors' time each container may use.
    pub cpus: Option<f64>,
    /// How many processes and threads it may have.
    pub processes: Option<u32>,
    /// A runtime that the engine knows, such as gVisor's `runsc`.
    pub runtime: Option<String>,
    /// `SOURCE:TARGET`, read-only unless `:rw` follows. The source is a volume, or a path on the engine's machine.
    pub mounts: Vec<String>,
    /// Variables on top of the image's.
    pub env: BTreeMap<String, String>,
    /// The hosts that may be reached: `example.com`, `*.example.com` or `example.com:8443`. None by default.
    pub domains: Vec<String>,
}

impl fmt::Debug for SandboxOptions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("SandboxOptions").field("image", &self.image).finish_non_exhaustive()
    }
}

/// Reads a size such as `512m` or `4g`, into bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_lowercase();
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let unit = match unit {
        "m" | "mb" | "mi" | "mib" => Some(1 << 20),
        "g" | "gb" | "gi" | "gib" => Some(1 << 30),
        _ => None,
    };
    let bytes =
        digits.parse::<u64>().ok().zip(unit).and_then(|(count, unit)| count.checked_mul(unit));
    bytes.ok_or_else(|| "write a whole number and its unit, such as 512m or 4g".to_owned())
}

impl SandboxOptions {
    /// These options, with what they leave unset taken from `base`. Lists add up.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        Self {
            image: self.image.or(base.image),
            memory: self.memory.or(base.memory),
            disk: self.disk.or(base.disk),
            cpus: self.cpus.or(base.cpus),
            processes: self.processes.or(base.processes),
            runtime: self.runtime.or(base.runtime),
            mounts: [base.mounts, self.mounts].concat(),
            env: base.env.into_iter().chain(self.env).collect(),
            domains: [base.domains, self.domains].concat(),
        }
    }
}
