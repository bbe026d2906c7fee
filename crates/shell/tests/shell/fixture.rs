use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fleet_process::Environment;
use fleet_protocol::{AgentId, ToolOutput};
use fleet_shell::Shell;
use fleet_tools::{Tool, ToolContext, Workspace};
use serde_json::{Value, json};
use tempfile::TempDir;

/// An agent in a new workspace, whose memory is kept as the runtime would keep it.
pub(crate) struct Agent {
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) context: ToolContext,
    pub(crate) root: PathBuf,
    pub(crate) output_dir: PathBuf,
    _folder: TempDir,
}

pub(crate) fn environment() -> Environment {
    let variables =
        [("PATH", "/usr/bin:/bin"), ("BASE", "given"), ("ANTHROPIC_API_KEY", "hunter2")];
    Environment::new(variables.map(|(name, value)| (name.into(), value.into())))
}

impl Agent {
    pub(crate) fn new() -> Self {
        Self::with(environment())
    }

    /// One with bash, and one whose `PATH` has none.
    pub(crate) fn in_both_shells() -> [Self; 2] {
        [Self::new(), Self::with(environment().with([("PATH".into(), "/nowhere".into())]))]
    }

    pub(crate) fn with(environment: Environment) -> Self {
        let folder = TempDir::new().expect("a folder");
        let top = folder.path().canonicalize().expect("its path");
        let (root, output_dir) = (top.join("work"), top.join("output"));
        fs::create_dir_all(root.join("sub")).expect("a workspace");
        let mut context = ToolContext::bare(Workspace::open(&root, true).expect("it opens"));
        context.agent = AgentId::new("one");
        let tools = Shell::new(environment, output_dir.clone()).tools();
        Self { tools, context, root, output_dir, _folder: folder }
    }

    pub(crate) async fn call(&mut self, name: &str, input: Value) -> ToolOutput {
        let tool = self.tools.iter().find(|tool| tool.spec().name == name).expect("the tool");
        let output = tool.run(input, &self.context).await;
        Arc::make_mut(&mut self.context.memory).extend(output.remember.clone());
        output
    }

    pub(crate) async fn bash(&mut self, command: &str) -> ToolOutput {
        self.call("Bash", json!({ "command": command })).await
    }

    /// Starts a background command and returns its id.
    pub(crate) async fn start(&mut self, command: &str) -> String {
        let output =
            self.call("Bash", json!({ "command": command, "run_in_background": true })).await;
        let id = output.data["backgroundTaskId"].as_str().expect("an id");
        assert!(output.text.contains(id));
        id.to_owned()
    }

    /// The first new output of a background command, without the status line.
    pub(crate) async fn next_output(&mut self, id: &str) -> String {
        loop {
            let text = self.call("BashOutput", json!({ "bash_id": id, "wait": 10 })).await.text;
            match text.strip_prefix("Still running\n").expect("it is still running") {
                "(no output)" => {}
                output => return output.to_owned(),
            }
        }
    }
}

pub(crate) fn is_running(id: &str) -> bool {
    let id: u32 = id.trim().parse().expect("a process id");
    fs::read_link(format!("/proc/{id}/exe")).is_ok()
}

pub(crate) async fn until(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.expect("the condition comes true");
}

/// The process id that a command writes to this file.
pub(crate) async fn id_in(path: PathBuf) -> String {
    until(|| fs::read_to_string(&path).is_ok_and(|text| text.ends_with('\n'))).await;
    fs::read_to_string(path).expect("the file")
}
