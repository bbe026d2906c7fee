//! Agents in containers on the real Docker engine. The sandbox crate's own tests look at the container more closely.

mod agents;
mod doctor;
mod endings;
mod guards;
mod reviews;
mod workers;

use std::process::Command;

use crate::support::{Machine, run, wait_until};

const IMAGE: &str = "--sandbox-image=fleet-test:tools";
const BYPASS: [&str; 2] = ["--permission-mode=bypassPermissions", IMAGE];
/// A command that says where it runs.
const WHERE: &str = "if [ -d /.fleet ]; then echo inside; else echo outside; fi";

impl Machine {
    fn docker(&self, arguments: &[&str]) -> Vec<String> {
        let mut command = self.command("docker");
        let ran = run(command.arg("--host=unix:///var/run/docker.sock").args(arguments));
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        ran.stdout.lines().map(str::to_owned).collect()
    }

    /// What this machine's fleet has on the engine, of the kind that `command` lists.
    fn on_engine(&self, command: &[&str]) -> Vec<String> {
        let filter = format!("--filter=label=fleet.sandbox.fleet={}", self.state_dir().display());
        self.docker(&[command, &["--quiet", &filter]].concat())
    }

    fn leftovers(&self) -> Vec<String> {
        [["ps", "--all"], ["volume", "ls"], ["network", "ls"]]
            .map(|it| self.on_engine(&it))
            .concat()
    }

    fn wait_for_file(&self, name: &str) {
        wait_until(name, || self.path("work").join(name).exists());
    }

    fn without_engine<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("DOCKER_HOST", format!("unix://{}", self.path("no.sock").display()))
    }
}

#[track_caller]
fn assert_says(text: &str, piece: &str) {
    assert!(text.contains(piece), "{piece:?} is not in {text:?}");
}
