//! Judges reads and writes of paths, for the file tools and for Bash.

use std::path::Path;

use fleet_protocol::{Behavior, PermissionMode};

use crate::{
    Call, Policy,
    findings::{Findings, excerpt},
    path::{PathPattern, Resolve, Target},
    rule::{Rule, Scope},
};

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// One access to one path.
#[derive(Clone, Copy)]
pub(crate) struct Touch<'a> {
    pub(crate) access: Access,
    pub(crate) tool: &'a str,
    pub(crate) target: &'a Target,
    pub(crate) resolve: Resolve<'a>,
}

impl Policy {
    pub(crate) fn examine_file(&self, access: Access, call: &Call<'_>, findings: &mut Findings) {
        findings.changes = access == Access::Write;
        let tool = call.tool.name.as_str();
        let target = call.target(&self.workspace.places.root).filter(|_| call.input.is_object());
        let Some(target) = target else {
            // With no path Read can only fail, and its own error tells the model more.
            if access == Access::Write || !call.input.is_object() {
                self.cannot_judge(tool, format!("This {tool} call names no path."), findings);
            }
            return;
        };
        let touch = Touch { access, tool, target: &target, resolve: call.resolve };
        self.guard(touch, findings);
        self.protect(touch, &[], findings);
        self.approve(touch, self.allows_whole(tool), findings);
    }

    /// Applies the deny and ask rules, to the path as written and as resolved.
    pub(crate) fn guard(&self, touch: Touch<'_>, findings: &mut Findings) {
        for (rule, pattern) in self.path_guards(touch.access, touch.tool) {
            if pattern.covers_either(touch.target, &self.workspace, touch.resolve) {
                findings.covered(rule, &self.workspace.show(&touch.target.written));
            }
        }
    }

    /// Holds back a write to a protected path, unless an allow rule for it, or one of `also`, spells out its name.
    pub(crate) fn protect(&self, touch: Touch<'_>, also: &[&Rule], findings: &mut Findings) {
        if touch.access == Access::Read {
            return;
        }
        let names = self.workspace.protected_names(touch.target, touch.resolve);
        let spelt = |rule: &Rule| names.iter().all(|name| rule.spells(name));
        if !names.is_empty() && !self.grants(touch).chain(also.iter().copied()).any(spelt) {
            let path = excerpt(&self.workspace.show(&touch.target.written));
            findings.protected.get_or_insert(format!("`{path}` is a protected path."));
            self.suggest(touch, findings);
        }
    }

    /// Notes if neither the mode nor an allow rule approves. A bare rule reaches only the workspace.
    pub(crate) fn approve(&self, touch: Touch<'_>, by_bare_rule: bool, findings: &mut Findings) {
        findings.allowed_by(self.grants(touch).take(1));
        if let Some(objection) = self.objection(touch, by_bare_rule) {
            findings.lacks_approval(objection);
            self.suggest(touch, findings);
        }
    }

    /// Why the access is not approved, if it is not.
    pub(crate) fn objection(&self, touch: Touch<'_>, by_bare_rule: bool) -> Option<String> {
        let path = &touch.target.resolved;
        let granted = || self.grants(touch).next().is_some();
        let (approved, problem) = match touch.access {
            Access::Read if self.workspace.is_in_git(path) => {
                (self.grants(touch).any(|rule| rule.spells(".git")), "is in a .git folder")
            }
            _ if !self.workspace.holds(path) => (granted(), "is outside the workspace"),
            Access::Read => return None,
            Access::Write => (
                by_bare_rule || self.mode == PermissionMode::AcceptEdits || granted(),
                "would be written, which no rule allows",
            ),
        };
        (!approved).then(|| format!("`{}` {problem}.", excerpt(&self.workspace.show(path))))
    }

    /// The deny and ask rules with a path pattern that govern this access.
    pub(crate) fn path_guards(
        &self,
        access: Access,
        tool: &str,
    ) -> impl Iterator<Item = (&Rule, &PathPattern)> {
        self.guards.iter().filter_map(move |rule| Some((rule, pattern_for(rule, access, tool)?)))
    }

    /// Whether any deny or ask rule with a path pattern governs this access by a command.
    pub(crate) fn guards_paths(&self, access: Access) -> bool {
        self.path_guards(access, "Bash").next().is_some()
    }

    /// A deny or ask rule that might keep a command from reading something below `folder`.
    pub(crate) fn guard_below(&self, folder: &Path) -> Option<&Rule> {
        self.path_guards(Access::Read, "Bash")
            .find(|(_, pattern)| pattern.may_cover_below(folder, &self.workspace))
            .map(|(rule, _)| rule)
    }

    /// The patterns of the paths that searches leave out.
    pub(crate) fn hiding(&self) -> impl Iterator<Item = &PathPattern> {
        self.guards.iter().filter_map(|rule| {
            ["Grep", "Glob"].into_iter().find_map(|tool| pattern_for(rule, Access::Read, tool))
        })
    }

    /// The allow rules that cover the path as resolved.
    fn grants(&self, touch: Touch<'_>) -> impl Iterator<Item = &Rule> {
        self.allow.iter().filter(move |rule| {
            pattern_for(rule, touch.access, touch.tool)
                .is_some_and(|pattern| pattern.covers(&touch.target.resolved, &self.workspace))
        })
    }

    fn suggest(&self, touch: Touch<'_>, findings: &mut Findings) {
        let tool = if touch.access == Access::Read { "Read" } else { "Edit" };
        let pattern = PathPattern::spelling(&touch.target.resolved, &self.workspace);
        findings.suggest(format!("{tool}({pattern})"));
    }
}

/// The rule's path pattern, if it governs this access by this tool.
fn pattern_for<'a>(rule: &'a Rule, access: Access, tool: &str) -> Option<&'a PathPattern> {
    let Scope::Path(pattern) = &rule.scope else { return None };
    let governs = match access {
        Access::Read => rule.names("Read"),
        Access::Write => {
            let unreadable = rule.behavior == Behavior::Deny && rule.names("Read");
            rule.names("Edit") || rule.names("Write") || unreadable
        }
    };
    (governs || rule.names(tool)).then_some(pattern)
}
