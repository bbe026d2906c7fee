//! How an agent's memory records which version of a file it has seen.

use std::path::Path;

use fleet_protocol::{Memory, ToolOutput};
use serde_json::Value;
use xxhash_rust::xxh3::Xxh3Default;

use crate::page::show_path;
use crate::tool::failure;

/// A hash of a file's bytes. It guards against accidents, not forgery, so it is a fast one.
#[derive(Default)]
pub(crate) struct Fingerprint(Xxh3Default);

impl Fingerprint {
    /// The fingerprint of a whole file.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let mut fingerprint = Self::default();
        fingerprint.add(bytes);
        fingerprint
    }

    /// Takes in the file's next bytes.
    pub(crate) fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Has the agent remember that it has seen this version of `path`.
    pub(crate) fn record(&self, path: &Path, output: ToolOutput) -> ToolOutput {
        output.remembering(key(path), self.to_value())
    }

    /// Fails unless this is the version of `path` that the agent saw last.
    pub(crate) fn check_seen(&self, path: &Path, memory: &Memory) -> Result<(), ToolOutput> {
        let problem = match memory.get(&key(path)) {
            Some(seen) if *seen == self.to_value() => return Ok(()),
            Some(_) => "has changed since you read it. Read it again",
            None => "has not been read yet. Read it",
        };
        Err(failure(&format!("{} {problem} before changing it.", show_path(path))))
    }

    fn to_value(&self) -> Value {
        format!("{:032x}", self.0.digest128()).into()
    }
}

fn key(path: &Path) -> String {
    format!("file:{}", show_path(path))
}
