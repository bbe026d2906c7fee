//! The order in which rules, hooks and the mode decide.

use std::path::Path;

use fleet_protocol::{
    AGENT_TOOL, Behavior, GENERAL_PURPOSE, PermissionMode, Permissions, STRUCTURED_OUTPUT_TOOL,
    TEAM_TOOLS, TOOL_SEARCH_TOOL, WEB_FETCH_TOOL, canonical_tool_name,
};

use crate::{
    Call, MAX_RULES, Places, RuleError, bash,
    domain::host_of,
    files::Access,
    findings::{Findings, excerpt},
    path::Workspace,
    rule::{Rule, Scope, plain_name},
};

/// What to do with a tool call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Run it.
    Allow {
        /// What allows it.
        reason: String,
    },
    /// Run it only if someone approves.
    Ask {
        /// Why it needs approval.
        reason: String,
        /// Allow rules that would spare the question next time. Empty if none would.
        suggested_rules: Vec<String>,
    },
    /// Do not run it.
    Deny {
        /// What to tell the model.
        reason: String,
    },
}

/// An agent's rights, ready to judge its calls.
#[derive(Debug)]
pub struct Policy {
    pub(crate) mode: PermissionMode,
    pub(crate) workspace: Workspace,
    pub(crate) allow: Vec<Rule>,
    /// The deny rules, then the ask rules.
    pub(crate) guards: Vec<Rule>,
}

impl Policy {
    /// Reads the rules. Their matchers are built when they are first needed.
    pub fn compile(permissions: &Permissions, places: Places) -> Result<Self, RuleError> {
        let Permissions { allow, ask, deny, directories, .. } = permissions;
        if allow.len() + ask.len() + deny.len() > MAX_RULES {
            return Err(RuleError::TooMany);
        }
        let parse = |text: &String, behavior| {
            let rule = Rule::parse(text, behavior)?;
            match &rule.scope {
                Scope::Path(path) if path.needs_home() && places.home.is_none() => {
                    let cause = "the home folder is not known".into();
                    Err(RuleError::Pattern { rule: excerpt(text), cause })
                }
                _ => Ok(rule),
            }
        };
        let deny = deny.iter().map(|text| parse(text, Behavior::Deny));
        let ask = ask.iter().map(|text| parse(text, Behavior::Ask));
        let allow = allow.iter().map(|text| parse(text, Behavior::Allow));
        Ok(Self {
            mode: permissions.effective_mode(),
            guards: deny.chain(ask).collect::<Result<_, _>>()?,
            allow: allow.collect::<Result<_, _>>()?,
            workspace: Workspace { places, directories: directories.clone() },
        })
    }

    /// Decides: deny rules, then ask rules, then the hooks' word, the mode and the allow rules.
    pub fn judge(&self, call: &Call<'_>) -> Decision {
        let Findings {
            denied,
            contested,
            protected,
            unapproved,
            changes,
            suggested_rules,
            allowing,
        } = self.examine(call);
        let hook_says = |behavior| call.hook_says == Some(behavior);
        let by_hook = hook_says(Behavior::Deny).then(|| "A hook denied this call.".into());
        if let Some(reason) = denied.or(by_hook) {
            return Decision::Deny { reason };
        }
        let (reason, suggested_rules) = if let Some(reason) = contested {
            (reason, Vec::new())
        } else if hook_says(Behavior::Ask) {
            ("A hook requires approval for this call.".into(), Vec::new())
        } else if self.mode == PermissionMode::Plan && changes {
            let name = &call.tool.name;
            (format!("This {name} call can change things, and plan mode only reads."), Vec::new())
        } else if self.mode == PermissionMode::BypassPermissions {
            return Decision::Allow { reason: "The mode is bypassPermissions.".into() };
        } else {
            match protected.or(unapproved.filter(|_| !hook_says(Behavior::Allow))) {
                Some(reason) => (reason, suggested_rules),
                None if hook_says(Behavior::Allow) => {
                    return Decision::Allow { reason: "A hook allowed this call.".into() };
                }
                None => return Decision::Allow { reason: self.grounds(&allowing, changes) },
            }
        };
        if self.mode == PermissionMode::DontAsk {
            return Decision::Deny { reason: format!("{reason} In dontAsk mode nobody is asked.") };
        }
        Decision::Ask { reason, suggested_rules }
    }

