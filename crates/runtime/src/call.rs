//! One model call: wait, hold, send.

use std::time::Duration;

use fleet_agent::{Call, CallEnd};
use fleet_budget::{Answer, HoldRequest};
use fleet_coordinator::Unavailable;
use fleet_protocol::{CallError, News, Reply, Request};
use fleet_telemetry::{Span, metrics};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{Ports, slot::Slot};

/// A count is an estimate, so a hold allows this many percent and this many tokens more.
const COUNT_MARGIN_PERCENT: u64 = 10;
const COUNT_MARGIN_TOKENS: u64 = 512;

/// The two moments at which a call can be given up.
#[derive(Clone, Default)]
pub(crate) struct Brakes {
    pub(crate) unsent: CancellationToken,
    pub(crate) stream: CancellationToken,
}

pub(crate) async fn make(
    ports: &Ports,
    call: Call,
    stream_events: bool,
    brakes: Brakes,
    slot: &mut Slot,
) -> Result<CallEnd, Unavailable> {
    let Call { delay_ms, hold, request } = call;
    let wait_and_hold = async {
        if delay_ms > 0 {
            tokio::time::sleep(Duration::from_millis(delay_ms)).await;
        }
        let (span, asked) = (Span::start("budget wait"), Instant::now());
        let answer = obtain(ports, hold.clone(), &request).await;
        if let Ok(Answer::Refused(reason)) = &answer {
            span.fail("over_budget", reason);
        }
        metrics::budget_answered(asked.elapsed(), matches!(answer, Ok(Answer::Refused(_))));
        answer
    };
    let in_a_slot = async {
        slot.take().await;
        slot.stall_during(wait_and_hold).await
    };
    let answer = match brakes.unsent.run_until_cancelled(Box::pin(in_a_slot)).await {
        Some(Err(Unavailable::Remote(cause))) => {
            return Ok(CallEnd::Failed(CallError::unsent(cause)));
        }
        answer => answer.transpose()?,
    };
    let max_tokens = match answer {
        Some(Answer::Granted(max_tokens)) => max_tokens,
        Some(Answer::Refused(reason)) => return Ok(CallEnd::Refused(reason)),
        Some(Answer::Unpriced(error)) => {
            return Ok(CallEnd::Failed(CallError::unsent(error.to_string())));
        }
        // A ledger can outlive a pruned journal whose name is now used again.
        Some(Answer::Stale | Answer::Tighten) => {
            return Ok(CallEnd::Withdrawn("The ledger has closed a hold of this name"));
        }
        None => return Ok(CallEnd::Withdrawn("Stopped before the call was sent")),
    };
    let sent = Instant::now();
    let sending = Box::pin(send(ports, &hold, &request, max_tokens, stream_events));
    Ok(match brakes.stream.run_until_cancelled(sending).await {
        Some(Ok(reply)) => CallEnd::Replied {
            reply,
            max_tokens,
            duration_ms: u64::try_from(sent.elapsed().as_millis()).unwrap_or(u64::MAX),
        },
        Some(Err(error)) => CallEnd::Failed(error),
        None => CallEnd::Failed(CallError::lost("Stopped during the call")),
    })
}

async fn obtain(
    ports: &Ports,
    mut hold: HoldRequest,
    request: &Request,
) -> Result<Answer, Unavailable> {
    let answer = ports.budget.hold(hold.clone()).await?;
    if answer != Answer::Tighten {
        return Ok(answer);
    }
    // Not every gateway counts tokens, and some answer 0. The loose bound is safe without them.
    if let Ok(counted @ 1..) = Box::pin(ports.model.count_tokens(request)).await {
        let with_margin =
            counted.saturating_add(counted / 100 * COUNT_MARGIN_PERCENT + COUNT_MARGIN_TOKENS);
        hold.input_tokens = hold.input_tokens.min(with_margin);
    }
    ports.budget.hold(HoldRequest { can_tighten: false, ..hold }).await
}

async fn send(
    ports: &Ports,
    hold: &HoldRequest,
    request: &Request,
    max_tokens: u64,
    stream_events: bool,
) -> Result<Reply, CallError> {
    let mut stream = ports.model.call(request, max_tokens).await?;
    let mut next = stream.next_event().await?;
    if next.is_some() {
        ports.bus.publish(&hold.run, News::ReplyBegan(hold.id.agent.clone())).await;
    }
    while let Some(event) = next.filter(|_| stream_events) {
        ports.bus.publish(&hold.run, News::Streamed(hold.id.agent.clone(), event)).await;
        next = stream.next_event().await?;
    }
    stream.finish().await
}
