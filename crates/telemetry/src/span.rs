//! Spans that are timed in memory, and the place in a trace that a task is at.

use std::{fmt::Display, sync::Arc, time::Duration};

use fleet_protocol::Trace;
use opentelemetry::{
    Context, Value,
    trace::{SpanContext, SpanId, Status, TraceContextExt, TraceFlags, TraceState},
};
use opentelemetry_sdk::{
    error::OTelSdkResult,
    trace::{SpanData, SpanProcessor},
};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::{export::Outbox, traces::traces};

/// Stands for the top of a trace on the way through the SDK, which would begin another for a parent of 0.
const TOP: u64 = u64::MAX;

tokio::task_local! {
    static PLACE: Option<Trace>;
}

/// Runs `work` with `place` as its [`current`] one.
pub fn within<F: Future>(place: Option<Trace>, work: F) -> impl Future<Output = F::Output> {
    PLACE.scope(place, work)
}

/// What this task's spans hang under.
pub fn current() -> Option<Trace> {
    PLACE.try_get().ok().flatten()
}

/// Runs `work` in a span, which fails if it does.
pub async fn step<T, E: Display>(
    name: &str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let span = Span::start(name);
    work.await.inspect_err(|error| span.fail("failed", error))
}

/// A span that ends when it is dropped. Outside a trace it does nothing.
pub struct Span(tracing::Span);

impl Span {
    /// Starts one under the [`current`] place.
    pub fn start(name: impl Display) -> Self {
        Self::under(current(), name)
    }

    /// Starts one under `parent`.
    pub fn under(parent: Option<Trace>, name: impl Display) -> Self {
        let Some((parent, traces)) = parent.zip(traces()) else {
            return Self(tracing::Span::none());
        };
        let worker = traces.worker.get().map(|name| &**name);
        let span = tracing::dispatcher::with_default(
            &traces.dispatch,
            || tracing::info_span!(parent: None, "", otel.name = %name, fleet.worker = worker),
        );
        let _ = span.set_parent(context_of(parent));
        Self(span)
    }

    /// Sets an attribute.
    pub fn set(&self, key: &'static str, value: impl Into<Value>) {
        self.0.set_attribute(key, value);
    }

    /// Sets an attribute that may quote a prompt or a tool's input, if the operator asked for those.
    pub fn set_content(&self, key: &'static str, text: &str) {
        if crate::content::is_wanted() {
            self.set(key, crate::content::clipped(text));
        }
    }

    /// Marks it as failed. `kind` is one of a few words.
    pub fn fail(&self, kind: &'static str, message: impl Display) {
        self.set("error.type", kind);
        self.0.set_status(Status::error(message.to_string()));
    }

    /// Its own place, for work that follows from it.
    pub fn place(&self) -> Option<Trace> {
        place_of(&self.0.context())
    }
}

pub(crate) fn span_context(Trace { id, span, is_sampled }: Trace) -> SpanContext {
    let (span, flags) = (if span == 0 { TOP } else { span }, TraceFlags::new(is_sampled.into()));
    SpanContext::new(id.into(), span.into(), flags, false, TraceState::NONE)
}

pub(crate) fn context_of(place: Trace) -> Context {
    Context::new().with_remote_span_context(span_context(place))
}

pub(crate) fn place_of(context: &Context) -> Option<Trace> {
    let span = context.span();
    Some(span.span_context()).filter(|span| span.is_valid()).map(|span| Trace {
        id: u128::from_be_bytes(span.trace_id().to_bytes()),
        span: u64::from_be_bytes(span.span_id().to_bytes()),
        is_sampled: span.is_sampled(),
    })
}

/// Hands the SDK's spans to the outbox, which lasts as long as the process.
#[derive(Debug)]
pub(crate) struct Processor(pub(crate) Arc<Outbox>);

impl SpanProcessor for Processor {
    fn on_start(&self, _: &mut opentelemetry_sdk::trace::Span, _: &Context) {}

    fn on_end(&self, mut span: SpanData) {
        if span.parent_span_id == TOP.into() {
            span.parent_span_id = SpanId::INVALID;
        }
        self.0.push(span);
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.hurry();
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        self.force_flush()
    }
}
