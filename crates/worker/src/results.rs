//! Storing a root's result and patch, and asking the registry to make them the attempt's.

use fleet_budget::{Catalog, Spend};
use fleet_protocol::{Ending, FailureKind, Outcome, ScopeId, Ticket};
use fleet_registry::{Conclusion, Document, Link};
use fleet_runtime::Budget;
use fleet_sdk::served::Story;
use uuid::Uuid;

use crate::{sites::Cause, workspace::Workspace};

/// It gives up only with the lease, and then another worker gets the ticket.
pub(crate) async fn conclude(
    link: &Link,
    catalog: &Catalog,
    ticket: &Ticket,
    outcome: &Outcome,
    workspace: Option<&Workspace>,
) -> Option<()> {
    let (root, name) = (&ticket.agent, Uuid::new_v4().to_string());
    let spend = link.spend(&ScopeId::session(root)).await.ok()?;
    let stored = Box::pin(store(link, catalog, ticket, outcome, workspace, &spend, &name)).await;
    let conclusion = stored.unwrap_or_else(|cause| Conclusion {
        cost: spend.total(),
        ..Conclusion::bare(unstored("result", &cause), true)
    });
    if !link.conclude((root.clone(), ticket.run.id.clone(), conclusion)).await.ok()? {
        Document::result(root, &name).remove(&*link.0).await.ok()?;
        Document::patch(root, &name).remove(&*link.0).await.ok()?;
    }
    Some(())
}

/// Work that nobody can fetch is no success.
fn unstored(what: &str, cause: &Cause) -> Ending {
    Ending::Failed(FailureKind::Crashed, format!("The run's {what} cannot be stored: {cause}"))
}

async fn store(
    Link(bus): &Link,
    catalog: &Catalog,
    Ticket { agent: root, run, .. }: &Ticket,
    outcome: &Outcome,
    workspace: Option<&Workspace>,
    spend: &Spend,
    name: &str,
) -> Result<Conclusion, Cause> {
    let (mut patch, mut outcome) = (None, outcome.clone());
    if let Some(workspace) = workspace {
        match workspace.patch().await {
            Ok(changes) => patch = changes,
            Err(cause) => outcome.ending = unstored("changes", &cause),
        }
    }
    if let Some(patch) = &patch {
        Document::patch(root, name).write(&**bus, patch).await?;
    }
    let account = Story::account(&**bus, (root, &run.id), &outcome, spend, catalog).await?;
    Document::result(root, name).write(&**bus, &serde_json::to_value(account.result)?).await?;
    Ok(Conclusion {
        ending: outcome.ending,
        result: Some(name.to_owned()),
        has_patch: patch.is_some(),
        is_unfinished: account.is_unfinished,
        cost: spend.total(),
        records: account.records,
    })
}
