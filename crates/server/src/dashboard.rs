//! The dashboard's files. They hold no data: all that they show comes from the API, with the visitor's token.

use std::sync::Arc;

use axum::{Router, http::header, routing::get};
use fleet_api::{Holder, Nothing};
use fleet_bus::now;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Server, access::Caller, problem::Problem};

/// Nothing comes from elsewhere, nothing inline runs, and the browser refuses to turn any text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { [$((concat!("/dashboard/", $name), include_str!(concat!("../dashboard/", $name)))),*] };
}

pub(crate) fn pages() -> Router<Arc<Server>> {
    let files = files!(
        "icon.svg" "styles/base.css" "styles/parts.css" "styles/pages.css"
        "api.js" "dom.js" "format.js" "keys.js" "live.js" "main.js" "route.js" "shell.js" "theme.js"
        "parts/agents.js" "parts/approval.js" "parts/chart.js" "parts/finding.js" "parts/lists.js"
        "parts/timeline.js" "parts/transcript.js" "parts/widgets.js"
        "pages/approvals.js" "pages/overview.js" "pages/review.js" "pages/reviews.js" "pages/run.js"
        "pages/runs.js" "pages/sign-in.js"
    );
    let files = std::iter::once(("/", include_str!("../dashboard/index.html"))).chain(files);
    files.fold(Router::new(), |router, (path, content)| {
        let media_type = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(move || async move { (headers, content) }))
    })
}

/// Whom a token speaks for, and what a page needs to know of the server.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Visitor {
    #[serde(flatten)]
    holder: Holder,
    /// The server's clock, in milliseconds since the Unix epoch.
    now_ms: u64,
}

pub(crate) async fn visitor(caller: Caller, _: Nothing) -> Result<Visitor, Problem> {
    Ok(Visitor { holder: caller.holder, now_ms: now().0 })
}
