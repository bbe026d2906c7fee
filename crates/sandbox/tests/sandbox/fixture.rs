//! A fleet of its own for each test, in a temporary folder. Only `PATH` comes from the real environment.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, OnceLock},
};

use fleet_process::Environment;
use fleet_protocol::{AgentId, Memory, SandboxOptions, Sandboxing, ToolOutput, ToolStatus};
use fleet_sandbox::{Admission, Call, Sandbox, SandboxError, Sandboxes, Setup};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const SOCKET: &str = "/var/run/docker.sock";
pub(crate) const BARE_IMAGE: &str = "fleet-test:bare";

/// Its fields can be changed until the first agent is admitted.
pub(crate) struct Session {
    pub(crate) options: SandboxOptions,
    pub(crate) environment: Environment,
    pub(crate) directories: Vec<PathBuf>,
    pub(crate) fleet: String,
    sandboxes: OnceLock<Sandboxes>,
    folder: TempDir,
}

pub(crate) struct Agent {
    pub(crate) sandbox: Sandbox,
    id: AgentId,
    root: PathBuf,
    memory: Mutex<Memory>,
}

impl Session {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("work")).unwrap();
        let variables = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", folder.path().join("home").display().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
            ("GIT_CEILING_DIRECTORIES", folder.path().display().to_string()),
        ];
        Self {
            options: SandboxOptions {
                image: Some("fleet-test:tools".into()),
                ..Default::default()
            },
            environment: Environment::new(
                variables.map(|(name, value)| (name.into(), value.into())),
            ),
            directories: Vec::new(),
            fleet: uuid::Uuid::new_v4().to_string(),
            sandboxes: OnceLock::new(),
            folder,
        }
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.environment = self.environment.clone().with([(name.to_owned(), value.to_owned())]);
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path("work").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Runs a script in the workspace, on this machine.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let mut command = self.environment.command("sh").into_std();
        output_of(command.args(["-ec", script]).current_dir(self.path("work")))
    }

    /// Makes the workspace a repository, with all that it holds committed.
    pub(crate) fn commit(&self) {
        self.sh(
            "git init -qb main; git config user.name Ann; git config user.email ann@example.com
                 git add -A; git commit -qm First --allow-empty",
        );
    }

    pub(crate) fn sandboxes(&self) -> &Sandboxes {
        self.sandboxes.get_or_init(|| {
            let setup = Setup {
                options: self.options.clone(),
                environment: self.environment.clone(),
                state_dir: self.path("state"),
                fleet: self.fleet.clone(),
                session: AgentId::new("session"),
                protected: vec![self.path("work/guard.sh")],
                guard_variables: Default::default(),
            };
            Sandboxes::new(setup).unwrap()
        })
    }

    pub(crate) async fn admit(
        &self,
        name: &str,
        parent: Option<&str>,
        kind: Sandboxing,
    ) -> Result<Agent, SandboxError> {
        let (id, parent, root) = (AgentId::new(name), parent.map(AgentId::new), self.path("work"));
        let (parent, directories) = (parent.as_ref(), &self.directories);
        let admission = Admission { agent: &id, parent, root: &root, directories, kind };
        let sandbox = self.sandboxes().admit(admission).await?;
        Ok(Agent { sandbox, id, root, memory: Mutex::default() })
    }

    pub(crate) async fn agent(&self, name: &str, parent: Option<&str>) -> Agent {
        self.admit(name, parent, Sandboxing::Shared)
            .await
            .unwrap_or_else(|error| panic!("{error}; run the tests with `make test`"))
    }

    /// This fleet's containers, newest first.
    pub(crate) fn containers(&self) -> Vec<String> {
        self.listed(&["ps", "--all"])
    }

    pub(crate) fn listed(&self, command: &[&str]) -> Vec<String> {
        let filter = format!("--filter=label=fleet.sandbox.fleet={}", self.fleet);
        docker(&[command, &["--quiet", &filter]].concat()).lines().map(str::to_owned).collect()
    }

    /// Closes the session and opens it again, as another process would.
    pub(crate) async fn resume(&mut self) -> Agent {
        self.close().await;
        self.sandboxes.take();
        self.agent("one", None).await
    }

    /// Closes the session, which must leave nothing on the engine.
    pub(crate) async fn close(&self) {
        self.sandboxes().close().await;
        assert_eq!([self.containers(), self.listed(&["volume", "ls"])].concat(), [""; 0]);
    }
}

impl Agent {
    /// Makes a call as the gate does.
    pub(crate) async fn call(&self, tool: &str, input: Value) -> ToolOutput {
        let named = input["file_path"].as_str().map(|path| self.root.join(path));
        let path =
            self.sandbox.look(|view| named.as_ref().map(|path| view.resolve(path))).await.unwrap();
        let memory = Arc::new(self.memory.lock().unwrap().clone());
        let (agent, grants) = (self.id.clone(), Vec::from_iter(path.clone().map(Into::into)));
        let call = Call {
            tool: tool.into(),
            input,
            agent,
            memory,
            honour_ignore_files: true,
            grants,
            hiding: None,
        };
        let output = match tool {
            "Read" => self.sandbox.run(call).await,
            _ => self.sandbox.run_writing(call, path).await,
        };
        self.memory.lock().unwrap().extend(output.remember.clone());
        output
    }

    pub(crate) async fn ok(&self, tool: &str, input: Value) -> String {
        let output = self.call(tool, input.clone()).await;
        assert_eq!(output.status, ToolStatus::Ok, "{input}: {}", output.text);
        output.text.trim_end().to_owned()
    }

    pub(crate) async fn bash(&self, command: &str) -> String {
        self.ok("Bash", json!({"command": command})).await
    }

    /// Runs a command that must fail.
    pub(crate) async fn fails(&self, command: &str) -> String {
        let output = self.call("Bash", json!({"command": command})).await;
        assert_eq!(output.status, ToolStatus::Failed, "{command}: {}", output.text);
        output.text
    }

    pub(crate) fn notes(&self) -> String {
        self.sandbox.take_notes().join("\n")
    }

    /// The id of its container.
    pub(crate) async fn container(&self, session: &Session) -> String {
        self.bash(&format!("touch /tmp/i-am-{}", self.id)).await;
        let is_mine = |id: &String| {
            docker(&["exec", id, "ls", "/tmp"]).contains(&format!("i-am-{}", self.id))
        };
        session.listed(&["ps"]).into_iter().find(is_mine).unwrap()
    }
}

#[track_caller]
pub(crate) fn docker(arguments: &[&str]) -> String {
    let mut command = Command::new("docker");
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("DOCKER_CONFIG", "/nonexistent");
    output_of(command.arg(format!("--host=unix://{SOCKET}")).args(arguments))
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let ran = command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .output()
        .unwrap();
    assert!(
        ran.status.success(),
        "{:?}: {}",
        command.get_args(),
        String::from_utf8_lossy(&ran.stderr)
    );
    String::from_utf8_lossy(&ran.stdout).trim_end().to_owned()
}

#[track_caller]
pub(crate) fn assert_holds(text: &str, piece: &str) {
    assert!(text.contains(piece), "{piece:?} is not in {text:?}");
}
