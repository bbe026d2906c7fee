//! What this process has counted, for Prometheus.

mod labels;

use std::{
    fmt::Display,
    sync::{OnceLock, atomic::AtomicU64},
    time::Duration,
};

use fleet_protocol::{Money, Usage};
use labels::{Labels, Names};
use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

/// The media type of [`Page::finish`].
pub const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const SECONDS: [f64; 14] =
    [0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0];

type Counts = Family<Labels, Counter>;
type Times = Family<Labels, Histogram>;

static METRICS: OnceLock<Metrics> = OnceLock::new();

struct Metrics {
    model_calls: Counts,
    model_retries: Counts,
    model_times: Times,
    tokens: Counts,
    dollars: Family<Labels, Counter<f64, AtomicU64>>,
    budget_waits: Histogram,
    budget_refusals: Counter,
    tool_calls: Counts,
    tool_times: Times,
    agents: Counts,
    restarts: Counts,
    runs: Counts,
    run_times: Histogram,
    queue_waits: Histogram,
    reviews: Counts,
    findings: Counts,
    spans: Counts,
    models: Names,
    tools: Names,
    registry: Registry,
}

struct Shelf(Registry);

impl Shelf {
    fn add<M: Metric + Clone>(&mut self, name: &str, help: &str, metric: M) -> M {
        self.0.register(name, help, metric.clone());
        metric
    }

    /// Counters that start at zero, so that `increase()` sees the first of each.
    fn counts(&mut self, name: &str, help: &str, label: &'static str, known: &[&str]) -> Counts {
        let counts = self.add(name, help, Counts::default());
        known.iter().for_each(|value| drop(counts.get_or_create(&labels::of([(label, value)]))));
        counts
    }
}

/// Counts from now on.
pub fn start() {
    let (time, mut shelf) = (|| Histogram::new(SECONDS), Shelf(Registry::with_prefix("fleet")));
    let times = || Times::new_with_constructor(time);
    #[rustfmt::skip]
    let _ = METRICS.set(Metrics {
        model_calls: shelf.add("model_calls", "Calls to the model API, by how they ended", Counts::default()),
        model_retries: shelf.add("model_retries", "Failed calls that were to be tried again", Counts::default()),
        model_times: shelf.add("model_call_duration_seconds", "From a request to the end of its reply", times()),
        tokens: shelf.add("tokens", "Tokens billed", Counts::default()),
        dollars: shelf.add("model_cost_dollars", "The price of the replies", Family::default()),
        budget_waits: shelf.add("budget_wait_seconds", "How long calls waited for their holds", time()),
        budget_refusals: shelf.add("budget_refusals", "Holds that were refused", Counter::default()),
        tool_calls: shelf.add("tool_calls", "Tool calls, by how they ended", Counts::default()),
        tool_times: shelf.add("tool_call_duration_seconds", "Tool calls, with their hooks and approval", times()),
        agents: shelf.counts("agents_ended", "Agents that ended", "ending", &["completed", "crashed", "unauthorized"]),
        restarts: shelf.counts("agent_restarts", "Agents taken up from their journals", "cause", &["failure", "worker_lost"]),
        runs: shelf.counts("runs_ended", "Prompts and resumes that ended", "status", &["completed", "failed", "cancelled", "over_budget"]),
        run_times: shelf.add("run_duration_seconds", "From being queued to the result", time()),
        queue_waits: shelf.add("queue_wait_seconds", "From being queued to reaching a worker", time()),
        reviews: shelf.counts("reviews_ended", "Reviews that ended", "status", &["complete", "partial", "failed"]),
        findings: shelf.counts("review_findings", "Findings of reviews", "severity", &["critical", "high", "medium", "low"]),
        spans: shelf.counts("spans", "Spans, by whether the collector took them", "outcome", &["exported", "dropped"]),
        models: Names::default(),
        tools: Names::default(),
        registry: shelf.0,
    });
}

pub(crate) fn is_counting() -> bool {
    METRICS.get().is_some()
}

fn count(change: impl FnOnce(&Metrics)) {
    METRICS.get().map(change);
}

