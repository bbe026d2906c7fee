//! One attempt's way to the fleet's ledger.

use std::sync::Arc;

use async_trait::async_trait;
use fleet_budget::{
    Answer, Catalog, Closing, Command, Hold, HoldRequest, SMALLEST_MAX_TOKENS, Spend,
};
use fleet_docket::Review;
use fleet_protocol::{HoldId, Money, ScopeId};
use fleet_registry::Link;
use fleet_review::lasting_part;
use fleet_runtime::{Budget, Unavailable};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::Shift;

/// A call that a team's, a repository's or the fleet's limit refused.
#[derive(Clone)]
pub(crate) struct Shortage {
    pub(crate) scope: ScopeId,
    pub(crate) reason: String,
    pub(crate) needed: Money,
}

/// Puts a review's own scopes under its name, and has every call pay from the shared ones too.
pub(crate) struct Purse {
    link: Link,
    catalog: Arc<Catalog>,
    stop: CancellationToken,
    whole: ScopeId,
    attempt: ScopeId,
    shared: [ScopeId; 3],
    /// The one that needs the most room.
    shortage: Mutex<Option<Shortage>>,
}

/// The colon keeps it apart from the reviewers' scopes, whose names cannot hold one.
pub(crate) fn attempt_scope(review: &Review, attempt: u32) -> ScopeId {
    review.scope().part(format!("attempt:{attempt}"))
}

impl Purse {
    pub(crate) fn new(shift: &Shift, review: &Review) -> Self {
        Self {
            link: shift.link.clone(),
            catalog: shift.shop.config.catalog.clone(),
            stop: shift.stop.clone(),
            whole: review.scope(),
            attempt: attempt_scope(review, review.attempts),
            shared: review.shared_scopes(),
            shortage: Mutex::default(),
        }
    }

    pub(crate) fn shortage(&self) -> Option<Shortage> {
        self.shortage.lock().clone()
    }

    fn in_ledger(&self, scope: &ScopeId) -> ScopeId {
        match lasting_part(scope) {
            Some(part) => ScopeId::new(format!("{}{part}", self.whole)),
            None => self.attempt.part(scope),
        }
    }

    /// A shared scope's refusal opens with its name.
    fn note(&self, request: &HoldRequest, reason: &str) -> Option<()> {
        let scope = self.shared.iter().find(|it| reason.split(' ').next() == Some(it.as_str()))?;
        let fewest = request.at_least.unwrap_or(SMALLEST_MAX_TOKENS).min(request.max_tokens);
        let needed =
            self.catalog.price(&request.model).ok()?.ceiling(request.input_tokens).at(fewest);
        let mut largest = self.shortage.lock();
        if largest.as_ref().is_none_or(|largest| largest.needed < needed) {
            *largest = Some(Shortage { scope: scope.clone(), reason: reason.to_owned(), needed });
        }
        Some(())
    }
}

#[async_trait]
impl Budget for Purse {
    /// A worker that drains grants nothing, so each step stops after its call and goes on elsewhere with nothing lost.
    async fn hold(&self, mut request: HoldRequest) -> Result<Answer, Unavailable> {
        let own = request.shared_scopes.iter().map(|scope| self.in_ledger(scope));
        request.shared_scopes = own.chain(self.shared.iter().cloned()).collect();
        request.run = self.in_ledger(&request.run);
        let Some(answer) = self.stop.run_until_cancelled(self.link.hold(request.clone())).await
        else {
            self.link.send(Command::Close(request.id, Closing::Released)).await?;
            return Ok(Answer::Refused("its worker is stopping".to_owned()));
        };
        if let Ok(Answer::Refused(reason)) = &answer {
            self.note(&request, reason);
        }
        answer
    }

    async fn send(&self, command: Command) -> Result<(), Unavailable> {
        let command = match command {
            Command::Limit(scope, limit) => Command::Limit(self.in_ledger(&scope), limit),
            other => other,
        };
        self.link.send(command).await
    }

    async fn spend(&self, scope: &ScopeId) -> Result<Spend, Unavailable> {
        self.link.spend(&self.in_ledger(scope)).await
    }

    async fn unconfirmed(&self) -> Result<Vec<(HoldId, Hold)>, Unavailable> {
        self.link.unconfirmed().await
    }
}
