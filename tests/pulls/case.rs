//! A pull request, and a model that reports each added line that says `BUG`.

use std::{fs, path::Path, process::Command};

use fleet_testkit::{
    Gate, Request, ScriptedModel,
    forge::{Call, Fault, Service, Shown, TestForge},
};
use serde_json::Value;

use crate::support::{
    Machine, Ran,
    reviewers::{ONLY_CORRECTNESS, claim, report, reviewing},
    run,
};

pub(crate) type Open<'a> = &'a dyn Fn(&Path) -> TestForge;

pub(super) const IMITATIONS: [Open; 2] = [&TestForge::github, &TestForge::gitlab];

pub(crate) const BOTH: [&str; 2] = ["a.py:10", "b.py:20"];

pub(crate) struct Case {
    pub(super) machine: Machine,
    pub(crate) forge: TestForge,
}

/// Breaks the request of this kind that has this number, from 1.
pub(super) fn break_one(
    case: &Case,
    kind: fn(&Call) -> bool,
    number: usize,
    fault: impl Fn() -> Fault + Send + 'static,
) {
    let mut seen = 0;
    case.forge.break_with(move |call| {
        seen += usize::from(kind(call));
        (kind(call) && seen == number).then(&fault)
    });
}

/// The bytes of every file under a folder.
pub(super) fn all_under(folder: &Path) -> String {
    let content = |entry: fs::DirEntry| match entry.path().is_dir() {
        true => all_under(&entry.path()),
        false => String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default()).into_owned(),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(content).collect()
}

/// Thirty lines, with these in place of some.
pub(super) fn code(changes: &[(u32, &str)]) -> String {
    let line = |number| match changes.iter().find(|(at, _)| *at == number) {
        Some((_, text)) => format!("{text}\n"),
        None => format!("step({number})\n"),
    };
    (1..=30).map(line).collect()
}

/// The claims about a request's diff.
pub(crate) fn bugs_in(request: &Request, title: &str) -> Vec<Value> {
    let (prompt, mut path, mut claims) = (request.prompt(), "", Vec::new());
    for row in prompt.lines() {
        if let Some(heading) = row.strip_prefix("=== ") {
            path = heading.split(' ').next().unwrap();
        } else if let Some((line, text)) = row.strip_prefix('+').and_then(|it| it.split_once('|'))
            && text.contains("BUG")
        {
            claims.push(claim(path, line.trim().parse().unwrap(), text, title));
        }
    }
    claims
}

pub(super) fn bug_finder(title: &'static str) -> ScriptedModel {
    reviewing(move |role, turn, request| {
        (role != "verifier" && turn == 0).then(|| report(bugs_in(request, title)))
    })
}

/// The same, but reviewers' replies wait at the gate.
pub(super) fn slow_bug_finder(gate: &Gate) -> ScriptedModel {
    let gate = gate.clone();
    reviewing(move |role, turn, request| {
        (role != "verifier" && turn == 0).then(|| report(bugs_in(request, "Late")).held_by(&gate))
    })
}

impl Case {
    /// `a.py` and `b.py` each get a bug, on lines 10 and 20. The base has `files` too.
    pub(crate) fn with_two_bugs(open: Open, files: &[(&str, &str)]) -> Self {
        let sound = code(&[]);
        let machine =
            Machine::with_repository(&[&[("a.py", &*sound), ("b.py", &sound)], files].concat());
        machine.commit(&[("a.py", &code(&[(10, "BUG(a)")])), ("b.py", &code(&[(20, "BUG(b)")]))]);
        Self { forge: open(&machine.path("work")), machine }
    }

    pub(super) fn push(&self, files: &[(&str, &str)]) {
        self.machine.commit(files);
        self.forge.push();
    }

    /// `fleet review URL`, printing JSON, from a folder that is no repository.
    pub(super) fn command(&self, model: &ScriptedModel, arguments: &[&str]) -> Command {
        let mut command = self.machine.fleet(model);
        command.current_dir(self.machine.path("tmp")).envs(self.forge.variables.clone());
        command.args(["review", &self.forge.url, "--format=json"]).args(arguments);
        command
    }

    /// The same with `--post`, and with no state left from before, as in a CI job.
    pub(super) fn posting(&self, model: &ScriptedModel, arguments: &[&str]) -> Command {
        let _ = fs::remove_dir_all(self.machine.state_dir());
        self.command(model, &[&["--post", ONLY_CORRECTNESS], arguments].concat())
    }

    pub(super) fn post(&self, model: &ScriptedModel, arguments: &[&str]) -> Ran {
        run(&mut self.posting(model, arguments))
    }

    /// A fleet that reviews this pull request with one reviewer and no polling. With no `workers` it has no NATS.
    pub(super) fn serve(&self, model: &ScriptedModel, workers: usize, rules: &str) -> Service {
        let entry = format!("match = '*'\nreviewers = 'correctness'\n{rules}");
        self.serve_with(model, workers, &format!("poll_secs = 0\n[[repositories]]\n{entry}"))
    }

    pub(super) fn serve_with(&self, model: &ScriptedModel, workers: usize, file: &str) -> Service {
        Service::start(env!("CARGO_BIN_EXE_fleet").as_ref(), model, &self.forge, workers, file)
    }

    /// Asserts that there is one summary and just these inline comments, and gives the page.
    #[track_caller]
    pub(crate) fn assert_shows(&self, places: &[&str]) -> Shown {
        let shown = self.forge.shown();
        let mut found: Vec<_> = shown.inline.iter().map(|comment| comment.place.as_str()).collect();
        found.sort();
        assert_eq!((shown.notes.len(), found.as_slice()), (1, places), "{shown:#?}");
        shown
    }
}

/// The places of the comments that say that they are fixed.
pub(super) fn fixed(shown: &Shown) -> Vec<&str> {
    let fixed = shown.inline.iter().filter(|comment| comment.body.contains("**Fixed**"));
    fixed.map(|comment| comment.place.as_str()).collect()
}

#[track_caller]
pub(super) fn assert_red(shown: &Shown, words: &str) {
    assert!(["error", "failed"].contains(&shown.status.as_str()), "{shown:#?}");
    assert!(shown.notes[0].contains(words), "{words:?} is not in {}", shown.notes[0]);
}
