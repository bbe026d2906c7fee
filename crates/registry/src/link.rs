//! Everything that can be asked of the coordinator, for those who ask and for the one who answers.

use std::sync::Arc;

use async_trait::async_trait;
use fleet_api::{
    Ceiling, Decision, Holder, PendingApproval, RunFilter, TokenInfo, WorkerInfo, Workers,
};
use fleet_budget::{Answer, Command, Hold, HoldRequest, Limit, Spend, Statement, Trend};
use fleet_bus::{Bus, BusError, Service};
use fleet_coordinator::Unavailable;
use fleet_protocol::{AgentId, Ending, HoldId, ScopeId};
use fleet_runtime::Budget;
use futures::{FutureExt, future::BoxFuture};

use crate::{Act, Conclusion, Refusal, Run, Target, Verdict, leader::Desk};

/// A process's way to the coordinator, whichever process that is. Each call waits for as long as there is none, and
/// fails only when this process has lost its lease.
#[derive(Clone)]
pub struct Link(pub Arc<dyn Bus>);

/// Each line gives [`Link`] a method, which is answered by the method of that name on the `desk` or in the `book`.
macro_rules! services {
    ($($(#[$doc:meta])* $by:ident $name:ident($question:ty) -> $answer:ty;)*) => {
        impl Link {
            $($(#[$doc])*
            pub async fn $name(&self, question: $question) -> Result<$answer, BusError> {
                let service = Service::named(concat!("v1-", stringify!($name)));
                service.ask(&*self.0, &question).await
            })*
        }

        /// One future for each service, which answers until it is dropped.
        pub(crate) fn services<'a>(bus: &'a dyn Bus, desk: &'a Desk) -> Vec<BoxFuture<'a, ()>> {
            vec![$(async move {
                let (service, desk) = (Service::named(concat!("v1-", stringify!($name))), desk.clone());
                let answer = move |question: $question| {
                    let desk = desk.clone();
                    async move { services!(@$by desk $name question) }
                };
                Service::<$question, $answer>::serve(&service, bus, answer).await;
            }.boxed()),*]
        }
    };
    (@book $desk:ident $name:ident $question:ident) => { $desk.with_book(move |book| book.$name($question)).await };
    (@desk $desk:ident $name:ident $question:ident) => { $desk.$name($question).await };
}

services! {
    /// Asks for a hold.
    desk request_hold(HoldRequest) -> Answer;
    /// Carries out any other command of the ledger.
    desk command(Command) -> ();
    /// What each of these scopes has spent.
    desk spends(Vec<ScopeId>) -> Vec<Spend>;
    /// Where the budget stands.
    desk statement(()) -> Statement;
    /// How spend has grown against each limit: of these scopes, or of all.
    desk trends(Option<Vec<ScopeId>>) -> Vec<Trend>;
    /// Sets the fleet's limit, unless a server's flags last gave this very one. So a restart undoes no live change.
    desk configure(Limit) -> ();

    /// Accepts a run, and gives its id or that of the run that had its idempotency key.
    book accept(Run) -> Result<AgentId, Refusal>;
    /// One run.
    book run(Target) -> Result<Run, Refusal>;
    /// A page of runs, and where the next begins.
    book runs(RunFilter) -> (Vec<Run>, Option<u64>);
    /// Queues the prompt with this id.
    book add_prompt((Target, String)) -> Result<(), Refusal>;
    /// Takes a run up again, if it is resumable and has this many conclusions.
    book resume((Target, usize)) -> Result<(), Refusal>;
    /// Notes that an admin has set a run's limit, or removed it.
    book note_admins_limit((Target, bool)) -> Result<(), Refusal>;
    /// Stops a run.
    book cancel(Target) -> Result<(), Refusal>;
    /// Says whether the worker of this name may run this attempt.
    book start((AgentId, ScopeId, String)) -> bool;
    /// Ends an attempt, and says whether this is its one conclusion.
    book conclude((AgentId, ScopeId, Conclusion)) -> bool;

    /// Tells that a joined run is alive, and perhaps fetches its order to stop.
    book hear_join((Target, bool)) -> Result<Run, Refusal>;
    /// Ends a joined run.
    book end_join((Target, Ending)) -> Result<(), Refusal>;

    /// Puts a call before people.
    book request_approval(PendingApproval) -> ();
    /// What they said. A request that is not asked after is dropped.
    book verdict(String) -> Verdict;
    /// The calls that wait, of one team or of all.
    book approvals(Option<String>) -> Vec<PendingApproval>;
    /// Answers one.
    book decide((Target, Decision)) -> Result<(), Refusal>;

    /// What people have done to a run since they started it, oldest first.
    book acts(AgentId) -> Vec<Act>;

    /// Whom the token with this hash speaks for.
    book holder(String) -> Option<Holder>;
    /// Stores a token by its hash.
    book add_token((String, TokenInfo)) -> Result<(), Refusal>;
    /// Revokes the token with this id.
    book revoke_token(String) -> ();
    /// The stored tokens.
    book tokens(()) -> Vec<TokenInfo>;

    /// The most that a run may do.
    book ceiling(()) -> Ceiling;
    /// A worker's heartbeat.
    book hear_worker(WorkerInfo) -> ();
    /// The workers and their queue.
    book workers(()) -> Workers;
}

fn unavailable(error: BusError) -> Unavailable {
    Unavailable::Ledger(error.into())
}

#[async_trait]
impl Budget for Link {
    async fn hold(&self, request: HoldRequest) -> Result<Answer, Unavailable> {
        self.request_hold(request).await.map_err(unavailable)
    }

    async fn send(&self, command: Command) -> Result<(), Unavailable> {
        self.command(command).await.map_err(unavailable)
    }

    async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable> {
        Ok(self.spends(vec![scope.clone()]).await.map_err(unavailable)?.pop().unwrap_or_default())
    }

    async fn unconfirmed(&self) -> Result<Vec<(HoldId, Hold)>, Unavailable> {
        Ok(self.statement(()).await.map_err(unavailable)?.unconfirmed)
    }
}
