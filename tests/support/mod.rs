//! A user's machine in a temporary folder. Nothing is taken from the real environment but `PATH`.

pub(crate) mod cluster;
pub(crate) mod faulty_bus;
pub(crate) mod reviewers;
pub(crate) mod scripts;
pub(crate) mod team;

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use fleet_sdk::{Config, Options};
use fleet_testkit::{API_KEY, Reply, ScriptedModel, traces::Collector};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const SONNET: &str = "claude-sonnet-4-6";

pub(crate) struct Machine {
    folder: TempDir,
}

pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Machine {
    pub(crate) fn new() -> Self {
        let machine = Self { folder: TempDir::new().unwrap() };
        for name in ["home", "work", "tmp"] {
            fs::create_dir(machine.path(name)).unwrap();
        }
        machine
    }

    /// A machine whose work folder is a repository with these files on `main`, and is now on a branch.
    pub(crate) fn with_repository(files: &[(&str, &str)]) -> Self {
        let machine = Self::new();
        machine.git(&["init", "--initial-branch=main"]);
        machine.commit(files);
        machine.git(&["switch", "--create", "change"]);
        machine
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn state_dir(&self) -> PathBuf {
        self.path("home/.local/state/fleet")
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path("work").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn commit(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            self.write(path, content);
        }
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "--allow-empty", "--message=Change"]);
    }

    pub(crate) fn git(&self, arguments: &[&str]) -> String {
        let identity =
            ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "gc.auto=0"];
        let ran = run(self.command("git").args(identity).args(arguments));
        assert_eq!(ran.code, Some(0), "git {arguments:?}: {}", ran.stderr);
        ran.stdout
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .current_dir(self.path("work"));
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CEILING_DIRECTORIES", self.folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn fleet(&self, model: &ScriptedModel) -> Command {
        self.program(env!("CARGO_BIN_EXE_fleet"), model)
    }

    /// A program that is pointed at the scripted model.
    pub(crate) fn program(&self, program: &str, model: &ScriptedModel) -> Command {
        let mut command = self.command(program);
        command.env("ANTHROPIC_API_KEY", API_KEY).env("ANTHROPIC_BASE_URL", model.url());
        command
    }

    /// `fleet -p`, printing JSON.
    pub(crate) fn agent(&self, model: &ScriptedModel, arguments: &[&str]) -> Command {
        let mut command = self.fleet(model);
        command.args(["-p", "Go", "--output-format=json"]).args(arguments);
        command
    }

    /// `fleet review --base main`, printing JSON.
    pub(crate) fn review(&self, model: &ScriptedModel, arguments: &[&str]) -> Command {
        let mut command = self.fleet(model);
        command.args(["review", "--base=main", "--format=json"]).args(arguments);
        command
    }

    pub(crate) fn config(&self, model: &ScriptedModel) -> Config {
        let command = self.fleet(model);
        Config::from_variables(
            command.get_envs().map(|(name, value)| (name, value.unwrap())).collect(),
        )
        .unwrap()
    }

    /// The library's options for this machine.
    pub(crate) fn options(&self, model: &ScriptedModel) -> Options {
        Options {
            cwd: Some(self.path("work")),
            config: Some(self.config(model)),
            ..Options::default()
        }
    }

    /// A file of the work folder, or nothing.
    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path("work").join(path)).unwrap_or_default()
    }

    /// Waits until no process has this machine's home folder in its environment.
    #[track_caller]
    pub(crate) fn assert_no_process_is_left(&self) {
        let mark = format!("HOME={}\0", self.path("home").display());
        let is_ours = |entry: &fs::DirEntry| {
            fs::read(entry.path().join("environ"))
                .is_ok_and(|all| String::from_utf8_lossy(&all).contains(&mark))
        };
        wait_until("every process has ended", || {
            !fs::read_dir("/proc").unwrap().flatten().any(|entry| is_ours(&entry))
        });
    }

    /// The text of every journal.
    pub(crate) fn journals(&self) -> Vec<String> {
        let files = fs::read_dir(self.state_dir().join("journals")).into_iter().flatten();
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }
}

pub(crate) fn run(command: &mut Command) -> Ran {
    finish(command.spawn().unwrap())
}

/// A busy machine may need longer than an ending process waits by default.
pub(crate) fn traced<'a>(command: &'a mut Command, collector: &Collector) -> &'a mut Command {
    command.envs(collector.variable()).env("OTEL_EXPORTER_OTLP_TIMEOUT", "60000")
}

pub(crate) fn run_with_input(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    finish(child)
}

pub(crate) fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ran { code: output.status.code(), stdout, stderr }
}

/// For what has no event to wait on: files and other processes.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
    while !done() {
        assert!(std::time::Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

/// A program of the Python environment that `make test` installs.
pub(crate) fn python_program(name: &str) -> PathBuf {
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("../python/tests/bin").join(name);
    assert!(program.exists(), "{} is missing: run the tests with `make test`", program.display());
    program
}

pub(crate) fn press_ctrl_c(child: &Child) {
    let process = nix::unistd::Pid::from_raw(child.id().try_into().unwrap());
    nix::sys::signal::kill(process, nix::sys::signal::Signal::SIGINT).unwrap();
}

impl Ran {
    #[track_caller]
    pub(crate) fn json(&self, code: i32) -> Value {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Asserts that the only output is one line, on standard error, that holds `cause`.
    #[track_caller]
    pub(crate) fn assert_refused(&self, code: i32, cause: &str) {
        assert_eq!(
            (self.code, self.stdout.as_str(), self.stderr.lines().count()),
            (Some(code), "", 1),
            "{}",
            self.stderr
        );
        assert!(self.stderr.contains(cause), "{cause:?} is not in {:?}", self.stderr);
    }
}

/// A model that gives these replies, one for each request, and then repeats the last.
pub(crate) fn replying(replies: impl IntoIterator<Item = Reply>) -> ScriptedModel {
    let (replies, next) = (Vec::from_iter(replies), std::sync::atomic::AtomicUsize::new(0));
    ScriptedModel::start(move |_| {
        replies[next.fetch_add(1, std::sync::atomic::Ordering::Relaxed).min(replies.len() - 1)]
            .clone()
    })
}

pub(crate) fn nanos(dollars: &Value) -> u64 {
    (dollars.as_f64().unwrap() * 1e9).round() as u64
}

/// One field of each element of a JSON array.
pub(crate) fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[field]).collect()
}

#[track_caller]
pub(crate) fn assert_holds(text: &Value, piece: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(piece)), "{piece:?} is not in {text}");
}
