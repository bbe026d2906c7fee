//! Makes a server's input schema one that the API accepts, since one that it refuses fails every request.
//!
//! Repairs only loosen a schema. The server still checks its own input.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::limits::MAX_SCHEMA_BYTES;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const MAX_PARAMETER_NAME_BYTES: usize = 64;

/// The schema as JSON Schema 2020-12 with a plain object at the top, or why that cannot be.
pub(crate) fn repair(schema: Value) -> Result<Value, String> {
    fleet_protocol::check_nesting(&schema)
        .map_err(|cause| format!("its input schema cannot be used: {cause}"))?;
    let mut top = match schema {
        Value::Null => Map::new(),
        Value::Object(top) => top,
        _ => return Err("its input schema is not an object".into()),
    };
    drop_malformed(&mut top);
    let is_object = |kind: &Value| kind == "object";
    if top.get("type").is_some_and(|kind| !is_object(kind) && !list(kind).iter().any(is_object)) {
        return Err("its input is not an object".into());
    }
    top.insert("type".into(), "object".into());
    // Flattening copies what references lead to, so the size is checked before it as well.
    check_size(&top)?;
    flatten_alternatives(&mut top);
    let properties = top.entry("properties").or_insert_with(|| json!({}));
    let mut names = properties.as_object().into_iter().flat_map(Map::keys);
    if let Some(name) = names.find(|name| !is_parameter_name(name)) {
        return Err(format!("the API refuses the name of its parameter `{name:.80}`"));
    }
    check_size(&top)?;
    Ok(top.into())
}

fn check_size(schema: &Map<String, Value>) -> Result<(), String> {
    if serde_json::to_vec(schema).is_ok_and(|text| text.len() <= MAX_SCHEMA_BYTES) {
        return Ok(());
    }
    Err(format!("its input schema is over {MAX_SCHEMA_BYTES} bytes"))
}

fn is_parameter_name(name: &str) -> bool {
    (1..=MAX_PARAMETER_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// The API takes no `allOf`, `anyOf` or `oneOf` at the top, so their parameters become optional ones.
fn flatten_alternatives(top: &mut Map<String, Value>) {
    let mut properties =
        top.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    let mut pending: Vec<Value> = take_branches(top);
    let mut followed = HashSet::new();
    if pending.is_empty() {
        return;
    }
    let own: HashSet<String> = properties.keys().cloned().collect();
    let whole = Value::Object(top.clone());
    while let Some(mut branch) = pending.pop() {
        if let Some(pointer) = branch["$ref"].as_str().and_then(|target| target.strip_prefix('#'))
            && followed.insert(pointer.to_owned())
        {
            pending.extend(whole.pointer(pointer).cloned());
        }
        pending.extend(branch.as_object_mut().map(take_branches).unwrap_or_default());
        for (name, schema) in branch["properties"].as_object().into_iter().flatten() {
            let known = properties.entry(name).or_insert_with(|| schema.clone());
            if known != schema && !own.contains(name) {
                add_choice(known, schema.clone());
            }
        }
    }
    top.insert("properties".into(), properties.into());
}

/// Makes `known` allow `choice` too.
fn add_choice(known: &mut Value, choice: Value) {
    let alone = known.as_object_mut().filter(|keywords| keywords.len() == 1);
    match alone.and_then(|keywords| keywords.get_mut("anyOf")?.as_array_mut()) {
        Some(choices) => choices.push(choice),
        None => *known = json!({ "anyOf": [known.take(), choice] }),
    }
}

/// Last first, so that popping them goes in order.
fn take_branches(schema: &mut Map<String, Value>) -> Vec<Value> {
    let lists =
        ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| schema.shift_remove(keyword));
    let mut branches: Vec<Value> = lists.flat_map(|branches| list(&branches).to_vec()).collect();
    branches.reverse();
    branches
}

/// Drops each keyword whose value has not the form that draft 2020-12 gives it, as with those of older drafts.
fn drop_malformed(schema: &mut Map<String, Value>) {
    let is_type = |value: &Value| value.as_str().is_some_and(|name| TYPES.contains(&name));
    schema.retain(|keyword, value| match keyword.as_str() {
        "$schema" | "$id" | "$anchor" | "$dynamicAnchor" | "$vocabulary" | "dependencies" => false,
        "type" => is_type(value) || is_set_of(value, is_type) && !list(value).is_empty(),
        "required" => is_set_of(value, Value::is_string),
        "dependentRequired" => value
            .as_object()
            .is_some_and(|map| map.values().all(|names| is_set_of(names, Value::is_string))),
        "enum" | "examples" => value.is_array(),
        "title" | "description" | "format" | "pattern" | "$ref" | "$dynamicRef" | "$comment"
        | "contentEncoding" | "contentMediaType" => value.is_string(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => value.is_u64(),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        "items"
        | "contains"
        | "not"
        | "if"
        | "then"
        | "else"
        | "propertyNames"
        | "contentSchema"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "unevaluatedItems" => {
            repair_part(value);
            true
        }
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => {
            value.as_array_mut().into_iter().flatten().for_each(repair_part);
            !list(value).is_empty()
        }
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
            value.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(repair_part);
            value.is_object()
        }
        _ => true,
    });
}

/// What is no schema becomes the one that allows anything.
fn repair_part(part: &mut Value) {
    match part {
        Value::Object(schema) => drop_malformed(schema),
        Value::Bool(_) => {}
        _ => *part = json!({}),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn is_set_of(value: &Value, is_member: impl Fn(&Value) -> bool) -> bool {
    let mut seen = HashSet::new();
    value.is_array() && list(value).iter().all(|item| is_member(item) && seen.insert(item.as_str()))
}
