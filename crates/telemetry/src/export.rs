//! Sends spans in batches, from a thread of its own, so that no run waits for the collector.
//!
//! The SDK's batch processor can only be flushed by blocking a thread, and a worker flushes for every agent.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{SpanData, SpanExporter},
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use crate::{BadSetting, log, metrics};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Batching {
    pub(crate) delay: Duration,
    pub(crate) timeout: Duration,
    pub(crate) most_queued: usize,
    pub(crate) most_sent: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    /// How many spans have been sent or given up.
    done: u64,
    /// How many requests have failed, even if they were tried again.
    failures: u64,
    /// Whether any span that was sent was given up.
    has_dropped: bool,
    /// Since when the collector has owed an answer.
    silent_since: Option<Instant>,
}

#[derive(Debug, Default)]
struct Queue {
    spans: Vec<SpanData>,
    /// How many have ever been taken in.
    taken: u64,
    has_overflowed: bool,
}

#[derive(Debug)]
pub(crate) struct Outbox {
    pub(crate) batching: Batching,
    queue: Mutex<Queue>,
    hurry: Notify,
    progress: watch::Sender<Progress>,
}

impl Outbox {
    pub(crate) fn open(
        url: String,
        url_variable: String,
        resource: &Resource,
        batching: Batching,
    ) -> Result<Arc<Self>, BadSetting> {
        let bad =
            |cause: &dyn std::error::Error| BadSetting(url_variable.clone(), cause.to_string());
        let http = fleet_http::client_for(&url).map_err(|error| bad(&error))?;
        let (queue, hurry, progress) = Default::default();
        let outbox = Arc::new(Self { batching, queue, hurry, progress });
        let mut exporter = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            // The courier has the true address, so that no error of the exporter's can quote its password.
            .with_endpoint("http://collector.invalid")
            .with_timeout(batching.timeout)
            .with_http_client(Courier { http, url, outbox: outbox.clone() })
            .build()
            .map_err(|error| BadSetting("OTEL_EXPORTER_OTLP_*".to_owned(), error.to_string()))?;
        exporter.set_resource(resource);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let (runtime, sender) = (runtime.map_err(|error| bad(&error))?, outbox.clone());
        let thread = std::thread::Builder::new().name("traces".to_owned());
        thread
            .spawn(move || runtime.block_on(sender.send(exporter)))
            .map_err(|error| bad(&error))?;
        Ok(outbox)
    }

    pub(crate) fn push(&self, span: SpanData) {
        let Queue { spans, taken, has_overflowed } = &mut *self.queue.lock();
        if spans.len() >= self.batching.most_queued {
            *has_overflowed = true;
            return metrics::spans_left(1, false);
        }
        spans.push(span);
        *taken += 1;
        if spans.len() == self.batching.most_sent {
            self.hurry();
        }
    }

    pub(crate) fn is_behind(&self) -> bool {
        let Progress { done, has_dropped, .. } = *self.progress.borrow();
        let queue = self.queue.lock();
        has_dropped || queue.has_overflowed || done < queue.taken
    }

    pub(crate) fn hurry(&self) {
        self.hurry.notify_one();
    }

    /// The time that the collector has been silent already counts against `patience`.
    pub(crate) async fn flush(&self, patience: Duration) {
        let (taken, mut progress) = (self.queue.lock().taken, self.progress.subscribe());
        let Progress { failures, silent_since, .. } = *progress.borrow();
        self.hurry();
        let over = progress.wait_for(|now| now.done >= taken || now.failures > failures);
        let deadline = silent_since.unwrap_or_else(Instant::now) + patience;
        let _ = tokio::time::timeout_at(deadline, over).await;
    }

    async fn send(&self, exporter: impl SpanExporter) {
        let mut was_failing = false;
        loop {
            let _ = tokio::time::timeout(self.batching.delay, self.hurry.notified()).await;
            let mut spans = std::mem::take(&mut self.queue.lock().spans);
            while !spans.is_empty() {
                let rest = spans.split_off(spans.len().min(self.batching.most_sent));
                let count = spans.len() as u64;
                self.progress.send_modify(|it| it.silent_since = Some(Instant::now()));
                let sent = exporter.export(std::mem::replace(&mut spans, rest)).await;
                metrics::spans_left(count, sent.is_ok());
                if let (Err(error), false) = (&sent, was_failing) {
                    log::warn(None, format_args!("the collector takes no spans: {error}"));
                }
                was_failing = sent.is_err();
                self.progress.send_modify(|it| {
                    (it.done, it.silent_since) = (it.done + count, None);
                    it.has_dropped |= was_failing;
                });
            }
        }
    }
}

struct Courier {
    http: reqwest::Client,
    url: String,
    outbox: Arc<Outbox>,
}

impl std::fmt::Debug for Courier {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Courier")
    }
}

#[async_trait]
impl HttpClient for Courier {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let ((head, body), Outbox { batching, progress, .. }) =
            (request.into_parts(), &*self.outbox);
        let request = self.http.post(&self.url).headers(head.headers).body(body);
        let answer = request.timeout(batching.timeout).send().await;
        if !answer.as_ref().is_ok_and(|answer| answer.status().is_success()) {
            progress.send_modify(|progress| progress.failures += 1);
        }
        let (answer, mut response) = (answer?, Response::default());
        (*response.status_mut(), *response.headers_mut()) =
            (answer.status(), answer.headers().clone());
        Ok(response)
    }
}
