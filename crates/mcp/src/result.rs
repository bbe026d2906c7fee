//! Turns a server's result into a tool's output.

use fleet_protocol::{Attachment, ToolOutput};
use serde_json::{Value, json};

use crate::image;
use crate::limits::{MAX_IMAGES, MAX_RESULT_BYTES};
use crate::text::cut;

/// Whatever cannot be passed on is named in the text.
pub(crate) fn to_output(result: &Value) -> ToolOutput {
    let blocks = match &result["content"] {
        Value::Array(blocks) => blocks.as_slice(),
        Value::Null if result["resultType"].as_str().is_none_or(|kind| kind == "complete") => &[],
        _ => return ToolOutput::failed("The MCP server's answer is not a tool result."),
    };
    let mut attachments = Vec::new();
    let mut parts: Vec<String> =
        blocks.iter().map(|block| describe(block, &mut attachments)).collect();
    parts.retain(|part| !part.trim().is_empty());

    let structured = &result["structuredContent"];
    let structured_text = (!structured.is_null()).then(|| structured.to_string());
    let data = match &structured_text {
        Some(text) if text.len() <= MAX_RESULT_BYTES => json!({ "structuredContent": structured }),
        _ => Value::Null,
    };
    if !repeats(&parts, structured) {
        parts.extend(structured_text);
    }

    let text = if parts.is_empty() { "(no output)".to_owned() } else { parts.join("\n") };
    let mark =
        format!("\n\n[The result has {} bytes, and was cut here. Ask for less.]", text.len());
    let text = cut(text, MAX_RESULT_BYTES, &mark);
    let output =
        if result["isError"] == true { ToolOutput::failed(text) } else { ToolOutput::ok(text) };
    ToolOutput { attachments, ..output.with_data(data) }
}

/// Whether the text already says what the structured content does, as the protocol advises servers to have it.
fn repeats(parts: &[String], structured: &Value) -> bool {
    let says = |part: &String, value: &Value| {
        value == part || serde_json::from_str::<Value>(part).is_ok_and(|parsed| parsed == *value)
    };
    // Server libraries wrap a value that is not an object as `{"result": …}`, and list its items as blocks.
    let wrapped = structured
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.get("result"));
    let lists = |items: &Vec<Value>| {
        !items.is_empty()
            && items.len() == parts.len()
            && parts.iter().zip(items).all(|(part, item)| says(part, item))
    };
    parts
        .iter()
        .any(|part| says(part, structured) || wrapped.is_some_and(|value| says(part, value)))
        || wrapped.and_then(Value::as_array).is_some_and(lists)
}

fn describe(block: &Value, attachments: &mut Vec<Attachment>) -> String {
    let resource = &block["resource"];
    match text_at(block, "type") {
        "text" => text_at(block, "text").to_owned(),
        "image" => attach(text_at(block, "data"), attachments),
        "resource" => {
            let body = match (resource["text"].as_str(), text_at(resource, "mimeType")) {
                (Some(text), _) => text.to_owned(),
                (None, kind) if kind.starts_with("image/") => {
                    attach(text_at(resource, "blob"), attachments)
                }
                (None, _) => "[Its binary content was left out.]".to_owned(),
            };
            format!("[Resource {}]\n{body}", text_at(resource, "uri"))
        }
        "resource_link" => {
            let [name, uri, about] = ["name", "uri", "description"].map(|key| text_at(block, key));
            format!("[Link to the resource {name}: {uri}] {about}").trim_end().to_owned()
        }
        kind => format!("[Content of the type `{kind}` was left out.]"),
    }
}

fn attach(base64: &str, attachments: &mut Vec<Attachment>) -> String {
    if attachments.len() == MAX_IMAGES {
        return format!("[An image was left out: a result may have {MAX_IMAGES}.]");
    }
    match image::attachment(base64) {
        Ok(image) => {
            attachments.push(image);
            format!("[Image {} is attached.]", attachments.len())
        }
        Err(cause) => format!("[An image was left out: {cause}.]"),
    }
}

fn text_at<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}
