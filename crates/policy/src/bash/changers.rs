//! The programs whose operands are files that they change.

use super::{
    folders::Folders,
    options::{Options, listed},
    script::Command,
    word::Word,
};

/// What a command does to files.
pub(super) struct Change {
    pub(super) reads: Vec<Word>,
    pub(super) writes: Vec<Word>,
    /// The written paths that it may change or take away with everything below them.
    pub(super) trees: Vec<Word>,
    /// Whether it takes in what is below its operands.
    pub(super) recursive: bool,
    /// Whether it deletes its trees.
    pub(super) removes: bool,
    /// Whether it puts something, perhaps a symlink, where there was nothing.
    pub(super) moves: bool,
    /// Whether the paths above are all that it touches, so that `acceptEdits` may run it.
    pub(super) routine: bool,
}

pub(super) fn change(command: &Command, folders: &Folders) -> Option<Change> {
    let program = command.program();
    let switches = match program.as_str() {
        "mkdir" | "rmdir" => Some("-p -v --parents"),
        "touch" => Some("-a -c -m"),
        // Not `-r`: the tree may hold a protected path, such as a nested `.git`.
        "rm" => Some("-d -f -v --force"),
        "mv" => Some("-f -n -v --force"),
        // Not `-r`: it writes through any symlink in the tree that it copies onto.
        "cp" => Some("-f -n -p -v --force"),
        "ln" | "tee" | "truncate" | "unlink" => None,
        _ => return None,
    };
    let found =
        Options { switches: switches.unwrap_or_default(), valued: "" }.all(&command.words[1..]);
    let routine = switches.is_some()
        && !found.unknown
        && command.plain().is_some_and(|(name, _)| name == program)
        && command.words.iter().all(Word::is_literal);
    let operands: Vec<_> = found.operands.iter().copied().cloned().collect();
    // Long options may be abbreviated.
    let has_long = |start| command.words.iter().any(|word| word.text.starts_with(start));
    let recursive = program == "mv"
        || (listed("cp rm", &program)
            && (found.has("-a -R -r") || has_long("--r") || has_long("--ar")));
    let removes = program == "rm";
    let mut change = Change {
        reads: vec![],
        writes: vec![],
        trees: vec![],
        recursive,
        removes,
        moves: false,
        routine,
    };
    match (program.as_str(), operands.split_last()) {
        ("cp" | "ln" | "mv", Some((destination, sources)))
            if !found.has("-t") && !has_long("--t") =>
        {
            let admitted = sources.iter().take_while(|_| folders.admits(destination.raw.len()));
            change.writes.extend(admitted.map(|source| inside(destination, source)));
            if recursive {
                change.trees.clone_from(&change.writes);
                if found.has("-T") || has_long("--no-t") {
                    change.trees.push(destination.clone());
                }
            }
            change.writes.insert(0, destination.clone());
            change.moves = program != "cp";
            if program == "mv" {
                change.writes.extend_from_slice(sources);
                change.trees.extend_from_slice(sources);
            } else {
                change.reads = sources.to_vec();
            }
        }
        _ => {
            if recursive {
                change.trees.clone_from(&operands);
            }
            change.writes = operands;
        }
    }
    Some(change)
}

/// Where `source` lands if `destination` is a folder, which cannot be known here.
fn inside(destination: &Word, source: &Word) -> Word {
    let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let extend = |start: &str| format!("{start}/{name}");
    let mut landing = Word {
        raw: extend(&destination.raw),
        text: extend(&destination.text),
        ..destination.clone()
    };
    if let Some(at) = name.find(['*', '?', '[', '{']).filter(|_| source.globs) {
        landing.globs = true;
        landing.blur(destination.text.len() + 1 + at);
    }
    landing
}
