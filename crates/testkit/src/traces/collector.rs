//! Receives OTLP over HTTP.

use std::sync::{Arc, Mutex};

use axum::{Router, extract::DefaultBodyLimit, http::HeaderMap, routing::post};
use bytes::Bytes;
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{AnyValue, KeyValue, any_value::Value},
    trace::v1::{self, status::StatusCode},
};
use prost::Message;
use tokio::{net::TcpListener, task::JoinSet};

use super::{Jaeger, Span, Spans};
use crate::relay::RUNTIME;

/// A collector on loopback, which keeps what it is sent.
pub struct Collector {
    port: u16,
    received: Arc<Mutex<(Vec<Span>, HeaderMap)>>,
    _serving: JoinSet<()>,
}

impl Collector {
    /// Listens on a free port.
    pub fn start() -> Self {
        Self::passing_to(None)
    }

    /// The same, passing spans on. The Jaeger that can be installed is too old to take OTLP itself.
    pub fn passing_to(jaeger: Option<&Jaeger>) -> Self {
        let (received, intake) = (Arc::<Mutex<(Vec<_>, _)>>::default(), jaeger.map(Jaeger::intake));
        let kept = received.clone();
        let take = move |headers: HeaderMap, body: Bytes| async move {
            let spans = read(ExportTraceServiceRequest::decode(body).expect("the body is OTLP"));
            if let Some(intake) = intake {
                intake.send(&spans).await;
            }
            let mut kept = kept.lock().expect("no panic");
            kept.0.extend(spans);
            kept.1 = headers;
        };
        let routes =
            Router::new().route("/v1/traces", post(take)).layer(DefaultBodyLimit::disable());
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let (port, mut serving) =
            (listener.local_addr().expect("it is bound").port(), JoinSet::new());
        serving.spawn_on(async { drop(axum::serve(listener, routes).await) }, RUNTIME.handle());
        Self { port, received, _serving: serving }
    }

    /// The variable that points a program here.
    pub fn variable(&self) -> [(&'static str, String); 1] {
        [("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://127.0.0.1:{}", self.port))]
    }

    /// The spans so far.
    pub fn spans(&self) -> Spans {
        self.received.lock().expect("no panic").0.iter().cloned().collect()
    }

    /// How many it has been sent, repeats included.
    pub fn count(&self) -> usize {
        self.received.lock().expect("no panic").0.len()
    }

    /// A header of the last request.
    pub fn header(&self, name: &str) -> Option<String> {
        Some(self.received.lock().expect("no panic").1.get(name)?.to_str().ok()?.to_owned())
    }
}

fn read(request: ExportTraceServiceRequest) -> Vec<Span> {
    let mut spans = Vec::new();
    for batch in request.resource_spans {
        let resource = batch.resource.unwrap_or_default().attributes;
        let sent = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
        spans.extend(sent.map(|span| convert(span, &resource)));
    }
    spans
}

fn convert(span: v1::Span, resource: &[KeyValue]) -> Span {
    let hex = |id: &[u8]| id.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let tags = resource.iter().chain(&span.attributes);
    let tags = tags.map(|tag| (tag.key.clone(), tag.value.as_ref().map(text).unwrap_or_default()));
    let failure = span.status.clone().filter(|status| status.code() == StatusCode::Error);
    Span {
        trace: hex(&span.trace_id),
        id: hex(&span.span_id),
        parent: Some(hex(&span.parent_span_id)).filter(|id| !id.is_empty()),
        micros: (span.start_time_unix_nano / 1_000, span.end_time_unix_nano / 1_000),
        tags: tags.chain(failure.map(|status| ("error".to_owned(), status.message))).collect(),
        name: span.name,
    }
}

fn text(value: &AnyValue) -> String {
    match &value.value {
        Some(Value::StringValue(text)) => text.clone(),
        Some(Value::BoolValue(truth)) => truth.to_string(),
        Some(Value::IntValue(number)) => number.to_string(),
        Some(Value::DoubleValue(number)) => number.to_string(),
        Some(Value::ArrayValue(list)) => Vec::from_iter(list.values.iter().map(text)).join(","),
        other => format!("{other:?}"),
    }
}
