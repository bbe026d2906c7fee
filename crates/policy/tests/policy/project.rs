//! A small project on disk, and short ways to judge calls in it.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Component, Path, PathBuf},
};

use fleet_policy::{Call, Decision, Places, Policy, parse_rules};
use fleet_protocol::{Behavior, PermissionMode, Permissions, ToolSpec};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A decision without its reason, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Run,
    Ask,
    Deny,
}

pub(crate) struct Project {
    _folder: TempDir,
    pub(crate) top: PathBuf,
    pub(crate) root: PathBuf,
    pub(crate) shell_cwd: PathBuf,
    pub(crate) permissions: Permissions,
    pub(crate) hook_says: Option<Behavior>,
}

impl Project {
    /// `top` holds `project`, `home` and `other`.
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let top = folder.path().canonicalize().expect("it exists");
        let root = top.join("project");
        for name in ["project/src/deep", "project/secrets", "project/.git", "home", "other/inner"] {
            fs::create_dir_all(top.join(name)).expect("a new folder");
        }
        fs::write(root.join(".env"), "").expect("a new file");
        for (link, target) in [
            ("project/env-link", ".env"),
            ("project/out", "../other/inner"),
            ("project/src/out", "../../other"),
            ("project/git-link", ".git"),
            ("project/vault", "secrets"),
            ("other/in", "../project/src"),
        ] {
            symlink(target, top.join(link)).expect("a new link");
        }
        let (shell_cwd, permissions) = (root.clone(), Permissions::default());
        Self { _folder: folder, top, root, shell_cwd, permissions, hook_says: None }
    }

    pub(crate) fn mode(mut self, mode: PermissionMode) -> Self {
        self.permissions.mode = mode;
        self
    }

    pub(crate) fn hook(self, says: Behavior) -> Self {
        Self { hook_says: Some(says), ..self }
    }

    pub(crate) fn allow(mut self, rules: &str) -> Self {
        self.permissions.allow.extend(self.rules(rules));
        self
    }

    pub(crate) fn ask(mut self, rules: &str) -> Self {
        self.permissions.ask.extend(self.rules(rules));
        self
    }

    pub(crate) fn deny(mut self, rules: &str) -> Self {
        self.permissions.deny.extend(self.rules(rules));
        self
    }

    fn rules(&self, list: &str) -> Vec<String> {
        parse_rules(&list.replace("/TOP", &self.top.to_string_lossy())).expect("valid rules")
    }

    pub(crate) fn policy(&self) -> Policy {
        let places = Places { root: self.root.clone(), home: Some(self.top.join("home")) };
        Policy::compile(&self.permissions, places).expect("valid rules")
    }

    pub(crate) fn with_call<T>(&self, tool: &str, input: &Value, f: impl Fn(&Call<'_>) -> T) -> T {
        let read_only =
            ["Read", "Glob", "Grep", "WebFetch", "WebSearch", "mcp__db__query"].contains(&tool);
        let tool = ToolSpec {
            name: tool.into(),
            description: String::new(),
            input_schema: Value::Null,
            read_only,
        };
        f(&Call {
            tool: &tool,
            input,
            shell_cwd: &self.shell_cwd,
            resolve: &resolve,
            hook_says: self.hook_says,
        })
    }

    /// Judges a call whose main argument is `argument`.
    pub(crate) fn decide(&self, tool: &str, argument: &str) -> Decision {
        let key = match tool {
            "Bash" => "command",
            "Glob" => "pattern",
            "Grep" => "path",
            "NotebookEdit" => "notebook_path",
            "WebFetch" => "url",
            "Agent" => "subagent_type",
            "Skill" => "skill",
            _ => "file_path",
        };
        let input = json!({key: argument.replace("/TOP", &self.top.to_string_lossy())});
        self.with_call(tool, &input, |call| self.policy().judge(call))
    }

    pub(crate) fn outcome(&self, tool: &str, argument: &str) -> Outcome {
        match self.decide(tool, argument) {
            Decision::Allow { .. } => Outcome::Run,
            Decision::Ask { .. } => Outcome::Ask,
            Decision::Deny { .. } => Outcome::Deny,
        }
    }

    #[track_caller]
    pub(crate) fn expect(&self, outcome: Outcome, tool: &str, arguments: &[&str]) -> &Self {
        let wrong = arguments.iter().filter(|argument| self.outcome(tool, argument) != outcome);
        let wrong: Vec<_> =
            wrong.map(|text| format!("{text:?}: {:?}", self.decide(tool, text))).collect();
        assert!(
            wrong.is_empty(),
            "{tool} should be {outcome:?} with {:?}:\n{}",
            self.permissions,
            wrong.join("\n")
        );
        self
    }
}

fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}
