use base64::prelude::{BASE64_STANDARD, Engine};
use fleet_mcp::limits::{MAX_IMAGES, MAX_RESULT_BYTES};
use fleet_protocol::{ToolOutput, ToolStatus};
use serde_json::{Value, json};

use crate::fixture::{call, listing, text_result};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const GIF_PIXEL: &str = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";

async fn mapped(result: Value) -> ToolOutput {
    call(&listing(|_| json!({ "tools": [{ "name": "echo" }] })).await, "echo", result).await
}

fn image(data: &str) -> Value {
    json!({ "type": "image", "data": data, "mimeType": "image/jpeg" })
}

#[tokio::test]
async fn every_kind_of_content_is_shown_or_named() {
    let output = mapped(json!({ "isError": true, "content": [
        { "type": "text", "text": "one" },
        image(PIXEL),
        { "type": "resource", "resource": { "uri": "a:b", "text": "two" } },
        { "type": "resource", "resource": { "uri": "a:c", "blob": "AAAA" } },
        { "type": "resource_link", "uri": "a:d", "name": "D" },
        { "type": "audio", "data": "AAAA", "mimeType": "audio/wav" },
        { "type": "smell" },
    ]}))
    .await;
    let lines = [
        "one",
        "[Image 1 is attached.]",
        "[Resource a:b]\ntwo",
        "[Resource a:c]\n[Its binary content was left out.]",
        "[Link to the resource D: a:d]",
        "[Content of the type `audio` was left out.]",
        "[Content of the type `smell` was left out.]",
    ];
    assert_eq!((output.text, output.status), (lines.join("\n"), ToolStatus::Failed));
    assert_eq!(
        (&*output.attachments[0].media_type, &*output.attachments[0].data),
        ("image/png", PIXEL)
    );
}

#[tokio::test]
async fn structured_content_is_said_once() {
    for (text, structured, expected) in [
        ("", json!({ "a": 1 }), r#"{"a":1}"#),
        ("{ \"a\": 1 }", json!({ "a": 1 }), "{ \"a\": 1 }"),
        ("plain", json!({ "result": "plain" }), "plain"),
        ("Found one.", json!({ "a": 1 }), "Found one.\n{\"a\":1}"),
    ] {
        let mut result = text_result(text);
        result["structuredContent"] = structured.clone();
        let output = mapped(result).await;
        assert_eq!(
            (output.text.as_str(), &output.data["structuredContent"]),
            (expected, &structured)
        );
    }
}

#[tokio::test]
async fn an_empty_result_is_a_success_and_a_malformed_one_is_not() {
    assert_eq!(mapped(json!({ "content": [] })).await, ToolOutput::ok("(no output)"));
    assert_eq!(mapped(json!({ "content": 7 })).await.status, ToolStatus::Failed);
}

#[tokio::test]
async fn a_long_result_is_cut() {
    let text = mapped(text_result(&"é".repeat(100_000))).await.text;
    assert!(text.len() <= MAX_RESULT_BYTES && text.contains("has 200000 bytes"));
}

#[tokio::test]
async fn an_image_that_the_api_would_refuse_is_left_out() {
    let png = BASE64_STANDARD.decode(PIXEL).expect("Base64");
    let mut garbled = png.clone();
    garbled[45] ^= 0xff;
    let mut wide = BASE64_STANDARD.decode(GIF_PIXEL).expect("Base64");
    wide[6..8].copy_from_slice(&8_001_u16.to_le_bytes());
    for (data, cause) in [
        ("!".to_owned(), "Base64"),
        (BASE64_STANDARD.encode("<svg xmlns='a'></svg>"), "not a PNG"),
        (BASE64_STANDARD.encode(&png[..40]), "left out"),
        (BASE64_STANDARD.encode(garbled), "left out"),
        (BASE64_STANDARD.encode(wide), "8001x1"),
        ("A".repeat(6 << 20), "is over"),
    ] {
        let output = mapped(json!({ "content": [image(&data)] })).await;
        assert!(output.attachments.is_empty() && output.text.contains(cause), "{}", output.text);
    }
    let many = mapped(json!({ "content": vec![image(PIXEL); MAX_IMAGES + 1] })).await;
    assert!(many.attachments.len() == MAX_IMAGES && many.text.contains("left out"));
}
