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
            let mut folders = vec![top.to_owned()];
            folders.extend([path.parent(), real.parent()].into_iter().flatten().map(Into::into));
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            for command in lines.flat_map(|line| line.split([';', '|', '&'])) {
                folders.extend(entered_by(command, top));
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
    Some(
        String::from_utf8_lossy(&bytes)
            .replace(['"', '\''], "")
            .replace("\\\n", " ")
            .replace('`', " $ "),
    )
}

fn words_of(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split(|it: char| it.is_whitespace() || "()<>=,".contains(it));
    // Brackets round a word are a list's. Alone they are the shell's test.
    words
        .filter(|word| !word.is_empty())
        .map(|word| Some(word.trim_matches(['[', ']'])).filter(|it| !it.is_empty()).unwrap_or(word))
}

fn entered_by(command: &str, top: &Path) -> Option<PathBuf> {
    let folder = words_of(command).skip_while(|word| *word != "cd").nth(1)?;
    Some(top.join(folder)).filter(|folder| folder.is_dir())
}

/// `/usr/bin/python3.12` and `$PYTHON` both count.
fn is_runner(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    let name = name
        .strip_prefix('$')
        .map_or(name.to_owned(), |it| it.trim_matches(['{', '}']).to_lowercase());
    let unversioned = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    RUNNERS.split(' ').any(|runner| runner == unversioned)
}

fn takes_a_value(option: &str) -> bool {
    let is_shell_option =
        option.starts_with('-') && !option.starts_with("--") && option.ends_with('o');
    is_shell_option || ["-W", "-X", "-r", "--require", "--import", "--loader"].contains(&option)
}

/// A file that is only an argument is left out, as a linter's are the ones that the agent is there to change.
fn run_by(command: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
    let (mut found, mut role, mut is_computed, mut last) = (Vec::new(), Role::Command, false, "");
    for word in words_of(command) {
        let is_path = word.contains(['/', '.']) && !word.starts_with('-') && word != ".";
        if is_path || role == Role::Script {
            // A variable or a substitution at the start most likely stands for one of the folders.
            let rest = word.split_once('/').filter(|_| word.starts_with(['$', '/']));
            let below = folders.iter().map(|folder| folder.join(rest.map_or(word, |it| it.1)));
            let is_run = |path: &PathBuf| match path.metadata() {
                Ok(file) if !file.is_file() => false,
                file if role == Role::Script => is_path || file.is_ok(),
                // The agent could make it executable.
                _ if role == Role::Command && word.starts_with("./") => true,
                Ok(file) => word.contains('/') && file.permissions().mode() & 0o111 != 0,
                Err(_) => role == Role::Command && word.contains('/'),
            };
            found.extend(below.chain(word.starts_with('/').then(|| word.into())).filter(is_run));
        }
        is_computed = !is_path && (is_computed || word == "$");
        // Python's `-m` names a module, whose arguments follow.
        let is_option = word.starts_with('-') && !word.starts_with("-m") || word == "run";
        role = match role {
            _ if is_runner(word) || word == "source" => Role::Script,
            _ if word == "." && (role == Role::Command || last == "$") => Role::Script,
            Role::Script if takes_a_value(last) => role,
            _ if is_computed || is_option || KEYWORDS.split(' ').any(|it| it == word) => role,
            _ => Role::Argument,
        };
        last = word;
    }
    found
}

fn settings_for(command: &str, top: &Path) -> Vec<PathBuf> {
    let called = MANAGERS.iter().filter(|(call, _)| command.contains(call));
    let stems = called.flat_map(|(_, stems)| stems.split(' '));
    stems.flat_map(|stem| EXTENSIONS.map(|it| top.join(stem).with_added_extension(it))).collect()
}

#[test]
fn a_script_is_found_however_a_hook_starts_it_and_a_linters_input_is_not() {
    let top = tempfile::tempdir().expect("a folder");
    let (hook, script) = (top.path().join("hook"), top.path().join("tools/check"));
    fs::create_dir(top.path().join("tools"))
        .and(fs::write(&script, "true"))
        .expect("it is writable");
    let is_protected = |line: &str| {
        fs::write(&hook, line).expect("it is writable");
        reached_from(vec![hook.clone()], top.path()).contains(&script)
    };
    for line in [
        "bash -euo pipefail tools/check",
        "python3 -W ignore tools/check",
        "node -r dotenv/config tools/check",
        "if [ -x ./tools/check ]; then ./tools/check; fi",
        "(cd tools && sh check)",
        "out=$(. tools/check)",
        "case x in x) source tools/check;; esac",
        "sh `git rev-parse --show-toplevel`/tools/check",
        "${PYTHON} tools/check",
    ] {
        assert!(is_protected(line), "{line}");
    }
    for line in ["eslint . tools/check", "python -m flake8 tools/check", "sh other.sh tools/check"]
    {
        assert!(!is_protected(line), "{line}");
    }
}
