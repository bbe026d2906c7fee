//! Holds the paths in a command against the workspace and the path rules.

use fleet_protocol::PermissionMode;

use super::{Judge, reach::Extent};
use crate::{
    bash::{
        changers::Change,
        options::listed,
        readers::{Reading, shown_files, takes_files},
        script::Command,
        word::Word,
    },
    files::{Access, Touch},
    findings::excerpt,
    path::Target,
    rule::Rule,
};

/// Shell options and a variable after which `*` matches more than is assumed here.
const WIDER_GLOBS: &str = "dotglob globstar GLOBIGNORE";

/// Programs whose arguments are only text, however much they look like paths.
const PRINTERS: &str = "echo printf";

impl<'a> Judge<'a> {
    /// A redirection is a read or a write like any other, whichever program it is for.
    pub(super) fn redirection(&mut self, access: Access, file: &Word) {
        let (policy, writes) = (self.policy, access == Access::Write);
        let for_writing =
            |rule: &&Rule| writes && (rule.covers_whole("Edit") || rule.covers_whole("Write"));
        self.findings.changes |= writes;
        for rule in policy.guards.iter().filter(for_writing) {
            self.findings.covered(rule, &format!("> {}", file.raw));
        }
        let targets = self.guard(access, file, &[]);
        if !self.folders.is_sure(file, &targets) {
            if policy.guards_paths(access) {
                self.findings.contest(unknown_path(file));
            }
            if file.globs {
                self.reach(access, file, Extent::Itself, &[]);
            }
            return self.findings.lacks_approval(unknown_path(file));
        }
        let by_bare_rule = policy.allow.iter().any(|rule| for_writing(&rule));
        for target in &targets {
            let touch = Touch { access, tool: "Bash", target, resolve: self.resolve };
            policy.approve(touch, by_bare_rule, self.findings);
        }
    }

    /// Follows a `cd`, and says why it needs a rule if it does.
    pub(super) fn change_folder(&mut self, command: &Command) -> Option<String> {
        let folder = command.words[1..].iter().find(|word| !word.text.starts_with(['-', '+']));
        let targets = folder.map(|word| self.guard(Access::Read, word, &[])).unwrap_or_default();
        let sure = matches!(command.plain(), Some(("cd", [_])))
            && !command.context.unordered
            && folder.is_some_and(|word| self.folders.is_sure(word, &targets));
        let workspace = &self.policy.workspace;
        let inside = |path: &std::path::Path| workspace.holds(path) && !workspace.is_in_git(path);
        let stays = sure
            && targets.iter().all(|t| inside(&t.resolved) && inside(&(self.resolve)(&t.written)));
        self.folders.enter(targets, sure && command.context.decisive);
        if !sure {
            self.folders.lose();
        }
        self.findings.changes |= !stays;
        (!stays)
            .then(|| format!("`{}` may leave the workspace's files.", excerpt(&command.written())))
    }

    /// Says why a read-only command needs a rule, if it does.
    pub(super) fn read(&mut self, reading: &Reading) -> Option<String> {
        let mut objection = None;
        for word in &reading.paths {
            objection = objection.or(self.read_path(word, reading.deep && !reading.git));
            if reading.git {
                self.guard_last_part(word);
            }
        }
        if !reading.git {
            return objection;
        }
        // In any other folder git might find a bare repository, whose configuration came with the checkout.
        let here = Word::literal(".");
        let folders = self.folders.targets(&here);
        let is_top =
            |folder: &Target| self.policy.workspace.folders().any(|top| *top == folder.resolved);
        if !self.folders.is_sure(&here, &folders) || !folders.iter().all(is_top) {
            self.findings.changes = true;
            return Some("git runs without a rule only at the top of the workspace.".into());
        }
        objection.or_else(|| self.read_path(&here, reading.deep))
    }

