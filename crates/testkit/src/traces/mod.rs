//! Where traces go in tests: a collector of our own, and a real Jaeger behind it.

mod collector;
mod jaeger;

use std::collections::BTreeMap;

pub use collector::Collector;
pub use jaeger::Jaeger;

/// A span as it arrived.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Its trace's id.
    pub trace: String,
    /// Its own.
    pub id: String,
    /// Its parent's.
    pub parent: Option<String>,
    /// Its name.
    pub name: String,
    /// When it began and ended, in microseconds since the Unix epoch.
    pub micros: (u64, u64),
    /// Its attributes and its resource's, as text. A failed one has `error`.
    pub tags: BTreeMap<String, String>,
}

impl Span {
    /// An attribute, or nothing.
    pub fn tag(&self, name: &str) -> &str {
        self.tags.get(name).map_or("", String::as_str)
    }

    /// What it cost, in billionths of a dollar.
    pub fn nanos(&self) -> u64 {
        self.tag("fleet.cost_usd").parse().map_or(0, |dollars: f64| (dollars * 1e9).round() as u64)
    }
}

/// Spans, each id once.
#[derive(Clone, Debug)]
pub struct Spans(pub Vec<Span>);

impl FromIterator<Span> for Spans {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let by_id: BTreeMap<_, _> = spans.into_iter().map(|span| (span.id.clone(), span)).collect();
        let mut spans = Vec::from_iter(by_id.into_values());
        spans.sort_by_key(|span| span.micros);
        Self(spans)
    }
}

impl Spans {
    /// Those whose names start so, the earliest first.
    pub fn named(&self, start: &str) -> Vec<&Span> {
        self.0.iter().filter(|span| span.name.starts_with(start)).collect()
    }

    /// The only one whose name starts so.
    #[track_caller]
    pub fn only(&self, start: &str) -> &Span {
        let [span] = self.named(start)[..] else {
            panic!("not one {start} in {:#?}", self.paths())
        };
        span
    }

    /// Those whose parents are not here.
    pub fn tops(&self) -> Vec<&Span> {
        self.0.iter().filter(|span| self.parent_of(span).is_none()).collect()
    }

    fn parent_of(&self, span: &Span) -> Option<&Span> {
        self.0.iter().find(|it| Some(&it.id) == span.parent.as_ref() && it.trace == span.trace)
    }

    /// Each span's name after those of its ancestors, as `a > b`, sorted and without repeats.
    pub fn paths(&self) -> Vec<String> {
        let path = |span| {
            let line = std::iter::successors(Some(span), |span: &&Span| self.parent_of(span));
            let mut names: Vec<_> = line.map(|span| span.name.as_str()).collect();
            names.reverse();
            names.join(" > ")
        };
        Vec::from_iter(self.0.iter().map(path).collect::<std::collections::BTreeSet<_>>())
    }

    /// What the model calls cost, in billionths of a dollar.
    pub fn bill(&self) -> u64 {
        self.named("chat ").into_iter().map(Span::nanos).sum()
    }
}
