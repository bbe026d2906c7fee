//! Spans that are made from what was stored.

use std::{
    borrow::Cow,
    fmt::Display,
    time::{Duration, SystemTime},
};

use fleet_protocol::{Ending, Halt, Moment, Money, Trace};
use opentelemetry::{
    InstrumentationScope, KeyValue, Value,
    trace::{SpanKind, Status},
};
use opentelemetry_sdk::trace::SpanData;

use crate::{span::span_context, traces::traces};

/// A span that has ended. Whoever makes it from the same record makes the same span, id included.
#[must_use]
pub struct Past(SpanData);

impl Past {
    /// The span at `parent.child(key)`.
    pub fn new(
        parent: Trace,
        key: &str,
        name: impl Into<Cow<'static, str>>,
        start: Moment,
        end: Moment,
    ) -> Self {
        let time = |moment: Moment| SystemTime::UNIX_EPOCH + Duration::from_millis(moment.0);
        Self(SpanData {
            span_context: span_context(parent.child(key)),
            parent_span_id: parent.span.into(),
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: name.into(),
            start_time: time(start.min(end)),
            // A moment is a whole millisecond, and children that are timed more finely must fit.
            end_time: time(end) + Duration::from_micros(999),
            attributes: Vec::with_capacity(16),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: InstrumentationScope::builder("fleet").build(),
        })
    }

    pub(crate) fn of_client(self) -> Self {
        Self(SpanData { span_kind: SpanKind::Client, ..self.0 })
    }

    /// Adds an attribute.
    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.0.attributes.push(KeyValue::new(key, value));
        self
    }

    /// Adds an attribute, if it is known.
    pub fn with_some(mut self, key: &'static str, value: Option<impl Into<Value>>) -> Self {
        self.0.attributes.extend(value.map(|value| KeyValue::new(key, value)));
        self
    }

    /// Adds a count.
    pub(crate) fn with_count(self, key: &'static str, count: u64) -> Self {
        self.with(key, i64::try_from(count).unwrap_or(i64::MAX))
    }

    /// Adds what it cost.
    pub fn costing(self, cost: Money) -> Self {
        self.with("fleet.cost_usd", cost.dollars())
    }

    /// Marks it as failed. `kind` is one of a few words.
    pub fn failed(mut self, kind: impl Into<Value>, message: impl Display) -> Self {
        self.0.status = Status::error(message.to_string());
        self.with("error.type", kind)
    }

    /// Adds how an agent or a run ended. A hook's reason is left out, as it may quote anything.
    pub fn ending(self, ending: &Ending) -> Self {
        let span = self.with("fleet.ending", ending.kind());
        match ending {
            Ending::Completed | Ending::Halted(Halt::ByHook(_)) => span,
            _ => span.failed(ending.kind(), ending),
        }
    }

    /// Queues it for the collector, if there is one.
    pub fn export(self) {
        if let Some(traces) = traces() {
            traces.outbox.push(self.0);
        }
    }
}
