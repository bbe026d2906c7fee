//! Model calls.

use fleet_protocol::{CallError, Moment, Money, Recourse, Reply};
use opentelemetry::{Array, Value};

use super::{AgentWatch, Unconfirmed, abandoned, with_usage};
use crate::{Past, content, log, metrics};

impl AgentWatch {
    /// Ends the open call, and gives its span if that is to be exported. A cost that is unknown is the ledger's.
    fn end_call(
        &mut self,
        (sent, ended): (Option<Moment>, Moment),
        cost: Option<Money>,
        unconfirmed: &Unconfirmed,
    ) -> Option<Past> {
        let (position, planned) = self.call.take()?;
        let counted = cost.or_else(|| unconfirmed.get(&position).copied()).unwrap_or_default();
        let stint = self.stint.as_mut()?;
        stint.cost += counted;
        let (parent, name) = (self.exporting()?, format!("chat {}", self.model));
        let span = Past::new(parent, &position.to_string(), name, sent.unwrap_or(planned), ended);
        let span = self
            .with_model(span.of_client(), "chat")
            .with_some("gen_ai.conversation.id", self.conversation())
            .with("gen_ai.request.stream", true)
            .with_some("fleet.cost_is_unconfirmed", cost.is_none().then_some(true));
        Some(span.costing(counted))
    }

    pub(super) fn replied(
        &mut self,
        at: Moment,
        reply: &Reply,
        cost: Option<Money>,
        duration_ms: u64,
        unconfirmed: &Unconfirmed,
    ) {
        let usage = reply.usage.unwrap_or_default();
        self.stint.iter_mut().for_each(|stint| stint.usage += usage);
        if self.is_news {
            metrics::model_replied(&self.model, &usage, cost.unwrap_or_default(), duration_ms);
        }
        let sent = Moment(at.0.saturating_sub(duration_ms));
        let Some(span) = self.end_call((Some(sent), at), cost, unconfirmed) else { return };
        let reason = serde_json::json!(reply.stop_reason).as_str().unwrap_or_default().to_owned();
        let said = || content::messages("assistant", &reply.content, Some(&reason));
        with_usage(span, &usage)
            .with("gen_ai.response.id", reply.id.clone())
            .with("gen_ai.response.model", reply.model.clone())
            .with_some("gen_ai.output.messages", content::is_wanted().then(said))
            .with(
                "gen_ai.response.finish_reasons",
                Value::Array(Array::String(vec![reason.into()])),
            )
            .with_some("fleet.request_id", reply.request_id.clone())
            .export();
    }

    pub(super) fn failed(
        &mut self,
        at: Moment,
        error: &CallError,
        recourse: &Recourse,
        unconfirmed: &Unconfirmed,
    ) {
        // It never got its hold, which the wait for the budget shows.
        if *error == CallError::unsent(&error.message) && *recourse == Recourse::Replan {
            self.call = None;
            return;
        }
        let kind = match error.status {
            Some(429) => "rate_limited",
            Some(529) => "overloaded",
            Some(401 | 403) => "unauthorized",
            _ if error.maybe_billed => "lost",
            _ => "failed",
        };
        if let Recourse::Retry { delay_ms, .. } = recourse {
            self.retry_delay_ms = *delay_ms;
        }
        if self.is_news {
            let is_retried = matches!(recourse, Recourse::Retry { .. });
            metrics::model_failed(&self.model, kind, is_retried);
            log::warn(self.place(), format_args!("a call of agent {} failed: {error}", self.agent));
        }
        let cost = (!error.maybe_billed).then_some(Money::ZERO);
        if let Some(span) = self.end_call((None, at), cost, unconfirmed) {
            let status = error.status.map(i64::from);
            span.with_some("http.response.status_code", status).failed(kind, error).export();
        }
    }

    /// The failure that a later run records for the call then has no span, so its cost is counted once.
    pub(super) fn abandon_call(&mut self, at: Moment, unconfirmed: &Unconfirmed) {
        if let Some(span) = self.end_call((None, at), None, unconfirmed) {
            abandoned(span).export();
        }
    }
}
