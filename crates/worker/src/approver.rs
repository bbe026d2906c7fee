//! Puts a call that needs approval before the people who use the API.

use std::{sync::Arc, time::Duration};

use fleet_api::{Decision, PendingApproval};
use fleet_bus::BusError;
use fleet_protocol::AgentId;
use fleet_registry::{Link, Verdict};
use fleet_runtime::{Approval, ApprovalRequest, Approver};
use futures::FutureExt;
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

const PATIENCE: Duration = Duration::from_secs(3_600);
const LOOK_EVERY: Duration = Duration::from_millis(400);

pub(crate) fn through(link: Link, run: AgentId) -> Approver {
    Arc::new(move |ApprovalRequest { tool_name, input, agent_id, reason, tool_use_id, .. }| {
        let agent = agent_id.map(|agent| agent.to_string());
        // The next worker asks under the same id, so an answer that is given during a move counts.
        let call = json!([run, agent, tool_use_id, tool_name]).to_string();
        let id = Uuid::from_slice(&Sha256::digest(call)[..16]).unwrap_or_default().to_string();
        let request = PendingApproval {
            id,
            run: run.to_string(),
            agent,
            tool_use_id,
            tool_name,
            input,
            reason,
        };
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
    link.request_approval(request.clone()).await?;
    loop {
        match link.verdict(request.id.clone()).await? {
            Verdict::Given(decision) => return Ok(decision),
            Verdict::Unheard => link.request_approval(request.clone()).await?,
            Verdict::Pending => tokio::time::sleep(LOOK_EVERY).await,
        }
    }
}
