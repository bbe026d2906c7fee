//! Runs on their submitters' own machines. Whatever they ask for is named and paid for under their own run.

use std::time::Duration;

use fleet_api::{Created, JoinedAnswer, JoinedHold, JoinedNews, JoinedOrders, NewJoin};
use fleet_budget::{Command, HoldRequest, Limit};
use fleet_protocol::{AgentId, Ending, Halt, HoldId, ScopeId};
use fleet_registry::Run;
use serde_json::json;

use crate::{
    access::{Caller, hash},
    budget,
    problem::Problem,
    runs,
};

/// How long a request for a hold waits here before its asker is told to ask again.
const HOLD_WAIT: Duration = Duration::from_secs(10);

const MAX_NAME_BYTES: usize = 256;
const MAX_REASON_BYTES: usize = 1_024;

pub(crate) async fn join(caller: Caller, new: NewJoin) -> Result<Created, Problem> {
    let repository = new.repository.as_deref().map(budget::repository).transpose()?;
    let run = Run { repository, ..runs::draft(&caller, &new.title, &json!(new))? };
    let id = caller.link.accept(run).await??;
    if let Some(most) = caller.server.ceiling.run_budget {
        let scope = ScopeId::session(&id);
        caller.link.command(Command::Limit(scope, Limit::forever(most))).await?;
    }
    Ok(Created { id: id.to_string() })
}

fn check_length(name: &str) -> Result<(), Problem> {
    if name.len() > MAX_NAME_BYTES {
        return Err(Problem::bad(format!("a name has at most {MAX_NAME_BYTES} bytes")));
    }
    Ok(())
}

fn under(run: &Run, HoldId { agent, position }: &HoldId) -> HoldId {
    HoldId { agent: AgentId::new(format!("{}.{agent}", run.id)), position: *position }
}

pub(crate) async fn hold(
    caller: Caller,
    JoinedHold { request }: JoinedHold,
) -> Result<JoinedAnswer, Problem> {
    check_length(request.id.agent.as_str())?;
    check_length(&request.model)?;
    let run = caller.link.hear_join((caller.target(), false)).await??;
    if run.halt.is_some() {
        return Err(Problem::conflict("The run was cancelled in the fleet"));
    }
    let request = HoldRequest {
        id: under(&run, &request.id),
        run: run.attempt().part(&hash(request.run.as_str())[..16]),
        shared_scopes: run.shared_scopes(),
        ..request
    };
    let answer = tokio::time::timeout(HOLD_WAIT, caller.link.request_hold(request)).await;
    Ok(JoinedAnswer { answer: answer.ok().transpose()? })
}

pub(crate) async fn hear(caller: Caller, news: JoinedNews) -> Result<JoinedOrders, Problem> {
    let (link, fetches) = (&caller.link, matches!(news, JoinedNews::Alive));
    let run = link.hear_join((caller.target(), fetches)).await??;
    match news {
        JoinedNews::Alive => {}
        JoinedNews::Closed(hold, closing) => {
            check_length(hold.agent.as_str())?;
            link.command(Command::CloseWithin(under(&run, &hold), closing)).await?
        }
        JoinedNews::Ended(mut ending) => {
            if let Ending::Failed(_, text)
            | Ending::Halted(Halt::Budget(text) | Halt::ByHook(text)) = &mut ending
            {
                text.truncate(text.floor_char_boundary(MAX_REASON_BYTES));
            }
            link.end_join((caller.target(), ending)).await??
        }
    }
    Ok(JoinedOrders { halt: run.halt })
}
