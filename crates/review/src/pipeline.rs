//! A review from its plan to its report.

use std::sync::{Arc, OnceLock};

use fleet_budget::Spend;
use fleet_protocol::{
    AgentSpec, Ending, Halt, PermissionMode, Permissions, Prompt, Sandboxing, ScopeId,
    WorkspaceSpec,
};
use fleet_runtime::{Config, Fleet};
use fleet_tools::Workspace;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    Dropped, Finding, Plan, Report, ReviewError, Stage, Watcher, anchor,
    checkout::Checkout,
    claim::{Claim, Verdict},
    claimed_path,
    digest::digest,
    earlier,
    merge::{Group, merge},
    prompt::{self, VERIFIER_MAX_TURNS},
    renumber,
    replay::Replays,
    report::{Cost, Gap, Harvest},
    shortfall::Shortfall,
    step::{Runner, Siblings, Step, StepResult},
    tools::{self, BASH, READING_TOOLS, REPORT_FINDING, VERDICT},
};

const WHOLE: &str = "review";

/// The scope of what a reviewer's steps cost, with the verifying of its findings.
pub fn reviewer_scope(name: &str) -> ScopeId {
    ScopeId::new(WHOLE).part(name)
}

/// For a scope that outlasts one run of a review, what follows the whole review's name in its own: nothing, or a slash and more.
pub fn lasting_part(scope: &ScopeId) -> Option<&str> {
    scope.as_str().strip_prefix(WHOLE)
}

/// Carries out a plan, on a fleet that has the [`host`](crate::host) and the plan's [`ledger`](Plan::ledger).
///
/// `interrupt` ends the review early, with a report of what it has. It needs a multi-threaded runtime.
pub async fn review(
    plan: &Plan,
    fleet: &Fleet,
    config: &Config,
    watcher: Watcher<'_>,
    interrupt: &CancellationToken,
) -> Result<Report, ReviewError> {
    let checkout = match plan.parts.is_empty() {
        true => None,
        false => Checkout::create(&config.state_dir, plan, interrupt).await?,
    };
    let every_run = ScopeId::new(WHOLE);
    let Some(checkout) = checkout else {
        let cost = Cost::new(&Spend::default(), &fleet.spend(&every_run).await?);
        return Ok(Report::new(plan, earlier::carry_all(plan), never_begun(plan), cost));
    };
    // Only tracked files are there, so an ignore file could only hide some of them.
    let workspace_spec = WorkspaceSpec { root: checkout.root.clone(), honour_ignore_files: false };
    let workspace = Workspace::open(&checkout.root, false)
        .map_err(|cause| ReviewError::Checkout(checkout.root.clone(), cause))?;
    let (options, toolbox) = (&plan.options, tools::toolbox());
    let runner = Runner {
        fleet,
        options,
        toolbox,
        workspace,
        workspace_spec,
        watcher,
        interrupt,
        hopeless: OnceLock::new(),
        replays: Replays::default(),
    };
    let mut pipeline = Pipeline { plan, config, runner, harvest: Harvest::default() };

    let this_run = fleet.new_scope(Some(options.budget)).await?;
    let reviewing = fleet.new_scope(Some(options.budget - plan.verifying_reserve())).await?;
    let findings = pipeline.gather(&[reviewing, this_run.clone(), every_run.clone()]).await;
    let (findings, carried) = earlier::reconcile(plan, findings, &mut pipeline.harvest.dropped);
    let mut findings = pipeline.verify(findings, &[this_run.clone(), every_run.clone()]).await;
    findings.extend(carried);

    let cost = Cost::new(&fleet.spend(&this_run).await?, &fleet.spend(&every_run).await?);
    Ok(Report::new(plan, findings, pipeline.harvest, cost))
}

