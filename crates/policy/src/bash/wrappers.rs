//! Finds the commands that other commands run.

use super::{
    launchers::{SHELL_BY_DEFAULT, WRAPPERS, Wrapper, is_unfollowed},
    options::{Options, listed},
    script::{Command, Context, Script, Step},
    syntax::NOT_ANALYSED,
    variables::{SETS_EXECUTED, is_executed, may_be_executed, sets_executed},
    word::Word,
};

const SHELLS: &str = "sh bash rbash dash ash ksh mksh zsh";

/// Syntax that other shells accept, but split into different commands.
const BASH_ONLY: [&str; 3] = ["$'", "&>", "[["];

/// These run text that is not followed here, or change what a name runs.
const EVALUATORS: &str =
    "alias bind compgen complete enable fc hash let mapfile readarray csh fish tcsh";

/// The grammar takes these for a command's name only where it has misread the line.
const KEYWORDS: &str =
    "! { } case coproc do done elif else esac fi for function if select then until while";

/// Builtins that evaluate a subscript in a variable's name, as in `a[$(command)]`.
const SUBSCRIPTERS: &str = "[ [[ declare export local printf read readonly test typeset unset wait";

impl Script {
    /// Adds a command, then those that it runs. `input` is its here-document or here-string.
    pub(super) fn run(&mut self, mut words: Vec<Word>, input: Option<&Word>, context: Context) {
        let bytes = words.iter().map(|word| word.raw.len()).sum();
        if words.is_empty()
            || !self.admits(context, usize::from(context.wrapped) * words.len(), bytes)
        {
            return;
        }
        let count = words.iter().take_while(|word| word.assigns().is_some()).count();
        let assignments: Vec<_> = words.drain(..count).collect();
        if assignments.iter().any(|word| is_executed(&word.text)) {
            self.unclear(SETS_EXECUTED);
        }
        let index = self.steps.len();
        self.steps.push(Step::Run(Command {
            assignments,
            words: words.clone(),
            context,
            passes_on: false,
        }));
        let Some((name, arguments)) = words.split_first() else { return };
        if !name.is_literal() {
            self.unclear("a command's name is known only when it runs");
        }
        let (program, mut inner) = (name.program(), context.inner());
        inner.wrapped = true;
        match program.as_str() {
            "eval" => {
                self.evaluate(Options { switches: "", valued: "" }.leading(arguments).1, inner)
            }
            "trap" => {
                let action = Options { switches: "-l -p", valued: "" }.leading(arguments).1;
                self.evaluate(action.get(..1).unwrap_or_default(), inner);
            }
            "find" => self.find(arguments, inner),
            "source" | "." => self.shell_file(arguments.first(), input, inner),
            name if listed(SHELLS, name) => self.shell(name, arguments, input, inner),
            name if listed(EVALUATORS, name) || is_unfollowed(name) => {
                self.unclear("it runs text that is not analysed")
            }
            name if sets_executed(name, arguments) => self.unclear(SETS_EXECUTED),
            name if listed(KEYWORDS, name) => {
                self.unclear(NOT_ANALYSED);
                self.run(arguments.to_vec(), input, inner);
            }
            name if listed(SUBSCRIPTERS, name) && evaluates_subscript(name, arguments) => {
                self.unclear("it has arithmetic, which can run commands");
            }
            _ => {
                let Some(wrapper) = WRAPPERS.iter().find(|known| known.name == program) else {
                    return;
                };
                let harmless = self.unwrap(wrapper, arguments, input, inner) && wrapper.harmless;
                if let Step::Run(command) = &mut self.steps[index] {
                    command.passes_on = harmless && name.text == wrapper.name;
                }
            }
        }
    }

    /// Adds the command behind a wrapper, and says whether there is one.
    fn unwrap(
        &mut self,
        wrapper: &Wrapper,
        arguments: &[Word],
        input: Option<&Word>,
        inner: Context,
    ) -> bool {
        let (options, rest) = wrapper.options.leading(arguments);
        let mut command = rest.get(wrapper.operands..).unwrap_or_default();
        if wrapper.name == "env" || wrapper.name == "sudo" {
            // These take any word with `=` for an assignment, quoted or not, and `env -` means `env -i`.
            let is_own = |word: &&Word| word.text == "-" || word.text.contains('=');
            let set;
            (set, command) = command.split_at(command.iter().take_while(is_own).count());
            if set.iter().any(may_be_executed) {
                self.unclear(SETS_EXECUTED);
            }
        }
        let own = &arguments[..arguments.len() - command.len()];
        // Newer versions of chrt do without the priority, and a tracer's `-o '|text'` runs the text.
        let no_priority = wrapper.name == "chrt"
            && rest.first().is_some_and(|word| word.text.parse::<u8>().is_err());
        if options.unknown
            || no_priority
            || options.value("-o").is_some_and(|file| file.starts_with(['|', '!']))
            || own.iter().any(|word| word.splits || word.globs)
            || command.first().is_some_and(|word| word.text.starts_with('-'))
        {
            self.unclear("the command behind a wrapper cannot be told from its options");
        }
        let mut words = command.to_vec();
        match wrapper.name {
            "command" if options.has("-v -V") => return false,
            name if command.is_empty() && listed(SHELL_BY_DEFAULT, name) => {
                self.shell_file(None, input, inner)
            }
            "watch" => self.evaluate(command, inner),
            "xargs" if !command.is_empty() => {
                match options.value("-I") {
                    Some(placeholder) => fill(&mut words, placeholder),
                    None => {
                        words.push(Word { unknown_from: Some(0), splits: true, ..Word::default() })
                    }
                }
                self.run(words, None, inner);
            }
            _ => {
                let assignments = own.iter().filter(|word| word.assigns().is_some());
                self.run(assignments.cloned().chain(words).collect(), input, inner);
            }
        }
        !command.is_empty()
    }

