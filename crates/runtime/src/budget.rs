//! Where agents get leave to spend.

use async_trait::async_trait;
use fleet_budget::{Answer, Command, Hold, HoldRequest, Spend};
use fleet_coordinator::{Coordinator, Unavailable};
use fleet_protocol::{HoldId, ScopeId};

/// A coordinator, in this process or another.
#[async_trait]
pub trait Budget: Send + Sync {
    /// Asks for a hold, and waits for as long as the request queues. A caller that gives up must close the hold.
    async fn hold(&self, request: HoldRequest) -> Result<Answer, Unavailable>;

    /// Carries out any other command, and waits until the ledger has it.
    async fn send(&self, command: Command) -> Result<(), Unavailable>;

    /// What a scope has spent since it began.
    async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable>;

    /// The newest holds whose cost was never learnt.
    async fn unconfirmed(&self) -> Result<Vec<(HoldId, Hold)>, Unavailable>;
}

#[async_trait]
impl Budget for Coordinator {
    async fn hold(&self, request: HoldRequest) -> Result<Answer, Unavailable> {
        Coordinator::hold(self, request).await
    }

    async fn send(&self, command: Command) -> Result<(), Unavailable> {
        Coordinator::send(self, command).await
    }

    async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable> {
        Coordinator::spend(self, scope).await
    }

    async fn unconfirmed(&self) -> Result<Vec<(HoldId, Hold)>, Unavailable> {
        Ok(self.statement().await?.unconfirmed)
    }
}