    /// Applies the path rules to a command that changes files, and says whether the mode approves it.
    pub(super) fn change(&mut self, command: &Command, change: &Change, rules: &[&Rule]) -> bool {
        self.findings.changes = true;
        let workspace = &self.policy.workspace;
        let mut approved = self.policy.mode == PermissionMode::AcceptEdits
            && change.routine
            && !(change.moves && command.context.unordered);
        for word in &change.reads {
            approved &= self.read_path(word, false).is_none();
            let extent = if change.recursive { Extent::Tree } else { Extent::Itself };
            self.reach(Access::Read, word, extent, &[]);
        }
        // These programs act on a link itself, so the folder that holds it must be inside too.
        let resolve = self.resolve;
        let inside = |Target { written, resolved }: &Target| {
            let entry = written.parent().map(resolve).zip(written.file_name());
            workspace.holds(resolved)
                && entry.is_some_and(|(folder, name)| workspace.holds(&folder.join(name)))
        };
        let mut written = Vec::new();
        for word in &change.writes {
            let targets = self.guard(Access::Write, word, rules);
            approved &= self.folders.is_sure(word, &targets) && targets.iter().all(inside);
            written.extend(targets);
            self.reach(Access::Write, word, Extent::Itself, rules);
        }
        for word in &change.trees {
            let extent = if change.removes { Extent::Removal } else { Extent::Tree };
            self.reach(Access::Write, word, extent, rules);
        }
        for tree in change.trees.iter().flat_map(|word| self.folders.targets(word)) {
            approved &= !workspace.folders().any(|top| top.starts_with(&tree.resolved));
        }
        if change.moves {
            self.folders.replace(written);
        }
        approved
    }

    /// Looks at what a command may read beyond the paths that it spells out.
    pub(super) fn guard_shown_files(&mut self, command: &Command) {
        if !self.policy.guards_paths(Access::Read) && !self.policy.guards_paths(Access::Write) {
            return;
        }
        let mut words = command.assignments.iter().chain(&command.words);
        if words.any(|word| listed(WIDER_GLOBS, word.text.split('=').next().unwrap_or_default())) {
            self.findings.contest("The command changes which files a glob matches.".into());
        }
        if let Some(Reading { paths, deep, .. }) = shown_files(command) {
            let extent = if deep { Extent::Tree } else { Extent::Itself };
            for word in &paths {
                self.reach(Access::Read, word, extent, &[]);
            }
        } else if !command.is_transparent() && !listed(PRINTERS, &command.program()) {
            // Any other program's arguments need not be paths, so a variable among them says nothing.
            let is_pattern = |word: &&Word| {
                let disguised = word.raw.contains("$'") && !word.is_literal();
                (disguised || (word.globs && !word.text.contains('$'))) && !is_prose(word)
            };
            for word in command.words.iter().skip(1).filter(is_pattern) {
                self.reach(Access::Read, word, Extent::Itself, &[]);
            }
        }
    }

    /// Applies the rules for reading to what looks like a path among the arguments of any other program.
    pub(super) fn guard_arguments(&mut self, command: &Command) {
        let program = command.program();
        if !self.policy.guards_paths(Access::Read) || listed(PRINTERS, &program) {
            return;
        }
        let all_are_files = takes_files(&program);
        for word in command.words.iter().skip(1) {
            if all_are_files || (word.text.contains(['/', '.']) && !is_prose(word)) {
                self.guard(Access::Read, word, &[]);
                self.guard_last_part(word);
            }
        }
    }

    /// Finds the path in `--file=path`, `@path` and `HEAD:path`.
    fn guard_last_part(&mut self, word: &Word) {
        if let Some((_, path)) = word.text.rsplit_once(['=', '@', ':']) {
            self.guard(Access::Read, &Word::literal(path), &[]);
        }
    }

    fn read_path(&mut self, word: &Word, deep: bool) -> Option<String> {
        let targets = self.guard(Access::Read, word, &[]);
        if !self.folders.is_sure(word, &targets) {
            return Some(unknown_path(word));
        }
        targets.iter().find_map(|target| {
            let touch = Touch { access: Access::Read, tool: "Bash", target, resolve: self.resolve };
            self.policy.objection(touch, false).or_else(|| {
                let rule = self.policy.guard_below(&target.resolved).filter(|_| deep)?;
                Some(format!("The command could read a file that {} covers.", excerpt(&rule.text)))
            })
        })
    }

    /// Applies the deny and ask rules and the protected names to each path that a word might name.
    fn guard(&mut self, access: Access, word: &Word, rules: &[&Rule]) -> Vec<Target> {
        let (targets, rules) = (self.folders.targets(word), [rules, &self.exact].concat());
        for target in &targets {
            let touch = Touch { access, tool: "Bash", target, resolve: self.resolve };
            self.policy.guard(touch, self.findings);
            self.policy.protect(touch, &rules, self.findings);
        }
        targets
    }
}

fn is_prose(word: &Word) -> bool {
    word.text.contains(char::is_whitespace) || word.text.contains("://")
}

fn unknown_path(word: &Word) -> String {
    format!("What `{}` names is known only when the command runs.", excerpt(&word.raw))
}
