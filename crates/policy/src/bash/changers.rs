//! The programs whose operands are files that they change.

use super::{options::Options, script::Command, word::Word};

/// What a command does to files.
pub(super) struct Change {
    pub(super) reads: Vec<Word>,
    pub(super) writes: Vec<Word>,
    /// The written paths that it may change or take away with everything below them.
    pub(super) trees: Vec<Word>,
    /// Whether it puts something, perhaps a symlink, where there was nothing.
    pub(super) moves: bool,
    /// Whether the paths above are all that it touches, so that `acceptEdits` may run it.
    pub(super) routine: bool,
}

pub(super) fn change(command: &Command) -> Option<Change> {
    let program = command.program();
    let switches = match program.as_str() {
        "mkdir" | "rmdir" => Some("-p -v --parents"),
        "touch" => Some("-a -c -m"),
        "rm" => Some("-d -f -R -r -v --force --recursive"),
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
    let mut change = Change { reads: vec![], writes: vec![], trees: vec![], moves: false, routine };
    match (program.as_str(), operands.split_last()) {
        ("cp" | "ln" | "mv", Some((destination, sources)))
            if !found.has("-t --target-directory") =>
        {
            change.writes.push(destination.clone());
            change.writes.extend(sources.iter().map(|source| inside(destination, source)));
            change.moves = program != "cp";
            if program == "mv" {
                change.writes.extend_from_slice(sources);
                change.trees = sources.to_vec();
            } else {
                change.reads = sources.to_vec();
            }
        }
        _ => {
            if program == "rm" && found.has("-R -r --recursive") {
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
    Word { raw: extend(&destination.raw), text: extend(&destination.text), ..destination.clone() }
}
