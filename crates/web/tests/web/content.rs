//! What the tool makes of a response.

use std::io::Write;

use axum::{http::StatusCode, response::IntoResponse};
use flate2::{Compression, write::GzEncoder};
use fleet_protocol::ToolStatus::{Failed, Ok};
use fleet_tools::Tool;
use fleet_web::limits::{FETCH_TIMEOUT, MAX_BODY_BYTES, MAX_OUTPUT_BYTES};
use serde_json::json;
use tokio::net::TcpListener;

use crate::site::{Site, assert_says, call, fetch, tool};

async fn converted(html: impl Into<Vec<u8>>) -> fleet_protocol::ToolOutput {
    Site::serving("text/html", html).await.get("/").await
}

#[tokio::test]
async fn html_becomes_markdown_without_scripts_and_styles() {
    let html = "<meta charset=utf-8><style>p{}</style><h1>Title</h1><script>run('<p>')</script>\r\n\
        <p>See <a href=/a onclick=x>this</a>.<ul><li>one</ul><pre><code class=language-rs>a &lt; b</code></pre>\
        <table><tr><th>Name<th>Size<tr><th>row<td>1</table>";
    let site = Site::serving("Text/HTML; charset=UTF-8", html).await;
    let output = site.get("/").await;
    assert_eq!(
        output.text,
        "# Title\n\nSee [this](/a).\n\n- one\n\n```rs\na < b\n```\n\n| Name | Size |\n|---|---|\n| row | 1 |"
    );
    assert_eq!(
        output.data,
        json!({"url": site.url("/"), "code": 200, "codeText": "OK", "bytes": html.len()})
    );
}

#[tokio::test]
async fn text_is_decoded_by_its_charset_and_otherwise_left_alone() {
    for (media_type, body, text) in [
        ("text/plain; charset=\"ISO-8859-1\"", &b"caf\xe9 <b>"[..], "café <b>"),
        ("text/html;charset=shift_jis", b"<p>\x93\xfa\x96\x7b", "日本"),
        ("text/html; UTF-8", b"<p>a", "a"),
        ("text/markdown", b"\xef\xbb\xbf# a", "# a"),
        ("application/json", b"{}", "{}"),
        ("application/atom+xml", b"<feed/>", "<feed/>"),
        ("text/plain", b"", "[The page has no text.]"),
    ] {
        assert_eq!(Site::serving(media_type, body).await.get("/").await.text, text);
    }
}

#[tokio::test]
async fn binary_types_and_error_statuses_are_named() {
    for media_type in ["application/pdf", "image/png", "application/octet-stream"] {
        assert_says(&Site::serving(media_type, "x").await.get("/").await, Failed, media_type);
    }
    let output = Site::start(|_| StatusCode::NOT_FOUND.into_response()).await.get("/").await;
    assert_says(&output, Failed, "404 Not Found");
    assert_eq!(output.data["code"], 404);
}

#[tokio::test]
async fn the_notes_lead_through_a_long_page() {
    let text = "a€".repeat(60_000);
    let site = Site::serving("text/plain", text.clone()).await;
    let tool = tool(&[&site.host()]);
    let from =
        |offset: usize| call(&tool, json!({"url": site.url("/"), "prompt": "", "offset": offset}));
    let mut joined = String::new();
    while joined.len() < text.len() {
        let output = from(joined.len()).await;
        assert!(output.status == Ok && output.text.len() <= MAX_OUTPUT_BYTES);
        let (part, note) = output.text.split_once("\n\n").unwrap_or((&output.text, ""));
        joined += part;
        assert!(joined == text || note.ends_with(&format!("offset {}.]", joined.len())), "{note}");
    }
    assert_eq!(joined, text);
    assert!(from(2).await.text.starts_with('€'));
    assert_says(&from(usize::MAX).await, Failed, "240000 bytes");
}

#[tokio::test]
async fn the_size_limit_holds_after_decompression() {
    let site = Site::start(|path| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer
            .write_all(&vec![b'a'; if path == "/large" { MAX_BODY_BYTES + 1 } else { 3 }])
            .unwrap();
        let coding = if path == "/unknown" { "compress" } else { "gzip" };
        ([("content-type", "text/plain"), ("content-encoding", coding)], packer.finish().unwrap())
            .into_response()
    })
    .await;
    assert_eq!(site.get("/small").await.text, "aaa");
    assert_says(&site.get("/large").await, Failed, "larger than");
    assert_says(&site.get("/unknown").await, Failed, "compressed with compress");
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (tool, url) = (tool(&["127.0.0.1"]), format!("http://{}/", listener.local_addr().unwrap()));
    let (output, _connection) = tokio::join!(fetch(&tool, &url), async {
        let (connection, _) = listener.accept().await.unwrap();
        connection.readable().await.unwrap();
        tokio::time::pause();
        tokio::time::advance(FETCH_TIMEOUT).await;
        connection
    });
    assert_says(&output, Failed, "more than 60 seconds");
}

#[tokio::test]
async fn deep_nesting_keeps_its_text() {
    for tags in [
        "<div>",
        "<b><code>",
        "<ol><li>",
        "<blockquote>",
        "<table><td>|\\",
        "<pre>`",
        "<span><h1>*",
    ] {
        let output = converted(tags.repeat(2_000) + "<script>hidden</script>bottom").await;
        assert_says(&output, Ok, "bottom");
        assert!(!output.text.contains("hidden"), "{tags}");
    }
}

#[tokio::test]
async fn markup_that_multiplies_is_refused() {
    let title = "t".repeat(2_000);
    let unclosed: String = (0..50).map(|n| format!("<b title={title}{n}>")).collect();
    let copied = format!("<p>{unclosed}{}", "<p>x".repeat(100_000));
    let indented = "<blockquote>".repeat(200) + "<pre>" + &"x\n".repeat(1_000_000);
    for html in [copied, indented] {
        assert_says(&converted(html).await, Failed, "too complex");
    }
}

#[tokio::test]
async fn the_spec_is_short_and_bad_input_is_named() {
    let tool = tool(&[]);
    let spec = tool.spec();
    assert!(spec.read_only && serde_json::to_string(&spec).unwrap().len() < 550);
    assert_says(&call(&tool, json!({"url": ""})).await, Failed, "prompt");
    assert_says(
        &call(&tool, json!({"url": "", "prompt": "", "offset": -1})).await,
        Failed,
        "offset",
    );
}
