//! The dashboard's files. They hold no data: all that they show comes from the API, with the visitor's token.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    http::header,
    routing::{MethodRouter, get},
};

use crate::{Server, access::hash};

/// Nothing comes from elsewhere, nothing inline runs, and the browser refuses to turn any text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../dashboard/", $name)))),*] };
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
    // The folder is named after what it holds, so a browser can keep it for good and never mixes two builds.
    let folder = format!("dashboard/{}", &hash(files.map(|(_, content)| content).concat())[..12]);
    let modules = files.iter().filter(|(name, _)| name.ends_with(".js"));
    let preloads =
        modules.map(|(name, _)| format!("<link rel=\"modulepreload\" href=\"{folder}/{name}\" />"));
    let index = include_str!("../dashboard/index.html").replace("{folder}", &folder);
    let index = index.replace("<!-- modules -->", &preloads.collect::<String>());
    let router =
        Router::new().route("/", serve("text/html; charset=utf-8", "no-cache", index.into()));
    files.into_iter().fold(router, |router, (name, content)| {
        let media_type = match name.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            _ => "image/svg+xml",
        };
        router.route(
            &format!("/{folder}/{name}"),
            serve(media_type, "max-age=31536000, immutable", content.into()),
        )
    })
}

fn serve(
    media_type: &'static str,
    caching: &'static str,
    content: Bytes,
) -> MethodRouter<Arc<Server>> {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, caching),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    get(move || async move { (headers, content) })
}
