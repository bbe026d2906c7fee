//! Typed questions to whichever process now offers a service.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use futures::FutureExt;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Bus, BusError, encode};

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const VACANCY_DELAY: Duration = Duration::from_millis(200);

/// A service that answers `Q`s with `A`s. A question may be asked many times, so repeating one must be harmless.
pub struct Service<Q, A> {
    name: &'static str,
    types: PhantomData<fn(Q) -> A>,
}

impl<Q, A> Service<Q, A>
where
    Q: Serialize + DeserializeOwned + Sync + 'static,
    A: Serialize + DeserializeOwned + 'static,
{
    /// The name holds the version of the messages, so that builds that would misread each other do not meet.
    pub const fn named(name: &'static str) -> Self {
        Self { name, types: PhantomData }
    }

    /// Asks until there is an answer, through any change of who gives it. It fails only with the lease.
    pub async fn ask(&self, bus: &dyn Bus, question: &Q) -> Result<A, BusError> {
        let (question, mut wait) = (encode(question), FIRST_WAIT);
        loop {
            match tokio::time::timeout(wait, bus.ask(self.name, question.clone())).await {
                Ok(Ok(Some(answer))) => {
                    return serde_json::from_slice(&answer).map_err(|cause| BusError::Damaged {
                        name: self.name.to_owned(),
                        line: 1,
                        cause: cause.to_string(),
                    });
                }
                Ok(Ok(None)) => tokio::time::sleep(VACANCY_DELAY).await,
                Ok(Err(error)) => return Err(error),
                Err(_) => wait = LONGEST_WAIT.min(wait * 2),
            }
        }
    }

    /// Answers questions, side by side, until it is dropped or the lease is lost. `None` means "ask again".
    pub async fn serve<F: Future<Output = Option<A>> + Send + 'static>(
        &self,
        bus: &dyn Bus,
        answer: impl Fn(Q) -> F + Send + Sync + 'static,
    ) {
        let handler = move |question: bytes::Bytes| {
            let answering = serde_json::from_slice(&question).ok().map(&answer);
            async { Some(encode(&answering?.await?)) }.boxed()
        };
        bus.serve(self.name, Arc::new(handler)).await;
    }
}
