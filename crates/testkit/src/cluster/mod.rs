//! A fleet's real processes on loopback, each with a home folder of its own and nothing of the real environment but `PATH`.

mod api;

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

pub use api::{Api, Streamed};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

use crate::{API_KEY, ScriptedModel};

/// The first admin's token of every server that is started here.
pub const ADMIN_TOKEN: &str = "fleet-test-admin-token";

/// Polls until `attempt` gives something, and panics naming `what` after two minutes.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(done) = attempt() {
            return done;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// One `fleet serve` or `fleet worker`. Dropping it kills it, and prints its log if a test is failing.
pub struct Process {
    command: Command,
    child: Child,
    home: TempDir,
}

impl Process {
    /// Starts `fleet` with these arguments.
    pub fn start(fleet: &Path, model: &ScriptedModel, arguments: &[&str]) -> Self {
        Self::start_with(fleet, model, arguments, |command| command)
    }

    /// As [`start`](Self::start), after `adjust` has had the command.
    pub fn start_with(
        fleet: &Path,
        model: &ScriptedModel,
        arguments: &[&str],
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Self {
        let (home, mut command) =
            (TempDir::new().expect("a temporary folder"), Command::new(fleet));
        command.args(arguments).current_dir(home.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", home.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("FLEET_TOKEN", ADMIN_TOKEN);
        command.env("ANTHROPIC_API_KEY", API_KEY).env("ANTHROPIC_BASE_URL", model.url());
        adjust(&mut command);
        Self { child: spawn(&mut command, home.path()), command, home }
    }

    /// Its home folder.
    pub fn home(&self) -> PathBuf {
        self.home.path().to_owned()
    }

    /// All that it has written to standard error, over every start.
    pub fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("stderr")).unwrap_or_default()
    }

    /// A variable that a server has printed since it last started.
    pub fn printed(&self, name: &str) -> Option<String> {
        let text = fs::read_to_string(self.home.path().join("stdout")).ok()?;
        let line =
            text.split_inclusive('\n').find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        Some(line?.strip_suffix('\n')?.to_owned())
    }

    /// Waits until this server can be used.
    #[track_caller]
    pub fn api(&self) -> Api {
        Api::new(&eventually("the server is up", || self.printed("FLEET_URL")), ADMIN_TOKEN)
    }

    /// Sends it a signal, unless it has ended.
    pub fn signal(&mut self, signal: Signal) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = kill(Pid::from_raw(self.child.id().cast_signed()), signal);
        }
    }

    /// Waits until it has ended.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process ends", || self.child.try_wait().ok().flatten())
    }

    /// Whether it has not ended.
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Kills it as `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Kills it, and starts it again in the same home folder.
    pub fn restart(&mut self) {
        self.kill();
        self.child = spawn(&mut self.command, self.home.path());
    }

    /// Its id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The command lines of the processes that it started, however far down, and that are still there.
    pub fn offspring(&self) -> Vec<String> {
        let (mark, own) = (format!("HOME={}\0", self.home.path().display()), self.id().to_string());
        let read = |process: &fs::DirEntry, file| {
            String::from_utf8_lossy(&fs::read(process.path().join(file)).unwrap_or_default())
                .into_owned()
        };
        let others = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter(|it| it.file_name() != *own);
        others
            .filter(|it| read(it, "environ").contains(&mark))
            .map(|it| read(&it, "cmdline").replace('\0', " "))
            .collect()
    }
}

fn spawn(command: &mut Command, home: &Path) -> Child {
    let log = File::options().create(true).append(true).open(home.join("stderr"));
    let spawned =
        log.and_then(|log| command.stdout(File::create(home.join("stdout"))?).stderr(log).spawn());
    spawned.expect("fleet starts")
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("{:?} said:\n{}", Vec::from_iter(self.command.get_args()), self.log());
        }
    }
}
