//! Holds each step of a command line against the rules.

mod paths;
mod reach;

use super::{
    changers::change,
    folders::Folders,
    options::listed,
    pattern::{CommandPattern, Spellings},
    readers::reading,
    script::{Command, Script, Step},
    word::Word,
};
use crate::{
    Call, Policy,
    files::Access,
    findings::{Findings, excerpt},
    path::Resolve,
    rule::{Rule, Scope},
    wildcard::Wildcard,
};

/// Programs whose first argument says what they do, so that a suggested rule can stop there.
const WITH_SUBCOMMANDS: &str = "cargo docker gh git go kubectl make npm pip pnpm uv yarn";

struct Judge<'a> {
    policy: &'a Policy,
    resolve: Resolve<'a>,
    line: &'a str,
    findings: &'a mut Findings,
    folders: Folders<'a>,
    /// The allow rules that are this very line.
    exact: Vec<&'a Rule>,
    /// The allow rules that approved the wrappers round the present command.
    vouchers: Vec<&'a Rule>,
}

/// Finds what the rules say about a Bash call.
pub(crate) fn examine(policy: &Policy, call: &Call<'_>, findings: &mut Findings) {
    let Some(source) = call.text("command") else {
        findings.changes = true;
        return policy.cannot_judge("Bash", "This Bash call has no `command`.".into(), findings);
    };
    let (script, line) = (Script::parse(source), source.trim_matches([' ', '\t', '\n']));
    let exact = patterns(&policy.allow).filter(|(_, pattern)| pattern.is_exactly(line));
    let mut judge = Judge {
        policy,
        resolve: call.resolve,
        line,
        findings,
        folders: Folders::new(
            call.shell_cwd,
            policy.workspace.places.home.as_deref(),
            call.resolve,
        ),
        exact: exact.map(|(rule, _)| rule).collect(),
        vouchers: Vec::new(),
    };
    for step in &script.steps {
        match step {
            Step::Run(command) => judge.command(command),
            Step::Read(file) => judge.redirection(Access::Read, file),
            Step::Write(file) => judge.redirection(Access::Write, file),
            Step::Rejoin => judge.folders.rejoin(),
        }
    }
    judge.whole(&script);
}

fn patterns(rules: &[Rule]) -> impl Iterator<Item = (&Rule, &CommandPattern)> {
    rules.iter().filter_map(|rule| match &rule.scope {
        Scope::Command(pattern) => Some((rule, pattern)),
        _ => None,
    })
}

impl<'a> Judge<'a> {
    fn whole(self, script: &Script) {
        let Self { policy, findings, line, .. } = self;
        for (rule, pattern) in patterns(&policy.guards) {
            if let Some(text) = script.statements.iter().find(|text| pattern.covers_statement(text))
            {
                findings.covered(rule, text);
            }
        }
        findings.changes |= script.unclear.is_some() || script.irregular.is_some();
        if let Some(what) = script.irregular {
            findings.lacks_approval(format!("The command has {what}, which needs approval."));
            findings.suggested_rules.clear();
        }
        findings.allowed_by(self.exact.iter().copied());
        if policy.allows_whole("Bash") || !self.exact.is_empty() {
            findings.unapproved = None;
        }
        if findings.suggested_rules.is_empty() {
            findings.suggest(format!("Bash({})", Wildcard::escape(line)));
        }
        if self.folders.is_over_limit() {
            let reason = "The command names too many paths to be checked.".to_owned();
            if policy.guards_paths(Access::Read) || policy.guards_paths(Access::Write) {
                findings.contest(reason);
            } else {
                findings.protected = Some(reason);
            }
            findings.changes = true;
            findings.suggested_rules.clear();
        }
        if let Some(cause) = script.unclear {
            policy.cannot_judge(
                "Bash",
                format!("The command cannot be checked: {cause}."),
                findings,
            );
        }
    }

    fn command(&mut self, command: &Command) {
        let (spellings, written) = (Spellings::of(command), command.written());
        for (rule, pattern) in patterns(&self.policy.guards) {
            if pattern.covers(&spellings) {
                self.findings.covered(rule, &written);
            } else if pattern.may_cover(&spellings) {
                let (written, rule) = (excerpt(&written), excerpt(&rule.text));
                self.findings
                    .contest(format!("`{written}` may expand to something that {rule} covers."));
            }
        }
        let rules = self.rules_for(command, &spellings);
        self.findings.allowed_by(rules.first().copied());
        let unlisted = || format!("No rule allows `{}`.", excerpt(&written));
        self.guard_shown_files(command);
        let objection = if command.is_transparent() {
            None
        } else if listed("cd pushd popd", &command.program()) {
            self.change_folder(command)
        } else if let Some(reading) = reading(command) {
            self.read(&reading)
        } else if let Some(change) = change(command, &self.folders) {
            (!self.change(command, &change, &rules)).then(unlisted)
        } else {
            self.findings.changes = true;
            self.guard_arguments(command);
            Some(unlisted())
        };
        if let Some(objection) = objection.filter(|_| rules.is_empty()) {
            self.findings.lacks_approval(objection);
            self.findings.suggest(suggestion(command));
        }
    }

    /// The allow rules that approve a command. A wrapper's rule counts if it names the program, as `sudo apt *` does.
    fn rules_for(&mut self, command: &Command, spellings: &Spellings) -> Vec<&'a Rule> {
        if !command.context.wrapped {
            self.vouchers.clear();
        }
        let names_it = |rule: &&Rule| {
            let words = || rule.text.split([' ', '(', ')', '\'', '"', ':']);
            let named = |word: &Word| words().any(|part| part == word.text);
            command.assignments.iter().chain(command.words.first()).all(named)
        };
        let own = patterns(&self.policy.allow).filter(|(_, p)| p.approves(spellings, self.line));
        let own: Vec<_> = own.map(|(rule, _)| rule).collect();
        let rules = self.vouchers.iter().copied().filter(names_it).chain(own.clone()).collect();
        self.vouchers.extend(own);
        rules
    }
}

fn suggestion(command: &Command) -> String {
    let is_name = |word: &Word| {
        word.raw.starts_with(|c: char| c.is_ascii_lowercase())
            && word.raw.chars().all(|c| c.is_ascii_lowercase() || c == '-')
    };
    match command.plain() {
        Some((name, [subcommand, ..])) if listed(WITH_SUBCOMMANDS, name) && is_name(subcommand) => {
            format!("Bash({name} {} *)", subcommand.raw)
        }
        _ => format!("Bash({})", Wildcard::escape(command.written().trim_end())),
    }
}
