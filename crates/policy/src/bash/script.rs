//! Everything that a command line does, as a flat list.

use super::{grammar, syntax::Walker, word::Word};

/// The longest command line that is parsed.
const MAX_COMMAND_BYTES: usize = 256 * 1024;

/// How deep statements, substitutions and wrappers may nest. Each `&&` of a chain is one level.
const MAX_DEPTH: u32 = 128;

/// The most words in a command line. Those behind a wrapper count again.
const MAX_WORDS: usize = 20_000;

/// The most text that is copied or parsed again while a command line is taken apart.
const MAX_WORK_BYTES: usize = 16 * MAX_COMMAND_BYTES;

/// What a command line does.
#[derive(Debug, Default)]
pub(super) struct Script {
    pub(super) steps: Vec<Step>,
    /// The text of each chain, pipeline and redirected command, for rules that hold an operator.
    pub(super) statements: Vec<String>,
    /// What could not be understood. The steps may then be incomplete.
    pub(super) unclear: Option<&'static str>,
    /// What is understood, but is more than a rule with a wildcard approves.
    pub(super) irregular: Option<&'static str>,
    words: usize,
    work: usize,
}

#[derive(Debug)]
pub(super) enum Step {
    Run(Command),
    /// A redirection from a file.
    Read(Word),
    /// A redirection to a file.
    Write(Word),
    /// What follows runs whether or not the commands before it succeeded.
    Rejoin,
}

/// One program with its arguments, or only assignments.
#[derive(Debug)]
pub(super) struct Command {
    pub(super) assignments: Vec<Word>,
    pub(super) words: Vec<Word>,
    pub(super) context: Context,
    /// Whether it only passes control to the next step, as `timeout` does.
    pub(super) passes_on: bool,
}

/// Where in the line something stands.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Context {
    depth: u32,
    /// It runs in the shell itself, and the steps up to the next `Rejoin` run only if it succeeds.
    pub(super) decisive: bool,
    /// It is in a loop or a pipeline, so earlier steps may run after it.
    pub(super) unordered: bool,
    /// Another command runs it.
    pub(super) wrapped: bool,
}

impl Context {
    /// The context of a part.
    pub(super) fn inner(self) -> Self {
        Self { depth: self.depth + 1, decisive: false, ..self }
    }
}

impl Command {
    /// The program's name without its folder, in lower case as some disks would find it.
    pub(super) fn program(&self) -> String {
        self.words.first().map(Word::program).unwrap_or_default()
    }

    /// The name and arguments, if the name is looked up in an unchanged `PATH` and nothing is assigned.
    pub(super) fn plain(&self) -> Option<(&str, &[Word])> {
        let (name, arguments) = self.words.split_first()?;
        (self.assignments.is_empty() && name.is_literal()).then_some((&name.text, arguments))
    }

    pub(super) fn is_transparent(&self) -> bool {
        self.passes_on && self.assignments.is_empty()
    }

    /// The command as it was written, with one space between words.
    pub(super) fn written(&self) -> String {
        let words = self.assignments.iter().chain(&self.words);
        words.map(|word| word.raw.as_str()).collect::<Vec<_>>().join(" ")
    }
}

impl Script {
    pub(super) fn parse(line: &str) -> Self {
        let mut script = Self::default();
        script.add(line, Context { decisive: true, ..Context::default() });
        script
    }

    /// Adds the steps of some shell text.
    pub(super) fn add(&mut self, source: &str, context: Context) {
        if source.len() > MAX_COMMAND_BYTES {
            return self.unclear("it is too long");
        }
        if source.contains('\0') {
            self.unclear("it holds a NUL character");
        }
        if self.admits(context, 1, source.len()) {
            match grammar::parse(source) {
                Ok(tree) => Walker::walk(self, source, tree.root_node(), context),
                Err(cause) => self.unclear(cause),
            }
        }
    }

    /// Counts work against the limits, and says whether it may be done.
    pub(super) fn admits(&mut self, context: Context, words: usize, bytes: usize) -> bool {
        self.words += words;
        self.work += bytes;
        let fits =
            context.depth <= MAX_DEPTH && self.words <= MAX_WORDS && self.work <= MAX_WORK_BYTES;
        if !fits {
            self.unclear("it is too large or too deeply nested");
        }
        fits
    }

    pub(super) fn unclear(&mut self, cause: &'static str) {
        self.unclear.get_or_insert(cause);
    }

    pub(super) fn irregular(&mut self, what: &'static str) {
        self.irregular.get_or_insert(what);
    }
}
