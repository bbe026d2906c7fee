//! A fleet in one process that draws on a larger fleet's budget. A call needs a hold in both ledgers.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use fleet_api::{
    Client, ClientError, Created, JoinedAnswer, JoinedHold, JoinedNews, JoinedOrders, NewJoin,
};
use fleet_budget::{Answer, Command, Hold, HoldRequest, Spend};
use fleet_coordinator::{Coordinator, Unavailable};
use fleet_protocol::{Ending, Halt, HoldId, ScopeId};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::Budget;

const BEAT_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Joined {
    local: Coordinator,
    fleet: Client,
    path: String,
    /// The ends of calls, on their way. One that never arrives leaves its whole hold counted as spent.
    reports: Mutex<JoinSet<()>>,
    is_cut_off: AtomicBool,
}

impl Joined {
    pub(crate) async fn join(
        local: Coordinator,
        fleet: &Client,
        run: &NewJoin,
    ) -> Result<Self, ClientError> {
        let Created { id } = fleet.post("/v1/joins", run).await?;
        let (fleet, path) = (fleet.clone().patient(), format!("/v1/joins/{id}"));
        Ok(Self { local, fleet, path, reports: Mutex::default(), is_cut_off: false.into() })
    }

    fn tell(&self, news: JoinedNews) -> impl Future<Output = Option<JoinedOrders>> + use<> {
        let (fleet, path) = (self.fleet.clone(), format!("{}/news", self.path));
        async move { fleet.post(&path, &news).await.ok() }
    }

    /// Tells the fleet that this process lives, until the fleet wants its agents stopped.
    pub(crate) async fn next_halt(&self) -> Halt {
        loop {
            tokio::time::sleep(BEAT_EVERY).await;
            if let Some(JoinedOrders { halt: Some(halt) }) = self.tell(JoinedNews::Alive).await {
                return halt;
            }
        }
    }

    pub(crate) async fn leave(&self, ending: Ending) {
        if !self.is_cut_off.load(Ordering::Relaxed) {
            let reports = std::mem::take(&mut *self.reports.lock());
            reports.join_all().await;
            self.tell(JoinedNews::Ended(ending)).await;
        }
    }
}

#[async_trait]
impl Budget for Joined {
    async fn hold(&self, request: HoldRequest) -> Result<Answer, Unavailable> {
        let max_tokens = match self.local.hold(request.clone()).await? {
            Answer::Granted(max_tokens) => max_tokens,
            other => return Ok(other),
        };
        let path = format!("{}/holds", self.path);
        let hold = JoinedHold { request: HoldRequest { max_tokens, ..request } };
        loop {
            let asked = self.fleet.post(&path, &hold).await;
            self.is_cut_off
                .store(matches!(asked, Err(ClientError::Unreachable(_))), Ordering::Relaxed);
            let JoinedAnswer { answer } =
                asked.map_err(|error| Unavailable::Remote(error.to_string()))?;
            if let Some(answer) = answer {
                return Ok(answer);
            }
        }
    }

    async fn send(&self, command: Command) -> Result<(), Unavailable> {
        // A rate limit is not passed on: it is this machine's key that met it.
        if let Command::Close(hold, closing) = &command {
            let telling = self.tell(JoinedNews::Closed(hold.clone(), *closing));
            let mut reports = self.reports.lock();
            while reports.try_join_next().is_some() {}
            reports.spawn(async { drop(telling.await) });
        }
        self.local.send(command).await
    }

    async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable> {
        self.local.spend(scope).await
    }

    async fn unconfirmed(&self) -> Result<Vec<(HoldId, Hold)>, Unavailable> {
        self.local.unconfirmed().await
    }
}
