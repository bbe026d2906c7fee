//! The programs that only read, and the options with which they do no more than that.
//!
//! An option is left off the lists if it writes, runs a program, follows links or names another file to read.

use super::{
    options::{Options, listed},
    script::Command,
    word::Word,
};

/// What a read-only command looks at.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) paths: Vec<Word>,
    /// Whether it shows the contents of files below those paths.
    pub(super) deep: bool,
    /// Whether it obeys the configuration of the repository that it runs in.
    pub(super) git: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Operands {
    Text,
    Files,
    /// Files, or the current folder if there are none.
    Places,
    /// A pattern, then files.
    Search,
}

const fn options(switches: &'static str, valued: &'static str) -> Options {
    Options { switches, valued }
}

const HEAD: Options = options("-0 -q -v", "-c -n --bytes --lines");
const TEST: Options = options("-d -e -f -L -n -r -s -w -x -z", "");
const GREP: Options = options(
    "-0 -a -b -c -E -F -G -H -h -I -i -L -l -n -o -P -q -r -s -v -w -x -Z --color --count --extended-regexp \
     --files-with-matches --fixed-strings --ignore-case --invert-match --line-number --only-matching --quiet \
     --recursive --word-regexp",
    "-A -B -C -e -m --exclude --exclude-dir --include --max-count --regexp",
);
const RIPGREP: Options = options(
    "-c -F -H -I -i -l -N -n -o -P -q -S -s -U -v -w -x --count --files --files-with-matches --fixed-strings \
     --hidden --ignore-case --json --line-number --multiline --no-heading --no-ignore --smart-case",
    "-A -B -C -e -g -m -T -t --color --context --glob --max-count --max-depth --regexp --type",
);

const READERS: &[(&str, Options, Operands)] = &[
    ("[", TEST, Operands::Files),
    ("basename", options("", ""), Operands::Text),
    ("cat", options("-A -b -E -e -n -s -T -t -v", ""), Operands::Files),
    ("cmp", options("-l -s", ""), Operands::Files),
    ("cut", options("-s --complement", "-b -c -d -f"), Operands::Files),
    ("dirname", options("", ""), Operands::Text),
    ("du", options("-a -c -h -k -m -s", "-d --max-depth"), Operands::Places),
    ("false", options("", ""), Operands::Text),
    ("grep", GREP, Operands::Search),
    ("head", HEAD, Operands::Files),
    (
        "ls",
        options("-1 -A -a -d -F -h -i -l -n -p -R -r -S -s -t --all --color", ""),
        Operands::Places,
    ),
    ("nl", options("", "-b -w"), Operands::Files),
    ("pwd", options("-L -P", ""), Operands::Text),
    ("rg", RIPGREP, Operands::Search),
    ("sleep", options("", ""), Operands::Text),
    ("sort", options("-b -f -g -h -n -r -s -u -V", "-k -t"), Operands::Files),
    ("stat", options("", "-c --format"), Operands::Files),
    ("tail", HEAD, Operands::Files),
    ("test", TEST, Operands::Files),
    ("tr", options("-c -d -s", ""), Operands::Text),
    ("true", options("", ""), Operands::Text),
    ("uname", options("-a -m -r -s", ""), Operands::Text),
    ("uniq", options("-c -d -i -u", ""), Operands::Files),
    ("wc", options("-c -L -l -m -w", ""), Operands::Files),
    ("which", options("-a", ""), Operands::Text),
    ("whoami", options("", ""), Operands::Text),
];

/// The readers that show nothing of what a file holds.
const MEASURERS: &str = "[ du ls stat test wc";

/// Programs that read whole folders.
const ARCHIVERS: &str = "7z diff rsync scp tar zip";

const FIND_SWITCHES: &str = "! ( ) -a -and -empty -not -o -or -print -print0 -prune -quit";
const FIND_VALUED: &str =
    "-iname -ipath -maxdepth -mindepth -mmin -mtime -name -path -regex -size -type";

/// The options of `git log`, `show` and `diff`.
const GIT_HISTORY: Options = options(
    "-0 -b -M -p -s -w --abbrev-commit --all --author --cached --check --color --date --decorate --diff-filter \
     --exit-code --first-parent --follow --format --graph --grep --max-count --merges --name-only --name-status \
     --no-color --no-ext-diff --no-merges --no-patch --numstat --oneline --patch --pretty --quiet --reverse \
     --shortstat --since --staged --stat --unified --until",
    "-n -U",
);

/// What the command reads, if it does nothing else.
pub(super) fn reading(command: &Command) -> Option<Reading> {
    let (name, arguments) = command.plain()?;
    if name == "echo" {
        return arguments.iter().all(|word| !word.globs && !word.private).then(Reading::default);
    }
    if !arguments.iter().all(Word::is_literal) {
        return None;
    }
    match name {
        "find" => find(arguments),
        "git" => git(arguments),
        "sed" => sed(arguments),
        _ => listed_reader(name, arguments),
    }
}