    /// Adds words that are joined and run as shell text.
    fn evaluate(&mut self, words: &[Word], inner: Context) {
        if !words.iter().all(Word::is_literal) {
            self.unclear("it runs text that is known only when it runs");
        }
        self.add(&words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "), inner);
    }

    fn shell(&mut self, name: &str, arguments: &[Word], input: Option<&Word>, inner: Context) {
        let switches =
            "-c -e -f -l -n -u -v -x --login --noprofile --norc --posix --help --version";
        let (options, rest) = Options { switches, valued: "-o" }.leading(arguments);
        let own = &arguments[..arguments.len() - rest.len()];
        // In `-oc name text` the shell takes the next word for the value of `-o`, unlike other programs.
        let attached = options.value("-o").is_some_and(|value| own.iter().all(|w| w.text != value));
        if options.unknown
            || attached
            || !own.iter().all(Word::is_literal)
            || rest.first().is_some_and(|word| word.text.starts_with(['+', '-']))
        {
            self.unclear("a shell has options that are not analysed");
        }
        if options.has("-c") {
            let text = rest.first().map_or("", |word| &word.text);
            if name != "bash" && BASH_ONLY.iter().any(|syntax| text.contains(syntax)) {
                self.unclear("another shell is given Bash's own syntax");
            }
            self.evaluate(rest.get(..1).unwrap_or_default(), inner);
        } else if !options.has("--help --version") {
            self.shell_file(rest.first().filter(|_| !options.has("-s")), input, inner);
        }
    }

    /// A script in a file is a program like any other, but one that is piped in is part of this line.
    fn shell_file(&mut self, file: Option<&Word>, input: Option<&Word>, inner: Context) {
        let is_stream = |file: &Word| {
            file.text.starts_with('-')
                || file.text.split('/').any(|name| listed("dev fd proc stdin", name))
        };
        if file.is_none_or(|file| !file.is_literal() || is_stream(file)) {
            self.unclear("a shell reads commands that cannot be seen");
            if let Some(input) = input {
                self.add(&input.text, inner);
            }
        }
    }

    fn find(&mut self, mut arguments: &[Word], mut inner: Context) {
        inner.unordered = true;
        while let [word, rest @ ..] = arguments {
            arguments = rest;
            // An unknown word may be `-exec`, and the end of a command that has no start shows that one was.
            if word.splits || (word.globs && word.text.contains('{')) || listed("; +", &word.text) {
                self.unclear("find has arguments that are known only when it runs");
            }
            if listed("-exec -execdir -ok -okdir", &word.text) {
                let ends = |at: &usize| {
                    rest[*at].text == ";" || (rest[*at].text == "+" && rest[at - 1].text == "{}")
                };
                let end = (1..rest.len()).find(ends).unwrap_or(rest.len());
                let mut words = rest[..end].to_vec();
                fill(&mut words, "{}");
                self.run(words, None, inner);
                arguments = rest.get(end + 1..).unwrap_or_default();
            }
        }
    }
}

/// Marks the words in which a wrapper replaces `placeholder`.
fn fill(words: &mut [Word], placeholder: &str) {
    for word in words {
        if let Some(at) = word.text.find(placeholder) {
            word.blur(at);
        }
    }
}

fn evaluates_subscript(name: &str, arguments: &[Word]) -> bool {
    let has = |list| arguments.iter().any(|word| listed(list, &word.text));
    let hides_command = |word: &Word| {
        word.text
            .split_once('[')
            .is_some_and(|(_, index)| index.contains("$(") || index.contains('`'))
    };
    let numeric = match name {
        "printf" if !arguments.first().is_some_and(|word| word.text.starts_with("-v")) => {
            return false;
        }
        "[[" => has("-eq -ne -lt -le -gt -ge -v") && !arguments.iter().all(Word::is_literal),
        "declare" | "local" | "typeset" => has("-i"),
        _ => false,
    };
    numeric || arguments.iter().any(hides_command)
}
