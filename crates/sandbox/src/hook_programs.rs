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

/// These run the next file on their line, whatever its mode.
const RUNNERS: &str =
    ". source sh bash dash zsh python node tsx deno bun ruby perl php pwsh --config";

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
    let (mut found, mut follows_runner) = (Vec::new(), false);
    for word in command.split(|it: char| it.is_whitespace() || "()[]<>=,`".contains(it)) {
        let name = word.rsplit('/').next().unwrap_or(word);
        let unversioned = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let is_runner = RUNNERS.split(' ').any(|runner| runner == word || runner == unversioned);
        if word.contains(['/', '.']) && !word.starts_with('-') && word != "." {
            // A variable or a substitution at the start most likely stands for one of the folders.
            let rest = word.split_once('/').filter(|_| word.starts_with(['$', '/']));
            let below = folders.iter().map(|folder| folder.join(rest.map_or(word, |it| it.1)));
            let is_run = |path: &PathBuf| match path.metadata() {
                Ok(file) if !file.is_file() => false,
                Ok(file) => {
                    follows_runner || word.contains('/') && file.permissions().mode() & 0o111 != 0
                }
                Err(_) => follows_runner || word.starts_with("./"),
            };
            found.extend(below.chain(word.starts_with('/').then(|| word.into())).filter(is_run));
            follows_runner = false;
        }
        // Python's `-m` names a module, whose arguments follow.
        follows_runner = is_runner || follows_runner && !word.starts_with("-m");
    }
    found
}

fn settings_for(command: &str, top: &Path) -> Vec<PathBuf> {
    let called = MANAGERS.iter().filter(|(call, _)| command.contains(call));
    let stems = called.flat_map(|(_, stems)| stems.split(' '));
    stems.flat_map(|stem| EXTENSIONS.map(|it| top.join(stem).with_added_extension(it))).collect()
}
