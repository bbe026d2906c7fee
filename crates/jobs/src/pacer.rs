//! The forges' rate limits, which the docket keeps for all workers.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use fleet_bus::Bus;
use fleet_docket::desk;
use fleet_forge::{ForgeError, Pacer};

/// Every request asks it first, so a worker that has lost its lease sends none.
pub(crate) struct Shared(pub(crate) Arc<dyn Bus>);

#[async_trait]
impl Pacer for Shared {
    async fn turn(&self, server: &str, creates: bool) -> Result<Duration, ForgeError> {
        let turn = desk::TURN.ask(&*self.0, &(server.to_owned(), creates)).await;
        turn.map_err(|error| ForgeError::Blocked(error.to_string()))
    }

    async fn pause(&self, server: &str, pause: Duration) {
        let _ = desk::PAUSE.ask(&*self.0, &(server.to_owned(), pause)).await;
    }
}
