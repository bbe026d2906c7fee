//! Puts a call that needs approval before the people who use the API.

use std::{sync::Arc, time::Duration};

use fleet_api::{Decision, PendingApproval};
use fleet_bus::BusError;
use fleet_protocol::AgentId;
use fleet_registry::{Link, Verdict};
use fleet_runtime::{Approval, ApprovalRequest, Approver};
use futures::FutureExt;
use uuid::Uuid;

const PATIENCE: Duration = Duration::from_secs(3_600);
const LOOK_EVERY: Duration = Duration::from_millis(400);

pub(crate) fn through(link: Link, run: AgentId) -> Approver {
    Arc::new(move |ApprovalRequest { tool_name, input, agent_id, reason, .. }| {
        let (id, agent) = (Uuid::new_v4().to_string(), agent_id.map(|agent| agent.to_string()));
        let request = PendingApproval { id, run: run.to_string(), agent, tool_name, input, reason };
        let decided = tokio::time::timeout(PATIENCE, decision(link.clone(), request));
        let approval = decided.map(|decided| match decided {
            Ok(Ok(Decision::Allow { updated_input })) => {
                Approval::Allow { updated_input, updated_permissions: Vec::new() }
            }
            Ok(Ok(Decision::Deny { message })) => {
                let message = message.filter(|text| !text.trim().is_empty());
                Approval::deny(message.unwrap_or_else(|| "The user denied this call.".to_owned()))
            }
            _ => Approval::deny("Nobody answered within an hour, so the call was denied."),
        });
        approval.boxed()
    })
}

async fn decision(link: Link, request: PendingApproval) -> Result<Decision, BusError> {
    loop {
        match link.verdict(request.id.clone()).await? {
            Verdict::Given(decision) => return Ok(decision),
            Verdict::Unheard => link.request_approval(request.clone()).await?,
            Verdict::Pending => tokio::time::sleep(LOOK_EVERY).await,
        }
    }
}
