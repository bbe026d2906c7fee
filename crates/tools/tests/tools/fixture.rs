//! A workspace in a temporary folder, with room beside it for files that must stay out of reach.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use fleet_protocol::{Memory, ToolOutput, ToolStatus};
use fleet_tools::limits::MAX_OUTPUT_BYTES;
use fleet_tools::{ToolContext, Toolbox, Workspace};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct Fixture {
    pub(crate) workspace: Workspace,
    pub(crate) root: PathBuf,
    /// Whether outputs may hold absolute paths.
    pub(crate) reaches_outside: bool,
    memory: Mutex<Arc<Memory>>,
    parent: TempDir,
}

impl Fixture {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let parent = TempDir::new_in(std::env::temp_dir().canonicalize().expect("a real path"))
            .expect("a temporary folder");
        let root = parent.path().join("work[1]");
        fs::create_dir(&root).expect("a root");
        let fixture = Self {
            workspace: Workspace::open(&root, true).expect("a workspace"),
            root,
            reaches_outside: false,
            memory: Mutex::default(),
            parent,
        };
        for (path, text) in files {
            fixture.write(path, text);
        }
        fixture
    }

    pub(crate) fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.prepare(path), bytes).expect("a file");
    }

    pub(crate) fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.join(path)).expect("the file")
    }

    /// The names in a folder, sorted.
    pub(crate) fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(folder)).expect("the folder").flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.file_name().display().to_string()).collect();
        names.sort();
        names
    }

    /// Makes a file and has the agent read it.
    pub(crate) async fn seen(&self, path: &str, bytes: impl AsRef<[u8]>) {
        self.write(path, bytes);
        self.text("Read", json!({"file_path": path})).await;
    }

    pub(crate) fn context(&self) -> ToolContext {
        let memory = self.memory.lock().expect("the memory").clone();
        ToolContext { memory, ..ToolContext::bare(self.workspace.clone()) }
    }

    pub(crate) fn link(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.prepare(path)).expect("a link");
    }

    /// `path` from the folder that holds the root, made absolute.
    pub(crate) fn beside(&self, path: &str) -> String {
        self.parent.path().join(path).display().to_string()
    }

    pub(crate) fn absolute(&self, path: &str) -> String {
        self.root.join(path).display().to_string()
    }

    /// Runs a tool, remembers what it asks to, and checks what must hold for every call.
    pub(crate) async fn run(&self, tool: &str, input: Value) -> ToolOutput {
        let output = Toolbox::built_in().with_editing().run(tool, input, &self.context()).await;
        Arc::make_mut(&mut self.memory.lock().expect("the memory")).extend(output.remember.clone());
        assert!(output.text.len() <= MAX_OUTPUT_BYTES, "{} bytes of text", output.text.len());
        assert!(output.data.to_string().len() < 500, "data holds content: {}", output.data);
        let location = self.parent.path().display().to_string();
        assert!(
            self.reaches_outside || !format!("{output:?}").contains(&location),
            "the root shows in {output:?}"
        );
        output
    }

    pub(crate) async fn text(&self, tool: &str, input: Value) -> String {
        self.expect(ToolStatus::Ok, tool, input).await
    }

    pub(crate) async fn failure(&self, tool: &str, input: Value) -> String {
        self.expect(ToolStatus::Failed, tool, input).await
    }

    pub(crate) async fn denial(&self, tool: &str, input: Value) -> String {
        self.expect(ToolStatus::Denied, tool, input).await
    }

    async fn expect(&self, status: ToolStatus, tool: &str, input: Value) -> String {
        let output = self.run(tool, input.clone()).await;
        assert_eq!(output.status, status, "{tool} {input}: {}", output.text);
        output.text
    }

    fn prepare(&self, path: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().expect("a parent")).expect("folders");
        path
    }
}
