//! Git on this machine, kept from running anything that a repository names.

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use fleet_guest::tree::{IGNORE_FILE, Selection};
use fleet_process::Environment;
use fleet_tools::resolve_path;
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use crate::protection::away_from;

const TIMEOUT: Duration = Duration::from_secs(300);

const HARMLESS: [&str; 4] =
    ["core.fsmonitor=false", "core.hooksPath=/dev/null", "gc.auto=0", "maintenance.auto=false"];

/// The endings of the keys whose values git runs.
const POTENT_KEYS: [&str; 9] = [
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

/// The hooks that git runs in a work tree.
const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg \
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push reference-transaction pre-auto-gc \
    post-rewrite sendemail-validate post-index-change";

/// Runs git in one folder.
#[derive(Clone)]
pub(crate) struct Git {
    environment: Environment,
    folder: PathBuf,
}

/// What git knows of the repository that holds a folder.
pub(crate) struct Survey {
    pub(crate) top: PathBuf,
    /// The way from there to the folder.
    pub(crate) prefix: PathBuf,
    pub(crate) object_format: String,
    /// Each setting's key and value, in rising precedence.
    pub(crate) settings: Vec<(String, String)>,
    /// The files and folders that git would run, wherever they are.
    pub(crate) programs: Vec<PathBuf>,
    /// The files that it would obey.
    pub(crate) potent: Vec<PathBuf>,
    /// The ignore files that hold for the folder from outside it, nearest first, each with the way to the folder.
    ignore_files: Vec<(PathBuf, PathBuf)>,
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
        let (top, common) = (PathBuf::from(top), self.folder.join(common));
        let prefix =
            resolve_path(&self.folder).strip_prefix(&top).unwrap_or(Path::new("")).to_owned();
        let mut programs = hooks_in(&common.join("hooks"));
        let (mut potent, mut settings) = (Vec::new(), Vec::new());
        let mut users_ignore_file =
            match self.environment.get("XDG_CONFIG_HOME").filter(|it| !it.is_empty()) {
                None => self.expand("~/.config/git/ignore").await,
                Some(folder) => Path::new(folder).join("git/ignore"),
            };
        for pair in listed.split('\0').collect::<Vec<_>>().chunks_exact(2) {
            let (key, value) = pair[1].split_once('\n').unwrap_or((pair[1], ""));
            let file = pair[0].strip_prefix("file:").map(|file| top.join(file));
            if let Some(file) = file.as_ref().filter(|_| key.starts_with("include")) {
                potent.push(file.with_file_name(self.expand(value).await));
            }
            potent.extend(file);
            if key == "core.hookspath" {
                programs.extend(hooks_in(&top.join(self.expand(value).await)));
            } else if key == "core.excludesfile" {
                users_ignore_file = top.join(self.expand(value).await);
            } else if POTENT_KEYS.iter().any(|ending| key.ends_with(ending)) {
                let command = value.replace(['"', '\'', '!'], "");
                for word in command.split_whitespace().chain([value]) {
                    let word = word.replace("${HOME}", "~").replace("$HOME", "~");
                    let named = top.join(self.expand(&word).await);
                    programs.extend(named.is_file().then_some(named));
                }
            }
            settings.push((key.to_owned(), value.to_owned()));
        }
        let above = prefix.ancestors().skip(1).filter_map(|folder| {
            Some((prefix.strip_prefix(folder).ok()?.to_owned(), top.join(folder).join(IGNORE_FILE)))
        });
        let general = [common.join("info/exclude"), users_ignore_file];
        let ignore_files =
            above.chain(general.clone().map(|file| (prefix.clone(), file))).collect();
        potent.extend(general);
        potent.dedup();
        Some(Survey {
            top,
            prefix,
            object_format: object_format.to_owned(),
            settings,
            programs,
            potent,
            ignore_files,
        })
    }

    /// A path in a setting, as git reads it.
    async fn expand(&self, path: &str) -> PathBuf {
        if let Some((rest, home)) = path.strip_prefix("~/").zip(self.environment.get("HOME")) {
            return Path::new(home).join(rest.trim_start_matches('/'));
        }
        // Such as another user's home folder.
        let question = ["config", "--file=/dev/null", "--type=path", "--default", path, "no.key"];
        if path.starts_with(['~', '%'])
            && let Ok(expanded) = self.text(&question).await
        {
            return expanded.into();
        }
        path.into()
    }

    /// Tracked files are copied even if they are ignored, and the user's own ignore files count too.
    ///
    /// So do the rules that an agent has replaced, which are in `former_rules`.
    pub(crate) async fn selection(&self, former_rules: PathBuf) -> Selection {
        let ignored =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let (tracked, ignored, survey) = tokio::join!(
            self.run(&["ls-files", "-z"], &[]),
            self.run(&ignored, &[]),
            Box::pin(self.survey())
        );
        let paths = |listed: io::Result<Vec<u8>>| -> Vec<OsString> {
            let name =
                |path: &[u8]| OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path)).into();
            listed.unwrap_or_default().split(|byte| *byte == 0).map(name).collect()
        };
        // Git's own list would let an agent's `!pattern` overrule these.
        let outer = survey.into_iter().flat_map(|survey| survey.ignore_files);
        let outer = outer.filter_map(|(prefix, file)| Some((prefix, fs::read(file).ok()?)));
        let selection = Selection::default().wanting(paths(tracked)).without(paths(ignored));
        selection.below(outer.collect()).remembering(former_rules)
    }
}

/// A folder of hooks, and where its hooks lead.
fn hooks_in(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    // Husky's stubs are in `_`, and run the scripts in the folder above.
    let above = folder.parent().filter(|_| folder.ends_with("_"));
    for folder in above.into_iter().chain([folder]) {
        found.push(folder.to_owned());
        // The folder may be the workspace itself, which cannot be protected whole.
        found.extend(HOOKS.split(' ').map(|name| folder.join(name)));
    }
    let entries = folder.read_dir().into_iter().flatten().flatten();
    found.extend(entries.map(|entry| entry.path()).filter(|path| path.is_symlink()));
    // Other stubs do the same from a folder of any name.
    let stubs = HOOKS.split(' ').filter(|name| folder.join(name).exists());
    found.extend(stubs.map(|name| folder.with_file_name(name)));
    found
}