/// The files whose contents a reader or an archiver may show or copy, whatever its options.
pub(super) fn shown_files(command: &Command) -> Option<Reading> {
    let (program, arguments) = (command.program(), command.words.get(1..)?);
    if listed(ARCHIVERS, &program) {
        let paths = options("", "-C").all(arguments).operands.into_iter().cloned().collect();
        return Some(Reading { paths, deep: true, git: false });
    }
    let (_, options, operands) = READERS.iter().find(|reader| reader.0 == program)?;
    if *operands == Operands::Text || listed(MEASURERS, &program) {
        return Some(Reading::default());
    }
    let mut reading = operands_of(&program, *options, *operands, arguments);
    reading.paths.extend(arguments.iter().filter(|word| word.splits).cloned());
    Some(reading)
}

/// Whether the operands of this program are files, whatever they look like.
pub(super) fn takes_files(program: &str) -> bool {
    READERS.iter().any(|(name, _, operands)| *name == program && *operands != Operands::Text)
}

fn listed_reader(name: &str, arguments: &[Word]) -> Option<Reading> {
    let (_, options, operands) = READERS.iter().find(|reader| reader.0 == name)?;
    let found = options.all(arguments);
    // The second operand of uniq is its output.
    if found.unknown || (name == "uniq" && found.operands.len() > 1) {
        return None;
    }
    Some(operands_of(name, *options, *operands, arguments))
}

fn operands_of(name: &str, options: Options, operands: Operands, arguments: &[Word]) -> Reading {
    let found = options.all(arguments);
    let deep =
        name == "rg" || (name == "grep" && found.has("-R -r --dereference-recursive --recursive"));
    let skipped = match operands {
        Operands::Text => found.operands.len(),
        Operands::Search => usize::from(!found.has("-e --regexp --files")),
        Operands::Files | Operands::Places => 0,
    };
    let mut paths: Vec<_> = found.operands.into_iter().skip(skipped).cloned().collect();
    // An option's value may be among the operands, and must not pass for the only path.
    let named =
        options.leading(arguments).1.iter().skip(skipped).take(1).any(|w| !w.text.starts_with('-'));
    if !named && (deep || operands == Operands::Places) {
        paths.push(Word::literal("."));
    }
    Reading { paths, deep, git: false }
}

fn find(arguments: &[Word]) -> Option<Reading> {
    let is_path = |word: &&Word| !word.text.starts_with('-') && !listed("! (", &word.text);
    let (paths, tests) = arguments.split_at(arguments.iter().take_while(is_path).count());
    let mut tests = tests.iter();
    while let Some(test) = tests.next() {
        if listed(FIND_VALUED, &test.text) {
            tests.next()?;
        } else if !listed(FIND_SWITCHES, &test.text) {
            return None;
        }
    }
    let paths = if paths.is_empty() { vec![Word::literal(".")] } else { paths.to_vec() };
    Some(Reading { paths, ..Reading::default() })
}

/// Only `sed -n 10,20p FILE`, as sed's language can write and run.
fn sed(arguments: &[Word]) -> Option<Reading> {
    let [quiet, program, files @ ..] = arguments else { return None };
    let lines = program.text.strip_suffix('p')?;
    let prints =
        quiet.text == "-n" && lines.chars().all(|c| c.is_ascii_digit() || ",$".contains(c));
    (prints && files.iter().all(|file| !file.text.starts_with('-')))
        .then(|| Reading { paths: files.to_vec(), ..Reading::default() })
}

fn git(arguments: &[Word]) -> Option<Reading> {
    let global = arguments.iter().take_while(|word| word.text == "--no-pager").count();
    let (subcommand, arguments) = arguments[global..].split_first()?;
    let known = match subcommand.text.as_str() {
        "log" | "show" | "diff" => GIT_HISTORY,
        "status" => options("-b -s --branch --ignored --porcelain --short --untracked-files", "-u"),
        "blame" => options("-e -s -w", "-L"),
        "branch" => options("-a -r -v --all --list --remotes --show-current", ""),
        "ls-files" => options("-c -d -m -o --cached --exclude-standard --modified --others", ""),
        "rev-parse" => options("--abbrev-ref --short --show-toplevel --verify", ""),
        _ => return None,
    };
    // Git's rules for values and for `--` vary, so each word is judged alone: a known option or else a path.
    let (flags, paths): (Vec<_>, Vec<_>) =
        arguments.iter().cloned().partition(|word| word.text.starts_with('-'));
    let flags: Vec<_> = flags.iter().map(|flag| known.all(std::slice::from_ref(flag))).collect();
    if flags.iter().any(|flag| flag.unknown) || (subcommand.text == "branch" && !paths.is_empty()) {
        return None;
    }
    let patches = flags.iter().any(|flag| flag.has("-p -U --check --patch --unified"));
    Some(Reading { paths, deep: patches || listed("show diff", &subcommand.text), git: true })
}
