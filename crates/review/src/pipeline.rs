//! A review from its plan to its report.

use std::sync::{Arc, OnceLock};

use fleet_protocol::{AgentSpec, Ending, Permissions, Prompt, ScopeId, WorkspaceSpec};
use fleet_runtime::{Config, Fleet};
use fleet_tools::Workspace;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    Dropped, Finding, Plan, Report, ReviewError, Stage, Watcher, anchor,
    checkout::Checkout,
    digest::digest,
    merge::merge,
    prompt,
    report::{Cost, Gap},
    step::{Runner, Siblings, Step, verdict_in},
    tools::{self, Claim, READING_TOOLS, REPORT_FINDING, VERDICT},
};

const VERIFIER_MAX_TURNS: u32 = 15;

/// Carries out a plan, on a fleet that has the [`toolbox`](crate::toolbox) and the plan's [`ledger`](Plan::ledger).
///
/// `interrupt` ends the review early, with a report of what it has. It needs a multi-threaded runtime.
pub async fn review(
    plan: &Plan,
    fleet: &Fleet,
    config: &Config,
    watcher: Watcher<'_>,
    interrupt: &CancellationToken,
) -> Result<Report, ReviewError> {
    let trees = plan.changeset.trees.as_ref();
    let checkout =
        tokio::task::block_in_place(|| Checkout::create(&config.state_dir, &plan.ledger(), trees))?;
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
    };
    let mut pipeline = Pipeline { plan, config, runner, dropped: Vec::new(), gaps: Vec::new() };

    let every_run = ScopeId::new("review");
    let this_run = fleet.new_scope(Some(options.budget)).await?;
    let reviewing = fleet.new_scope(Some(options.budget - plan.verifying_reserve())).await?;
    let findings = pipeline.gather(&[reviewing, this_run.clone(), every_run.clone()]).await;
    let findings = merge(findings, &mut pipeline.dropped);
    let findings = pipeline.verify(findings, &[this_run.clone(), every_run.clone()]).await;

    let cost = Cost::new(&fleet.spend(&this_run).await?, &fleet.spend(&every_run).await?);
    Ok(Report::new(plan, findings, pipeline.dropped, &pipeline.gaps, cost))
}

struct Pipeline<'a> {
    plan: &'a Plan,
    config: &'a Config,
    runner: Runner<'a>,
    dropped: Vec<Dropped>,
    gaps: Vec<Gap>,
}

impl Pipeline<'_> {
    fn spec(
        &self,
        system: &str,
        answering_tool: &str,
        max_turns: u32,
        part: usize,
    ) -> Arc<AgentSpec> {
        Arc::new(AgentSpec {
            model: self.plan.model.clone(),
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
                fingerprint: digest([&part.fingerprint, &text]),
                spec: self.spec(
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
            for answer in result.answers {
                let reviewers = vec![reviewer.name.clone()];
                match tokio::task::block_in_place(|| self.anchor(&answer)) {
                    Ok(finding) => findings.push(Finding { reviewers, part, ..finding }),
                    Err(reason) => {
                        let [path, title, body] = ["path", "title", "body"]
                            .map(|key| answer[key].as_str().unwrap_or_default().to_owned());
                        let line = answer["line"]
                            .as_u64()
                            .and_then(|line| line.try_into().ok())
                            .unwrap_or(0);
                        self.dropped.push(Dropped { path, line, title, body, reviewers, reason });
                    }
                }
            }
            if result.ending != Ending::Completed {
                self.gaps.push(Gap {
                    part,
                    reviewer: reviewer.name.clone(),
                    ending: result.ending,
                });
            }
        }
        findings
    }

    fn anchor(&self, answer: &Value) -> Result<Finding, String> {
        let claim = Claim::parse(answer.clone())
            .map_err(|refusal| format!("it is malformed: {}", refusal.text))?;
        let read = |path: &str| self.runner.workspace.read_text(path).ok();
        let mut diffs = anchor::files_named(&claim.path, &self.plan.changeset.files);
        // A file that really is called `b/x` is not the changed file `x`.
        if diffs.first().is_some_and(|file| file.path != claim.path.trim_start_matches("./"))
            && read(&claim.path).is_some()
        {
            diffs.clear();
        }
        let text = read(diffs.first().map_or(&claim.path, |file| &file.path));
        anchor::anchor(&claim, &diffs, text.as_deref()).map_err(str::to_owned)
    }

    /// Has a verifier try to refute each finding, and drops those that fall.
    async fn verify(&mut self, findings: Vec<Finding>, scopes: &[ScopeId]) -> Vec<Finding> {
        let siblings = self.siblings_by_part();
        let steps = findings.iter().map(|finding| {
            let part = &self.plan.parts[finding.part];
            let surroundings: String =
                finding.excerpt.iter().map(|line| line.text.as_str()).collect();
            Step {
                name: format!("{}:{}", finding.path, finding.line),
                fingerprint: digest([
                    &part.fingerprint,
                    &prompt::verifier_task(finding, None),
                    &surroundings,
                ]),
                spec: self.spec(prompt::VERIFIER_SYSTEM, VERDICT, VERIFIER_MAX_TURNS, finding.part),
                prompt: Prompt::only(&prompt::verifier_task(finding, Some(finding.line))),
                siblings: &siblings[finding.part],
            }
        });
        let results = self.runner.run_all(Stage::Verifying, steps.collect(), scopes).await;

        let mut standing = Vec::new();
        for (finding, result) in findings.into_iter().zip(results) {
            match (verdict_in(&result.answers), result.ending) {
                (Some(verdict), _) if verdict.confirmed => {
                    let severity = verdict.severity.unwrap_or(finding.severity);
                    standing.push(Finding {
                        verified: true,
                        verification: verdict.reason,
                        severity,
                        ..finding
                    });
                }
                (Some(verdict), _) => {
                    self.dropped.push(finding.dropped(format!("refuted: {}", verdict.reason)))
                }
                (None, Ending::Completed) => {
                    standing.push(Finding {
                        verification: "The verifier gave no verdict".to_owned(),
                        ..finding
                    });
                }
                (None, ending) => {
                    standing.push(Finding { verification: ending.to_string(), ..finding })
                }
            }
        }
        standing
    }
}
