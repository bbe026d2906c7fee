//! The process's one way to a collector, and the `OTEL_` variables that set it up.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use fleet_protocol::{Moment, Trace};
use opentelemetry::{
    Context, KeyValue,
    trace::{SpanKind, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    trace::{
        Config, IdGenerator, RandomIdGenerator, Sampler, SamplingDecision, SdkTracerProvider,
        ShouldSample,
    },
};
use tracing::{Dispatch, Level};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt};

use crate::{
    export::{Batching, Outbox},
    span,
};

/// How long an ending process waits for a silent collector, unless a timeout is set.
const LAST_WAIT: Duration = Duration::from_secs(1);

static TRACES: OnceLock<Traces> = OnceLock::new();

pub(crate) struct Traces {
    pub(crate) outbox: Arc<Outbox>,
    /// Fleet's own, so that a program that embeds it keeps its subscriber.
    pub(crate) dispatch: Dispatch,
    pub(crate) captures_content: bool,
    pub(crate) worker: OnceLock<Arc<str>>,
    sampler: Box<dyn ShouldSample>,
    last_wait: Duration,
}

pub(crate) fn traces() -> Option<&'static Traces> {
    TRACES.get()
}

/// A variable that keeps traces from being sent. Its value is not repeated, as it may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("no traces are sent: {0}: {1}")]
pub struct BadSetting(pub(crate) String, pub(crate) String);

struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    fn is(&self, name: &str, words: &[&str]) -> bool {
        self.0(name).is_some_and(|value| words.contains(&value.to_lowercase().as_str()))
    }

    /// The name of an exporter's setting. The one for traces wins.
    fn otlp(&self, setting: &str) -> String {
        Some(format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
            .filter(|name| self.0(name).is_some())
            .unwrap_or_else(|| format!("OTEL_EXPORTER_OTLP_{setting}"))
    }

    fn number(&self, name: &str) -> Result<Option<u32>, BadSetting> {
        let bad = || BadSetting(name.to_owned(), "it must be a whole number above 0".to_owned());
        let parse = |text: String| text.parse().ok().filter(|number| *number > 0).ok_or_else(bad);
        self.0(name).map(parse).transpose()
    }

    fn millis(&self, name: &str) -> Result<Option<Duration>, BadSetting> {
        Ok(self.number(name)?.map(|millis| Duration::from_millis(millis.into())))
    }

    /// The collector's address, and the variable that gave it.
    fn endpoint(&self) -> Option<(String, String)> {
        let name = self.otlp("ENDPOINT");
        let url = match self.0(&name) {
            _ if self.is("OTEL_SDK_DISABLED", &["true"]) => return None,
            _ if self.is("OTEL_TRACES_EXPORTER", &["none"]) => return None,
            Some(url) if name.contains("TRACES") => url,
            Some(url) => format!("{}/v1/traces", url.trim_end_matches('/')),
            None if self.is("OTEL_TRACES_EXPORTER", &["otlp"]) => {
                "http://localhost:4318/v1/traces".to_owned()
            }
            None => return None,
        };
        Some((url, name))
    }
}

