//! Calls that wait for a person. They are not stored: a worker that finds its request unheard makes it again.

use fleet_api::{Decision, PendingApproval};
use fleet_protocol::Moment;

use super::{Book, Deed, MEMORY_MS};
use crate::{Refusal, Target, Verdict};

const MOST_LISTED: usize = 100;

pub(super) struct Approval {
    pub(super) request: PendingApproval,
    pub(super) heard: Moment,
    opened: Moment,
    decision: Option<Decision>,
    /// Whether a worker has fetched the decision, which then approves no later call with the same id.
    is_spent: bool,
}

impl Book {
    pub(crate) fn request_approval(&mut self, request: PendingApproval) {
        let (id, heard, opened) = (request.id.clone(), self.now, self.now);
        if self.approvals.get(&id).is_none_or(|earlier| earlier.is_spent) {
            self.approvals
                .insert(id, Approval { request, heard, opened, decision: None, is_spent: false });
        }
    }

    pub(crate) fn verdict(&mut self, id: String) -> Verdict {
        let Some(approval) = self.approvals.get_mut(&id) else { return Verdict::Unheard };
        (approval.heard, approval.is_spent) = (self.now, approval.decision.is_some());
        approval.decision.clone().map_or(Verdict::Pending, Verdict::Given)
    }

    fn may_see(&self, approval: &Approval, team: Option<&String>) -> bool {
        self.find(&Target { id: approval.request.run.clone(), team: team.cloned(), by: None })
            .is_ok()
    }

    pub(crate) fn approvals(&mut self, team: Option<String>) -> Vec<PendingApproval> {
        let is_open = |it: &&Approval| {
            it.decision.is_none()
                && self.now.since(it.heard) < MEMORY_MS
                && self.may_see(it, team.as_ref())
        };
        let mut open: Vec<_> = self.approvals.values().filter(is_open).collect();
        open.sort_by_key(|approval| approval.opened);
        open.into_iter().take(MOST_LISTED).map(|approval| approval.request.clone()).collect()
    }

    pub(crate) fn decide(&mut self, (target, decision): (Target, Decision)) -> Result<(), Refusal> {
        let is_visible =
            self.approvals.get(&target.id).is_some_and(|it| self.may_see(it, target.team.as_ref()));
        let approval = self.approvals.get_mut(&target.id).filter(|_| is_visible);
        let approval =
            approval.ok_or_else(|| Refusal::Unknown("request for approval".to_owned()))?;
        match &approval.decision {
            Some(earlier) if *earlier == decision => return Ok(()),
            Some(_) => {
                return Err(Refusal::Conflict(
                    "this request has another answer already".to_owned(),
                ));
            }
            None => {}
        }
        let PendingApproval { run, agent, tool_use_id: call, tool_name: tool, .. } =
            approval.request.clone();
        let is_allowed = matches!(approval.decision.insert(decision), Decision::Allow { .. });
        let agent = agent.unwrap_or_else(|| run.clone());
        self.note_act(&run, &target, Deed::Answered { agent, call, tool, is_allowed });
        Ok(())
    }
}
