//! The log of a server or a worker. Lines are `tracing` events, so a program that embeds Fleet gets them too.

use std::{
    fmt::{self, Display},
    sync::atomic::{AtomicBool, Ordering},
};

use fleet_protocol::Trace;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

static IS_ON: AtomicBool = AtomicBool::new(false);

/// How lines are written.
pub enum Format {
    /// For people. The function makes a line safe for a terminal.
    Text(fn(&str) -> String),
    /// One object on each line.
    Json,
}

/// Writes Fleet's own lines to standard error from now on.
pub fn start(format: Format) {
    let ours =
        tracing_subscriber::registry().with(Targets::new().with_target("fleet", Level::INFO));
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let started = match format {
        Format::Text(make_safe) => ours.with(lines.event_format(Plain(make_safe))).try_init(),
        Format::Json => {
            let lines = lines.json().flatten_event(true).with_target(false);
            ours.with(lines.with_current_span(false).with_span_list(false)).try_init()
        }
    };
    IS_ON.store(started.is_ok(), Ordering::Relaxed);
}

/// Whether [`start`] was called.
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

struct Plain(fn(&str) -> String);

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut line = String::new();
        context.format_fields(Writer::new(&mut line), event)?;
        writeln!(out, "fleet: {}", self.0(&line))
    }
}

macro_rules! levels {
    ($($(#[$doc:meta])* $level:ident),*) => {$(
        $(#[$doc])*
        pub fn $level(place: Option<Trace>, message: impl Display) {
            tracing::$level!(
                trace_id = place.map(Trace::hex_id),
                span_id = place.filter(|it| it.span != 0).map(|it| format!("{:016x}", it.span)),
                "{message}"
            );
        }
    )*};
}

levels! {
    /// Something that happened, at this place in a trace.
    info,
    /// Something that went wrong, and that the fleet carries on from.
    warn,
    /// Something that ends the process.
    error
}
