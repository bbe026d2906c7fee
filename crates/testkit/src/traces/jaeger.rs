//! A real Jaeger on loopback, which `make test` installs.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{Span, Spans};
use crate::{Api, eventually, free_port, nats::service};

/// Its listeners that tests have no use for. Each would take a fixed port of every interface.
const OTHER_PORTS: [&str; 8] = [
    "admin.http.host-port",
    "http-server.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
];

/// A Jaeger that keeps traces in memory. Dropping it kills it.
pub struct Jaeger {
    process: Child,
    query: Api,
    zipkin: Api,
}

/// Where it takes spans, in Zipkin's form.
#[derive(Clone)]
pub(super) struct Intake(Api);

impl Jaeger {
    /// Starts one, and waits until it answers.
    pub fn start() -> Self {
        let address = || format!("127.0.0.1:{}", free_port());
        let (query, zipkin) = (address(), address());
        let process = Command::new(service("jaeger"))
            .env_clear()
            // Or it would trace itself.
            .env("JAEGER_DISABLED", "true")
            .args(OTHER_PORTS.map(|flag| format!("--{flag}={}", address())))
            .arg(format!("--query.http-server.host-port={query}"))
            .arg(format!("--collector.zipkin.host-port={zipkin}"))
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("Jaeger starts");
        let [query, zipkin] = [query, zipkin].map(|it| Api::new(&format!("http://{it}"), "none"));
        let jaeger = Self { process, query, zipkin };
        for api in [&jaeger.query, &jaeger.zipkin] {
            eventually("Jaeger is up", || (api.send("GET /", &[], "").0 != 0).then_some(()));
        }
        jaeger
    }

    /// The address of its pages.
    pub fn url(&self) -> &str {
        &self.query.url
    }

    pub(super) fn intake(&self) -> Intake {
        Intake(self.zipkin.clone())
    }

    /// Every span of every trace of Fleet's, from its query API.
    pub fn spans(&self) -> Spans {
        let found = self.query.get("/api/traces?service=fleet&limit=1000");
        list(&found["data"]).flat_map(|trace| list(&trace["spans"])).map(read).collect()
    }
}

fn list(values: &Value) -> impl Iterator<Item = &Value> {
    values.as_array().into_iter().flatten()
}

fn read(span: &Value) -> Span {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let [start, length] = ["startTime", "duration"].map(|key| span[key].as_u64().unwrap_or(0));
    Span {
        trace: format!("{:0>32}", text(&span["traceID"])),
        id: text(&span["spanID"]),
        parent: list(&span["references"]).next().map(|parent| text(&parent["spanID"])),
        name: text(&span["operationName"]),
        micros: (start, start + length),
        tags: list(&span["tags"]).map(|tag| (text(&tag["key"]), text(&tag["value"]))).collect(),
    }
}

impl Intake {
    pub(super) async fn send(&self, spans: &[Span]) {
        let zipkin = |span: &Span| {
            json!({
                "traceId": span.trace, "id": span.id, "parentId": span.parent, "name": span.name,
                "timestamp": span.micros.0, "duration": (span.micros.1 - span.micros.0).max(1),
                "localEndpoint": {"serviceName": span.tag("service.name")}, "tags": span.tags,
            })
        };
        let (api, body) = (self.0.clone(), Value::from_iter(spans.iter().map(zipkin)).to_string());
        let post =
            move || api.send("POST /api/v2/spans", &[("content-type", "application/json")], body);
        let (status, answer) = tokio::task::spawn_blocking(post).await.expect("no panic");
        assert_eq!(status, 202, "Jaeger refused spans: {answer}");
    }
}

impl Drop for Jaeger {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