    fn grounds(&self, allowing: &[String], changes: bool) -> String {
        match allowing {
            [] if changes => format!("It needs no approval in {} mode.", self.mode),
            [] => "It needs no approval.".into(),
            [rule] => format!("The rule {rule} allows it."),
            rules => format!("The rules {} allow it.", rules.join(", ")),
        }
    }

    /// Why a deny rule forbids the call, if one does.
    pub fn denial(&self, call: &Call<'_>) -> Option<String> {
        self.examine(call).denied
    }

    /// Whether a deny or ask rule for reading covers this absolute path, so that searches must leave it out.
    pub fn hides(&self, path: &Path) -> bool {
        self.hiding().any(|pattern| pattern.covers(path, &self.workspace))
    }

    /// Whether [`Self::hides`] can be true of any path.
    pub fn hides_anything(&self) -> bool {
        self.hiding().next().is_some()
    }

    /// Whether a bare allow rule names `tool`.
    pub(crate) fn allows_whole(&self, tool: &str) -> bool {
        self.allow.iter().any(|rule| rule.covers_whole(tool))
    }

    fn examine(&self, call: &Call<'_>) -> Findings {
        let mut findings = Findings::default();
        let tool = canonical_tool_name(&call.tool.name);
        for rule in self.guards.iter().filter(|rule| rule.covers_whole(tool)) {
            findings.covered(rule, tool);
        }
        findings.allowed_by(self.allow.iter().filter(|rule| rule.covers_whole(tool)));
        match tool {
            "Bash" => bash::examine(self, call, &mut findings),
            "Read" | "Glob" | "Grep" => self.examine_file(Access::Read, call, &mut findings),
            "Write" | "Edit" | "NotebookEdit" => {
                self.examine_file(Access::Write, call, &mut findings);
            }
            WEB_FETCH_TOOL => self.examine_fetch(call, &mut findings),
            AGENT_TOOL => {
                let kind = call.text("subagent_type").filter(|kind| !kind.trim().is_empty());
                self.examine_name(tool, kind.unwrap_or(GENERAL_PURPOSE), &mut findings);
            }
            "Skill" => {
                self.examine_name(tool, call.text("skill").unwrap_or_default(), &mut findings);
            }
            "AskUserQuestion" => findings.contest("AskUserQuestion needs an answer.".into()),
            "TodoWrite" | "BashOutput" | "KillShell" => {}
            TOOL_SEARCH_TOOL | STRUCTURED_OUTPUT_TOOL => {}
            _ if TEAM_TOOLS.contains(&tool) => {}
            _ => {
                findings.changes = !call.tool.read_only;
                if !self.allows_whole(tool) {
                    findings.lacks_approval(format!("No rule allows {tool}."));
                    findings.suggest(tool.to_owned());
                }
            }
        }
        findings
    }

    fn examine_name(&self, tool: &str, name: &str, findings: &mut Findings) {
        let plain = plain_name(name);
        for rule in self.guards.iter().filter(|rule| rule.names(tool)) {
            if matches!(&rule.scope, Scope::Name(names) if names.iter().any(|n| n.matches(&plain)))
            {
                findings.covered(rule, name);
            }
        }
    }

    fn examine_fetch(&self, call: &Call<'_>, findings: &mut Findings) {
        findings.changes = !call.tool.read_only;
        let allowed = self.allows_whole(WEB_FETCH_TOOL);
        let Some(host) = call.text("url").and_then(host_of) else {
            let reason = "`url` is not an address with a host, so no domain rule can judge it.";
            return self.cannot_judge(WEB_FETCH_TOOL, reason.into(), findings);
        };
        let covers = |rule: &Rule| matches!(&rule.scope, Scope::Domain(d) if d.covers(&host));
        for rule in self.guards.iter().filter(|rule| covers(rule)) {
            findings.covered(rule, &host);
        }
        findings.allowed_by(self.allow.iter().filter(|rule| covers(rule)));
        if !allowed && !self.allow.iter().any(covers) {
            findings.lacks_approval(format!("No rule allows fetching from {}.", excerpt(&host)));
            findings.suggest(format!("{WEB_FETCH_TOOL}(domain:{host})"));
        }
    }

    /// A call that patterns cannot judge might be just what a deny or ask rule is there to stop.
    pub(crate) fn cannot_judge(&self, tool: &str, reason: String, findings: &mut Findings) {
        if self.guards.iter().any(|rule| rule.names(tool)) {
            findings.contest(reason);
        } else if !self.allows_whole(tool) {
            findings.unapproved = Some(reason);
        }
        findings.suggested_rules.clear();
    }
}
