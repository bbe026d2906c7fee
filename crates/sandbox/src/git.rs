//! Git on this machine, kept from running anything that a repository names.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use fleet_guest::tree::Selection;
use fleet_process::Environment;
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use crate::protection::away_from;

const TIMEOUT: Duration = Duration::from_secs(300);

const HARMLESS: [&str; 4] =
    ["core.fsmonitor=false", "core.hooksPath=/dev/null", "gc.auto=0", "maintenance.auto=false"];

/// The endings of the keys whose values git runs.
const POTENT_KEYS: [&str; 10] = [
    "hookspath",
    "fsmonitor",
    ".clean",
    ".smudge",
    ".process",
    ".textconv",
    "command",
    ".driver",
    ".helper",
    ".program",
];

/// Runs git in one folder.
#[derive(Clone)]
pub(crate) struct Git {
    environment: Environment,
    folder: PathBuf,
}

/// What git knows of the repository that holds a folder.
pub(crate) struct Survey {
    pub(crate) top: PathBuf,
    pub(crate) object_format: String,
    /// Each setting's key and value, in rising precedence.
    pub(crate) settings: Vec<(String, String)>,
    /// The files and folders that git would run or obey, wherever they are.
    pub(crate) potent: Vec<PathBuf>,
}

impl Git {
    pub(crate) fn new(environment: &Environment, folder: &Path) -> Self {
        let redirects = |name: &str| {
            name.starts_with("GIT_")
                && !name.starts_with("GIT_CONFIG")
                && name != "GIT_CEILING_DIRECTORIES"
        };
        Self {
            environment: away_from(&[folder.to_owned()], environment).without(redirects),
            folder: folder.to_owned(),
        }
    }

    pub(crate) fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self.clone() }
    }

    pub(crate) fn with(self, name: &str, value: &str) -> Self {
        Self { environment: self.environment.with([(name.to_owned(), value.to_owned())]), ..self }
    }

    pub(crate) fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.environment.command("git");
        command.args(HARMLESS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        command.current_dir(&self.folder).env("GIT_NO_LAZY_FETCH", "1").kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) async fn run(
        &self,
        arguments: &[impl AsRef<OsStr>],
        input: &[u8],
    ) -> io::Result<Vec<u8>> {
        let mut child = self.command(arguments).spawn()?;
        let mut pipe = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        // If git stops reading, its exit tells why.
        let feed = async move { drop(pipe.write_all(input).await) };
        let ran =
            timeout(TIMEOUT, async { tokio::join!(feed, child.wait_with_output()).1 }).await??;
        if ran.status.success() {
            return Ok(ran.stdout);
        }
        let errors = String::from_utf8_lossy(&ran.stderr);
        Err(io::Error::other(format!("git: {:.300}", errors.lines().next().unwrap_or("it failed"))))
    }

    pub(crate) async fn text(&self, arguments: &[impl AsRef<OsStr>]) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments, &[]).await?).trim_end().to_owned())
    }

    /// `None` outside a repository, and without git.
    pub(crate) async fn survey(&self) -> Option<Survey> {
        let question = ["rev-parse", "--show-object-format", "--git-common-dir", "--show-toplevel"];
        let listing = ["config", "--list", "--show-origin", "-z"];
        let (places, listed) = tokio::try_join!(self.text(&question), self.text(&listing)).ok()?;
        let [object_format, common, top] = places.lines().collect::<Vec<_>>()[..] else {
            return None;
        };
        let (top, hooks) = (PathBuf::from(top), self.folder.join(common).join("hooks"));
        let linked = hooks.read_dir().into_iter().flatten().flatten().map(|hook| hook.path());
        let (mut potent, mut settings) = (Vec::from_iter(linked.chain([hooks])), Vec::new());
        for pair in listed.split('\0').collect::<Vec<_>>().chunks_exact(2) {
            let (key, value) = pair[1].split_once('\n').unwrap_or((pair[1], ""));
            let file = pair[0].strip_prefix("file:").map(|file| top.join(file));
            let included = file.as_ref().filter(|_| key.starts_with("include"));
            potent.extend(included.map(|file| file.with_file_name(value)));
            potent.extend(file);
            if POTENT_KEYS.iter().any(|ending| key.ends_with(ending)) {
                let named =
                    value.split_whitespace().map(|word| top.join(word.trim_matches(['"', '\''])));
                potent.extend(named.filter(|path| path.is_file()));
                potent.extend(key.ends_with("hookspath").then(|| top.join(value)));
            }
            settings.push((key.to_owned(), value.to_owned()));
        }
        potent.dedup();
        Some(Survey { top, object_format: object_format.to_owned(), settings, potent })
    }

    /// Tracked files are copied even if they are ignored, and the user's own ignore files count too.
    pub(crate) async fn selection(&self) -> Selection {
        let ignored =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let (tracked, ignored) =
            tokio::join!(self.run(&["ls-files", "-z"], &[]), self.run(&ignored, &[]));
        let paths = |listed: io::Result<Vec<u8>>| -> Vec<OsString> {
            let name =
                |path: &[u8]| OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path)).into();
            listed.unwrap_or_default().split(|byte| *byte == 0).map(name).collect()
        };
        Selection::default().wanting(paths(tracked)).without(paths(ignored))
    }
}
