//! Turns a server's result into a tool's output.

use base64::prelude::{BASE64_STANDARD, Engine};
use fleet_protocol::{Attachment, ToolOutput};
use fleet_tools::check_image;
use serde_json::{Value, json};

use crate::limits::{MAX_IMAGES, MAX_RESULT_BYTES};
use crate::text::cut;

/// Whatever cannot be passed on is named in the text. Blocks while it checks images.
pub(crate) fn to_output(result: &Value) -> ToolOutput {
    let blocks = match &result["content"] {
        Value::Array(blocks) => blocks.as_slice(),
        Value::Null if result["resultType"].as_str().is_none_or(|kind| kind == "complete") => &[],
        _ => return ToolOutput::failed("The MCP server's answer is not a tool result."),
    };
    let mut images = Images::default();
    let mut parts: Vec<String> = blocks.iter().map(|block| describe(block, &mut images)).collect();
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
    ToolOutput { attachments: images.attached, ..output.with_data(data) }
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

fn describe(block: &Value, images: &mut Images) -> String {
    let resource = &block["resource"];
    match text_at(block, "type") {
        "text" => text_at(block, "text").to_owned(),
        "image" => images.attach(text_at(block, "data")),
        "resource" => {
            let body = match (resource["text"].as_str(), text_at(resource, "mimeType")) {
                (Some(text), _) => text.to_owned(),
                (None, kind) if kind.starts_with("image/") => {
                    images.attach(text_at(resource, "blob"))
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

#[derive(Default)]
struct Images {
    attached: Vec<Attachment>,
    /// Broken ones count too, as they cost as much to decode.
    offered: usize,
}

impl Images {
    /// Attaches an image under the type that its bytes show, whatever the server called it. Gives the line that stands for it.
    fn attach(&mut self, base64: &str) -> String {
        self.offered += 1;
        if self.offered > MAX_IMAGES {
            return format!("[An image was left out: a result may have {MAX_IMAGES}.]");
        }
        let data: String = base64.split_ascii_whitespace().collect();
        let bytes = BASE64_STANDARD.decode(&data).map_err(|_| "it is not valid Base64".to_owned());
        match bytes.and_then(|bytes| check_image(&bytes)) {
            Ok(media_type) => {
                self.attached.push(Attachment {
                    media_type: media_type.into(),
                    data: data.into(),
                    pages: 1,
                });
                format!("[Image {} is attached.]", self.attached.len())
            }
            Err(cause) => format!("[An image was left out: {cause}.]"),
        }
    }
}

fn text_at<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}
