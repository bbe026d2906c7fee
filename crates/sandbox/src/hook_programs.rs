//! The files that a repository's hooks run, as far as their text tells. Everything here blocks.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// The most files that are read for one repository.
const MAX_SCRIPTS: usize = 1_000;

/// These run the file that they are given, whatever its mode. The last is how pre-commit's hook names its settings.
const RUNNERS: &str = "sh bash dash zsh python node tsx deno bun ruby perl php pwsh hook-impl";
/// A command follows these.
const KEYWORDS: &str = "if then elif else do while ! { exec command entry: run:";

/// What a word is to the command that it is in.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Command,
    /// What a runner is given.
    Script,
    Argument,
}

/// What a hook says to call a manager, and the stems of the files that tell the manager what to run.
const MANAGERS: [(&str, &str); 7] = [
    ("pre-commit run", ".pre-commit-config"),
    ("pre_commit", ".pre-commit-config"),
    ("prek", ".pre-commit-config prek"),
    (
        "lefthook",
        "lefthook .lefthook .config/lefthook lefthook-local .lefthook-local .config/lefthook-local",
    ),
    ("lint-staged", ".lintstagedrc lint-staged.config"),
    ("commitlint", ".commitlintrc commitlint.config"),
    ("overcommit", ".overcommit .local-overcommit .git-hooks"),
];
const EXTENSIONS: [&str; 12] =
    ["", "yml", "yaml", "toml", "json", "jsonc", "js", "cjs", "mjs", "ts", "cts", "mts"];

/// These programs, which git starts in `top`, and all that they run in turn. Some may not exist yet.
pub(crate) fn reached_from(programs: Vec<PathBuf>, top: &Path) -> BTreeSet<PathBuf> {
    let (mut waiting, mut found, mut read) = (programs, BTreeSet::new(), BTreeSet::new());
    while let Some(path) = waiting.pop() {
        if let Ok(real) = path.canonicalize()
            && read.len() < MAX_SCRIPTS
            && read.insert(real.clone())
            && let Some(text) = script_at(&real)
        {
            // A script may find its neighbours from its link, or from where that leads.
            let folders =
                Vec::from_iter([Some(top), path.parent(), real.parent()].into_iter().flatten());
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            for command in lines.flat_map(|line| line.split([';', '|', '&'])) {
                waiting.extend(
                    run_by(command, &folders).into_iter().chain(settings_for(command, top)),
                );
            }
        }
        found.insert(path);
    }
    found
}

fn script_at(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_SCRIPT_BYTES)?;
    let bytes = fs::read(path).ok().filter(|bytes| !bytes.contains(&0))?;
    Some(String::from_utf8_lossy(&bytes).replace(['"', '\''], "").replace("\\\n", " "))
}

/// A file that is only an argument is left out, as a linter's are the ones that the agent is there to change.
fn run_by(command: &str, folders: &[&Path]) -> Vec<PathBuf> {
    let (mut found, mut role, mut is_computed) = (Vec::new(), Role::Command, false);
    let words = command.split(|it: char| it.is_whitespace() || "()<>=,`".contains(it));
    for word in words.filter(|word| !word.is_empty()) {
        let is_path = word.contains(['/', '.']) && !word.starts_with('-') && word != ".";
        if is_path {
            // A variable or a substitution at the start most likely stands for one of the folders.
            let rest = word.split_once('/').filter(|_| word.starts_with(['$', '/']));
            let below = folders.iter().map(|folder| folder.join(rest.map_or(word, |it| it.1)));
            let is_run = |path: &PathBuf| match path.metadata() {
                Ok(file) if !file.is_file() => false,
                _ if role == Role::Script => true,
                Ok(file) => word.contains('/') && file.permissions().mode() & 0o111 != 0,
                Err(_) => role == Role::Command && word.contains('/'),
            };
            found.extend(below.chain(word.starts_with('/').then(|| word.into())).filter(is_run));
        }
        let name = word.rsplit('/').next().unwrap_or(word);
        let unversioned = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        is_computed = !is_path && (is_computed || word == "$");
        // Python's `-m` names a module, whose arguments follow.
        let is_option = word.starts_with('-') && !word.starts_with("-m") || word == "run";
        role = match role {
            _ if RUNNERS.split(' ').any(|runner| runner == unversioned) => Role::Script,
            Role::Command if [".", "source"].contains(&word) => Role::Script,
            _ if is_computed || is_option || KEYWORDS.split(' ').any(|it| it == word) => role,
            _ => Role::Argument,
        };
    }
    found
}

fn settings_for(command: &str, top: &Path) -> Vec<PathBuf> {
    let called = MANAGERS.iter().filter(|(call, _)| command.contains(call));
    let stems = called.flat_map(|(_, stems)| stems.split(' '));
    stems.flat_map(|stem| EXTENSIONS.map(|it| top.join(stem).with_added_extension(it))).collect()
}