/// Starts tracing if these variables name a collector, and says whether they do. The first to name one set it up for the
/// whole process.
pub fn start_tracing(variables: &dyn Fn(&str) -> Option<String>) -> Result<bool, BadSetting> {
    let variables = Variables(variables);
    let Some((url, url_variable)) = variables.endpoint() else { return Ok(false) };
    if is_tracing() {
        return Ok(true);
    }
    let protocol = variables.otlp("PROTOCOL");
    if variables.is(&protocol, &["grpc"]) {
        let advice = "set it to http/protobuf, and use the collector's HTTP port, usually 4318";
        return Err(BadSetting(protocol, advice.to_owned()));
    }
    let timeout = variables.millis(&variables.otlp("TIMEOUT"))?;
    let batching = Batching {
        delay: variables.millis("OTEL_BSP_SCHEDULE_DELAY")?.unwrap_or(Duration::from_secs(5)),
        timeout: timeout.unwrap_or(Duration::from_secs(10)),
        most_queued: variables.number("OTEL_BSP_MAX_QUEUE_SIZE")?.unwrap_or(16_384) as usize,
        most_sent: variables.number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE")?.unwrap_or(512) as usize,
    };
    let Config { sampler, resource, .. } = Config::default();
    let outbox = Outbox::open(url, url_variable, &named(&resource), batching)?;
    // A trace is sampled once, where it begins.
    let provider = SdkTracerProvider::builder()
        .with_sampler(Sampler::AlwaysOn)
        .with_span_processor(span::Processor(outbox.clone()))
        .build();
    let layer = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("fleet"))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false);
    let ours = Targets::new().with_target("fleet_telemetry::span", Level::INFO);
    let _ = TRACES.set(Traces {
        outbox,
        dispatch: tracing_subscriber::registry().with(ours).with(layer).into(),
        captures_content: variables.is(
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
            &["true", "span_only", "span_and_event"],
        ),
        worker: OnceLock::new(),
        sampler,
        last_wait: timeout.unwrap_or(LAST_WAIT),
    });
    Ok(true)
}

/// It names no host, so a span is the same whichever worker exports it.
fn named(given: &Resource) -> Resource {
    let given = given.iter().filter(|(_, value)| !value.as_str().starts_with("unknown_service"));
    Resource::builder_empty()
        .with_service_name("fleet")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attributes(given.map(|(key, value)| KeyValue::new(key.clone(), value.clone())))
        .build()
}

/// Whether this process exports spans.
pub fn is_tracing() -> bool {
    traces().is_some()
}

/// Has every [`Span`](crate::Span) say which worker it was on.
pub fn name_worker(name: &str) {
    traces().map(|traces| traces.worker.set(name.into()));
}

/// The span that the embedding program is in, or else the one that `TRACEPARENT` names.
pub fn caller(variables: &dyn Fn(&str) -> Option<String>) -> Option<Trace> {
    span::place_of(&tracing::Span::current().context())
        .or_else(|| span::place_of(&Context::current()))
        .or_else(|| Trace::from_header(&variables("TRACEPARENT")?))
}

/// A place in the caller's trace or in a new one, unless tracing is off or the sampler passes the trace over.
pub fn begin(caller: Option<Trace>) -> Option<Trace> {
    let sampler = &traces()?.sampler;
    let new_id = || u128::from_be_bytes(RandomIdGenerator::default().new_trace_id().to_bytes());
    let trace = caller.unwrap_or_else(|| Trace { id: new_id(), span: 0, is_sampled: true });
    let (parent, kind) = (caller.map(span::context_of), SpanKind::Internal);
    let sampled = sampler.should_sample(parent.as_ref(), trace.id.into(), "", &kind, &[], &[]);
    (sampled.decision == SamplingDecision::RecordAndSample)
        .then_some(Trace { is_sampled: true, ..trace })
}

/// Sends the spans so far.
pub fn hurry() {
    traces().inspect(|traces| traces.outbox.hurry());
}

/// Sends the spans so far, and waits until the collector has them, has failed, or has had its time.
pub async fn flush() {
    if let Some(Traces { outbox, .. }) = traces() {
        outbox.flush(outbox.batching.timeout).await;
    }
}

/// As [`flush`], for when someone is waiting.
pub async fn flush_briefly() {
    if let Some(Traces { outbox, last_wait, .. }) = traces() {
        outbox.flush(*last_wait).await;
    }
}

/// Whether there are spans that the collector has not taken.
pub fn has_unsent_spans() -> bool {
    traces().is_some_and(|traces| traces.outbox.is_behind())
}

/// A process that was last heard of at `last` may have died with the spans that ended from this moment on.
pub fn unsure_since(last: Moment) -> Moment {
    let time = traces().map(|it| it.outbox.batching.delay + it.outbox.batching.timeout);
    Moment(last.0.saturating_sub(time.unwrap_or_default().as_millis() as u64))
}