/// Every reviewer that the plan has was interrupted before it began.
fn never_begun(plan: &Plan) -> Harvest {
    let shortfall = &Shortfall::cut_short(&Ending::Halted(Halt::Interrupted), &[]);
    let gaps = plan.parts.iter().enumerate().flat_map(|(part, assignment)| {
        assignment.reviewers.iter().map(move |reviewer| Gap {
            part,
            reviewer: reviewer.name.clone(),
            shortfall: shortfall.clone(),
        })
    });
    Harvest { gaps: gaps.collect(), ..Harvest::default() }
}

struct Pipeline<'a> {
    plan: &'a Plan,
    config: &'a Config,
    runner: Runner<'a>,
    harvest: Harvest,
}

impl Pipeline<'_> {
    fn spec(
        &self,
        kind: &str,
        system: &str,
        answering_tool: &str,
        max_turns: u32,
        part: usize,
    ) -> Arc<AgentSpec> {
        Arc::new(AgentSpec {
            model: self.plan.model.clone(),
            kind: Some(kind.to_owned()),
            system: system.to_owned(),
            tools: READING_TOOLS
                .into_iter()
                .chain([answering_tool])
                .filter_map(|name| self.runner.toolbox.spec(name))
                .collect(),
            instructions: self.plan.parts[part].opening.clone(),
            permissions: Permissions {
                allow: vec![answering_tool.to_owned()],
                ..Permissions::default()
            },
            max_turns: Some(max_turns),
            max_retries: self.config.max_retries,
            ..AgentSpec::default()
        })
    }

    /// On a host with sandboxes it may run commands, on a copy that is thrown away.
    fn verifier(&self, part: usize) -> Arc<AgentSpec> {
        let mut verifier =
            self.spec("verifier", prompt::VERIFIER_SYSTEM, VERDICT, VERIFIER_MAX_TURNS, part);
        if self.runner.fleet.host().sandboxes.is_some() {
            let spec = Arc::make_mut(&mut verifier);
            spec.system += prompt::VERIFIER_SANDBOX;
            spec.sandbox = Some(Sandboxing::Scratch);
            spec.permissions.mode = PermissionMode::BypassPermissions;
            spec.tools.extend([BASH, "BashOutput"].into_iter().filter_map(fleet_sandbox::spec_of));
        }
        verifier
    }

    fn siblings_by_part(&self) -> Vec<Siblings> {
        self.plan.parts.iter().map(|_| Siblings::default()).collect()
    }

    /// Runs the reviewers, and anchors what they report.
    async fn gather(&mut self, scopes: &[ScopeId]) -> Vec<Finding> {
        let (parts, siblings) = (&self.plan.parts, self.siblings_by_part());
        let readers: Vec<_> = parts
            .iter()
            .enumerate()
            .flat_map(|(index, part)| part.reviewers.iter().map(move |reviewer| (index, reviewer)))
            .collect();
        let steps = readers.iter().map(|(index, reviewer)| {
            let (part, text) = (&parts[*index], prompt::reviewer_task(reviewer));
            Step {
                name: if parts.len() == 1 {
                    reviewer.name.clone()
                } else {
                    format!("part {}: {}", index + 1, reviewer.name)
                },
                reviewer: reviewer.name.clone(),
                fingerprint: digest([&part.fingerprint, &text]),
                spec: self.spec(
                    &reviewer.name,
                    prompt::REVIEWER_SYSTEM,
                    REPORT_FINDING,
                    reviewer.max_turns,
                    *index,
                ),
                prompt: Prompt::only(&text),
                siblings: &siblings[*index],
            }
        });
        let results = self.runner.run_all(Stage::Reviewing, steps.collect(), scopes).await;

        let mut findings = Vec::new();
        for ((part, reviewer), result) in readers.into_iter().zip(results) {
            let now = &*parts[part].opening;
            let seen = result.opening.as_deref().unwrap_or(now);
            for answer in result.answers.into_iter().map(|answer| answer.input) {
                let reviewers = vec![reviewer.name.clone()];
                match tokio::task::block_in_place(|| self.anchor(&answer, seen, now)) {
                    Ok(finding) => findings.push(Finding { reviewers, part, ..finding }),
                    Err(reason) => {
                        let [path, title, body] = ["path", "title", "body"]
                            .map(|key| answer[key].as_str().unwrap_or_default().to_owned());
                        let line = answer["line"]
                            .as_u64()
                            .and_then(|line| line.try_into().ok())
                            .unwrap_or(0);
                        self.harvest.dropped.push(Dropped {
                            path,
                            line,
                            title,
                            body,
                            reviewers,
                            reason,
                        });
                    }
                }
            }
            if let Some(shortfall) = result.shortfall {
                self.harvest.gaps.push(Gap { part, reviewer: reviewer.name.clone(), shortfall });
            }
        }
        findings
    }

    /// `seen` is the part as the reviewer was given it, and `now` as it is today.
    fn anchor(&self, answer: &Value, seen: &str, now: &str) -> Result<Finding, String> {
        let claim = Claim::parse(answer.clone())
            .map_err(|refusal| format!("it is malformed: {}", refusal.text))?;
        let (files, mut reason) = (&self.plan.changeset.files, anchor::NO_SUCH_FILE);
        for path in claimed_path::meanings(&claim.path, &self.runner.workspace_spec.root, files) {
            let diffs: Vec<_> = files.iter().filter(|file| file.path == path).collect();
            let line = diffs
                .first()
                .map_or(claim.line, |file| renumber::line_now(&claim, file, seen, now));
            let text = self.runner.workspace.read_text(&path).ok();
            match anchor::anchor(&Claim { path, line, ..claim.clone() }, &diffs, text.as_deref()) {
                Ok(finding) => return Ok(finding),
                Err(anchor::NO_SUCH_FILE) => {}
                Err(other) => reason = other,
            }
        }
        Err(reason.to_owned())
    }

    /// Merges repeats, and drops the findings that a verifier refutes. What was merged into one of those gets its own turn.
    async fn verify(&mut self, mut waiting: Vec<Finding>, scopes: &[ScopeId]) -> Vec<Finding> {
        let mut standing = Vec::new();
        while !waiting.is_empty() {
            let groups = merge(std::mem::take(&mut waiting));
            let results = self.run_verifiers(&groups, scopes).await;
            for (group, result) in groups.into_iter().zip(results) {
                let verdict = Verdict::among(&result.answers);
                if let Some(Verdict { confirmed: false, reason, .. }) = verdict {
                    self.harvest.dropped.push(group.lead.dropped(format!("refuted: {reason}")));
                    waiting.extend(group.repeats);
                    continue;
                }
                let mut finding = group.into_lead(&mut self.harvest.dropped);
                if let Some(verdict) = verdict {
                    finding.severity = verdict.severity.unwrap_or(finding.severity);
                    (finding.verified, finding.verification) = (true, verdict.reason);
                } else if let Some(shortfall) = result.shortfall {
                    finding.verification = shortfall.reason;
                    self.harvest.verifying_remedies.extend(shortfall.remedy);
                }
                standing.push(finding);
            }
        }
        standing
    }

    async fn run_verifiers(&self, groups: &[Group], scopes: &[ScopeId]) -> Vec<StepResult> {
        let siblings = self.siblings_by_part();
        let steps = groups.iter().map(|Group { lead: finding, .. }| {
            let part = &self.plan.parts[finding.part];
            let surroundings: String =
                finding.excerpt.iter().map(|line| line.text.as_str()).collect();
            Step {
                name: format!("{}:{}", finding.path, finding.line),
                reviewer: finding.reviewers.first().cloned().unwrap_or_default(),
                fingerprint: digest([
                    &part.fingerprint,
                    &prompt::verifier_task(finding, None),
                    &surroundings,
                ]),
                spec: self.verifier(finding.part),
                prompt: Prompt::only(&prompt::verifier_task(finding, Some(finding.line))),
                siblings: &siblings[finding.part],
            }
        });
        self.runner.run_all(Stage::Verifying, steps.collect(), scopes).await
    }
}
