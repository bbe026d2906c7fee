//! What Fleet asks of the program in the container. Each request opens a channel of its own.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use fleet_protocol::{AgentId, Memory, Permissions};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tree::Stamp;

/// Both sides must have the same. The last number counts changes to the requests.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/4");

/// How long either side waits for a sign of life before it gives the container up.
pub const LEASE: Duration = Duration::from_secs(60);
/// How often Fleet gives one.
pub const RENEWAL: Duration = Duration::from_secs(10);

/// The one writable folder besides the workspace.
pub const SCRATCH: &str = "/tmp";
/// Where the container's programs find the proxy.
pub const PROXY_ADDRESS: &str = "127.0.0.1:31280";

/// The first message on a connection. The answer is a `Result<(), String>`.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    /// Fleet's [`VERSION`].
    pub version: String,
    /// The workspace.
    pub root: PathBuf,
    /// Variables on top of the image's.
    pub variables: BTreeMap<String, String>,
    /// Whether to listen at [`PROXY_ADDRESS`], and open a channel for each connection.
    pub has_proxy: bool,
}

/// A request, with what answers it.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Renews the lease: `()`.
    Renew,
    /// Looks at paths: a [`Resolved`] for each.
    Resolve(Vec<OsString>),
    /// Runs a tool: its `ToolOutput`, and after a command its [`Aftermath`].
    Call(Box<Call>),
    /// Runs a tool that writes one file, which is in this folder: its `ToolOutput`, and then as a `Pull` of that file.
    Write(Box<Call>, PathBuf, OsString),
    /// Kills an agent's background commands: `()`.
    Release(AgentId),
    /// Runs a hook's command with this input: a `Result` of a [`HookEnd`].
    Hook(String, Value),
    /// Runs a program. Its input follows as a stream. [`ProgramOutput`]s come back.
    Run(Program),
    /// What a folder held when both sides last agreed follows as a [list](crate::Sender::send_list) of versions: `()`.
    Adopt(PathBuf),
    /// Changes for a folder follow: a `Result<(), String>`.
    Push(PathBuf),
    /// Asks for a folder's changes, naming the files that are held in the caller's container: a stream of them.
    Pull(PathBuf, Extent, Vec<OsString>),
}

/// Where to look for changes.
#[derive(Clone, Serialize, Deserialize)]
pub enum Extent {
    /// At one absolute path, even if it is ignored. A folder that does not hold it gives its [`Noticed`](Self::Noticed).
    Only(OsString),
    /// Wherever the kernel has seen one, or everywhere if that is in doubt.
    Noticed,
    /// At every file.
    Everywhere,
}

impl Extent {
    /// The way from `folder` to the one path, if it is there.
    pub(crate) fn path_in(&self, folder: &Path) -> Option<&Path> {
        let Self::Only(path) = self else { return None };
        Path::new(path).strip_prefix(folder).ok()
    }
}

/// Where a path leads in the container.
#[derive(Serialize, Deserialize)]
pub struct Resolved {
    /// The path without links.
    pub path: OsString,
    /// Whether it is a folder.
    pub is_folder: bool,
    /// Its size, or zero if it is missing.
    pub size: u64,
    /// `None` if it is missing, or too new to tell whether it changes again.
    pub stamp: Option<Stamp>,
}

/// A tool call that has been judged.
#[derive(Serialize, Deserialize)]
pub struct Call {
    /// The tool.
    pub tool: String,
    /// Its input.
    pub input: Value,
    /// The caller.
    pub agent: AgentId,
    /// The caller's memory.
    pub memory: Arc<Memory>,
    /// Whether searches obey ignore files.
    pub honour_ignore_files: bool,
    /// What it may reach besides the workspace: added folders, and the path that was judged.
    pub grants: Vec<OsString>,
    /// The rules and what `~` means in them, if they hide anything from searches.
    pub hiding: Option<(Permissions, Option<PathBuf>)>,
}

/// A hook's exit code, standard output and standard error.
pub type HookEnd = (Option<i32>, String, String);

/// A program to run in the workspace.
#[derive(Default, Serialize, Deserialize)]
pub struct Program {
    /// Its name or path.
    pub command: String,
    /// Its arguments.
    pub arguments: Vec<String>,
    /// Variables on top of the container's.
    pub variables: BTreeMap<String, String>,
}

/// One frame from a running program.
pub enum ProgramOutput<'a> {
    /// Part of its standard output.
    Output(&'a [u8]),
    /// Part of its standard error.
    Errors(&'a [u8]),
    /// It has ended, with this failure unless that is empty.
    Ended(&'a [u8]),
}

impl<'a> ProgramOutput<'a> {
    /// The most that one may hold, so that it fits a frame.
    pub(crate) const MAX_BYTES: usize = 32 << 10;

    pub(crate) fn to_frame(&self) -> Vec<u8> {
        let (tag, bytes) = match *self {
            Self::Output(bytes) => (1, bytes),
            Self::Errors(bytes) => (2, bytes),
            Self::Ended(bytes) => (0, bytes),
        };
        [&[tag], &bytes[..bytes.len().min(Self::MAX_BYTES)]].concat()
    }

    /// Reads a frame.
    pub fn from_frame(frame: &'a [u8]) -> Self {
        match frame {
            [1, bytes @ ..] => Self::Output(bytes),
            [2, bytes @ ..] => Self::Errors(bytes),
            _ => Self::Ended(frame.get(1..).unwrap_or_default()),
        }
    }
}

/// How a command has left the copy.
#[derive(Serialize, Deserialize)]
pub struct Aftermath {
    /// The [files that are held](crate::tree::held_files).
    pub held: Vec<OsString>,
    /// The folders in which nothing else has happened since their changes were last sent.
    pub still: Vec<PathBuf>,
}