fn add<const N: usize>(counts: &Counts, labels: [(&'static str, &str); N], amount: u64) {
    counts.get_or_create(&labels::of(labels)).inc_by(amount);
}

fn seconds(millis: u64) -> f64 {
    Duration::from_millis(millis).as_secs_f64()
}

pub(crate) fn model_replied(model: &str, usage: &Usage, cost: Money, millis: u64) {
    count(|metrics| {
        let model = ("model", metrics.models.admit(model));
        add(&metrics.model_calls, [model, ("outcome", "ok")], 1);
        metrics.model_times.get_or_create(&labels::of([model])).observe(seconds(millis));
        metrics.dollars.get_or_create(&labels::of([model])).inc_by(cost.dollars());
        for (kind, tokens) in [
            ("input", usage.input),
            ("cache_write", usage.cache_write()),
            ("cache_read", usage.cache_read),
            ("output", usage.output),
        ] {
            add(&metrics.tokens, [model, ("kind", kind)], tokens);
        }
    });
}

pub(crate) fn model_failed(model: &str, outcome: &str, is_retried: bool) {
    count(|metrics| {
        let model = ("model", metrics.models.admit(model));
        add(&metrics.model_calls, [model, ("outcome", outcome)], 1);
        add(&metrics.model_retries, [model], is_retried.into());
    });
}

pub(crate) fn tool_ended(tool: &str, outcome: &str, millis: u64) {
    count(|metrics| {
        let tool =
            ("tool", if tool.starts_with("mcp__") { "mcp" } else { metrics.tools.admit(tool) });
        add(&metrics.tool_calls, [tool, ("outcome", outcome)], 1);
        metrics.tool_times.get_or_create(&labels::of([tool])).observe(seconds(millis));
    });
}

/// An agent ended in this way.
pub fn agent_ended(ending: &str) {
    count(|metrics| add(&metrics.agents, [("ending", ending)], 1));
}

pub(crate) fn spans_left(spans: u64, were_taken: bool) {
    let outcome = if were_taken { "exported" } else { "dropped" };
    count(|metrics| add(&metrics.spans, [("outcome", outcome)], spans));
}

/// A call got the budget's answer.
pub fn budget_answered(waited: Duration, is_refusal: bool) {
    count(|metrics| {
        metrics.budget_waits.observe(waited.as_secs_f64());
        metrics.budget_refusals.inc_by(is_refusal.into());
    });
}

/// An agent is started again, after a `failure` of its own or with its `worker_lost`.
pub fn agent_restarted(cause: &'static str) {
    count(|metrics| add(&metrics.restarts, [("cause", cause)], 1));
}

/// A run or a review reached a worker.
pub fn left_queue(waited_ms: u64) {
    count(|metrics| metrics.queue_waits.observe(seconds(waited_ms)));
}

/// A run's attempt ended.
pub fn run_ended(status: impl Display, millis: u64) {
    count(|metrics| {
        add(&metrics.runs, [("status", &status.to_string())], 1);
        metrics.run_times.observe(seconds(millis));
    });
}

/// A review ended.
pub fn review_ended(status: impl Display) {
    count(|metrics| add(&metrics.reviews, [("status", &status.to_string())], 1));
}

/// A review found something.
pub fn finding_reported(severity: impl Display) {
    count(|metrics| add(&metrics.findings, [("severity", &severity.to_string())], 1));
}

/// One answer to a scrape: the counts so far, and figures that are read for the occasion.
pub struct Page(Shelf);

impl Default for Page {
    fn default() -> Self {
        Self(Shelf(Registry::with_prefix("fleet")))
    }
}

impl Page {
    /// Adds a figure.
    pub fn gauge(&mut self, name: &str, help: &str, value: f64) {
        self.0.add(name, help, Gauge::<f64, AtomicU64>::default()).set(value);
    }

    /// Adds a figure for each set of labels.
    pub fn gauges<'a, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        rows: impl IntoIterator<Item = ([(&'static str, &'a str); N], f64)>,
    ) {
        let gauges = self.0.add(name, help, Family::<Labels, Gauge<f64, AtomicU64>>::default());
        for (labels, value) in rows {
            gauges.get_or_create(&labels::of(labels)).set(value);
        }
    }

    /// The page, in Prometheus's text format.
    pub fn finish(self) -> String {
        let mut text = String::new();
        for registry in METRICS.get().map(|it| &it.registry).into_iter().chain([&self.0.0]) {
            let _ = prometheus_text::encode(&mut text, registry);
        }
        text
    }
}
