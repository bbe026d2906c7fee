//! Variables whose values Bash runs, so that setting one is running a command.

use super::{options::listed, word::Word};

/// Prompts, start-up files, tables of commands, and numbers that are assigned as arithmetic.
const EXECUTED: &str = "BASH_ALIASES BASH_CMDS BASH_ENV ENV HISTCMD MAILPATH OPTIND PROMPT_COMMAND \
    PS0 PS1 PS2 PS4 RANDOM SRANDOM";

/// Why a line that sets one is not understood.
pub(super) const SETS_EXECUTED: &str = "it may set a variable that the shell runs";

/// Whether `NAME` or `NAME=value` names such a variable.
pub(super) fn is_executed(text: &str) -> bool {
    let name = text.split(['=', '+', '[']).next().unwrap_or_default();
    listed(EXECUTED, name) || name.starts_with("BASH_FUNC_")
}

/// Whether a word that names a variable to set may name such a one.
pub(super) fn may_be_executed(word: &Word) -> bool {
    let computed = word.unknown_from.is_some_and(|at| !word.text[..at].contains('='));
    // In `-vNAME` the name follows the option's letter.
    let attached =
        word.text.starts_with('-') && EXECUTED.split_whitespace().any(|n| word.text.ends_with(n));
    computed || attached || is_executed(&word.text)
}

/// Whether a builtin may set such a variable through its arguments.
pub(super) fn sets_executed(program: &str, arguments: &[Word]) -> bool {
    match (program, arguments) {
        ("declare" | "local" | "typeset", _) => {
            // With `-n`, setting one name sets another.
            let refers = |word: &Word| word.text.starts_with('-') && word.text.contains('n');
            arguments.iter().any(|word| refers(word) || may_be_executed(word))
        }
        ("export" | "read" | "readonly", _) => arguments.iter().any(may_be_executed),
        ("printf", [option, name, ..]) if option.text == "-v" => may_be_executed(name),
        ("printf", [option, ..]) => option.text.starts_with("-v") && may_be_executed(option),
        _ => false,
    }
}
