//! Whose trace a run joins, and how many series its models can make.

use fleet_protocol::{AgentId, CallError, Event, ModelChoice, Moment, Record, Recourse, Trace};
use fleet_telemetry::{AgentWatch, metrics};
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;

const HEADER: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn caller(traceparent: &str) -> Option<String> {
    fleet_telemetry::caller(&|_| Some(traceparent.to_owned())).map(Into::into)
}

#[test]
fn a_traceparent_is_read_as_the_standard_says() {
    let later_version = HEADER.replacen("00", "01", 1) + "-more";
    for good in [HEADER, &format!(" {HEADER}\r\n"), &HEADER.replace("-01", "-03"), &later_version] {
        assert_eq!(caller(good).as_deref(), Some(HEADER), "{good}");
    }
    for bad in [
        "",
        &HEADER[..54],
        &HEADER.to_uppercase(),
        &format!("{HEADER}-more"),
        &HEADER.replacen("00", "ff", 1),
        &HEADER.replace("-0af", "-+af"),
        &HEADER.replace("0af7651916cd43dd8448eb211c80319c", &"0".repeat(32)),
        &HEADER.replace("b7ad6b7169203331", &"0".repeat(16)),
    ] {
        assert_eq!(caller(bad), None, "{bad}");
    }
}

#[test]
fn the_embedding_programs_span_comes_before_the_variable() {
    let tracer = SdkTracerProvider::builder().build().tracer("host");
    let host =
        tracing_subscriber::registry().with(tracing_opentelemetry::layer().with_tracer(tracer));
    tracing::subscriber::with_default(host, || {
        let span = tracing::info_span!("request").entered();
        let own = span.context().span().span_context().clone();
        assert_eq!(caller(HEADER), Some(format!("00-{}-{}-01", own.trace_id(), own.span_id())));
    });
}

#[test]
fn derived_ids_never_change_as_journals_rest_on_them() {
    let child = Trace::from_header(HEADER).map(|trace| trace.child("run:a/0").to_string());
    assert_eq!(child.as_deref(), Some("00-0af7651916cd43dd8448eb211c80319c-c9d33faaced95c48-01"));
}

#[test]
fn models_past_the_fiftieth_share_a_label() {
    metrics::start();
    let mut watch = AgentWatch::new(&AgentId::new("a"), "anthropic").unwrap();
    for number in 0..60 {
        let model = ModelChoice { id: format!("model-{number}"), ..ModelChoice::default() };
        let events = [
            Event::ModelChanged { model, fallback: false },
            Event::CallFailed { error: CallError::lost("Cut"), recourse: Recourse::Replan },
        ];
        watch.note(&events.map(|event| Record { at: Moment(0), event }), &Default::default());
    }
    let page = metrics::Page::default().finish();
    assert_eq!(page.matches("fleet_model_calls_total{").count(), 51);
    assert!(
        page.contains("fleet_model_calls_total{model=\"other\",outcome=\"lost\"} 10\n"),
        "{page}"
    );
}
