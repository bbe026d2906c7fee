use serde_json::{Value, json};

use crate::fixture::{call, error_of, listing, text_result, tool};

#[tokio::test]
async fn pages_are_joined_sorted_and_renamed() {
    let clients = listing(|cursor| match cursor.as_str() {
        None => json!({ "nextCursor": "2", "tools": [{ "name": "z", "inputSchema": {} }, { "name": "a.b" }] }),
        Some(_) => json!({ "tools": [
            { "name": "a_b", "inputSchema": {}, "annotations": { "readOnlyHint": true } },
            { "name": "c/d", "inputSchema": {} },
        ]}),
    })
    .await;
    let specs: Vec<_> = clients.tools().iter().map(|tool| tool.spec()).collect();
    let names: Vec<_> = specs.iter().map(|spec| (&spec.name[8..], spec.read_only)).collect();
    let hashed = names[1].0;
    assert_eq!(names, [("a_b", true), (hashed, false), ("c_d", false), ("z", false)]);
    assert!(hashed.starts_with("a_b_"));
    assert_eq!(call(&clients, hashed, text_result("hi")).await.text, "hi");
}

#[tokio::test]
async fn a_list_without_end_or_without_tools_is_an_error() {
    assert!(
        error_of(&listing(|_| json!({ "nextCursor": "again", "tools": [] })).await)
            .contains("pages")
    );
    assert!(error_of(&listing(|_| json!({})).await).contains("no list of tools"));
}

async fn repaired(schema: Value) -> Value {
    let clients =
        listing(move |_| json!({ "tools": [{ "name": "t", "inputSchema": schema }] })).await;
    tool(&clients, "t").spec().input_schema
}

#[tokio::test]
async fn a_good_schema_is_unchanged() {
    let schema = json!({
        "type": "object",
        "properties": { "type": { "type": ["string", "null"], "default": null }, "$id": {} },
        "required": ["type"],
        "additionalProperties": false
    });
    let schema = json!({ "type": "object", "properties": { "inner": schema } });
    assert_eq!(repaired(schema.clone()).await, schema);
}

#[tokio::test]
async fn keywords_of_older_drafts_are_dropped() {
    assert_eq!(repaired(Value::Null).await, json!({ "type": "object", "properties": {} }));
    let old = json!({ "$schema": "http://json-schema.org/draft-04/schema#", "required": null, "properties": {
        "a": { "type": "number", "required": true, "minimum": 0, "exclusiveMinimum": true },
        "b": { "type": "list", "items": [{}], "description": null },
    }});
    let properties = json!({ "a": { "type": "number", "minimum": 0 }, "b": { "items": {} } });
    assert_eq!(repaired(old).await, json!({ "type": "object", "properties": properties }));
}

#[tokio::test]
async fn alternatives_at_the_top_become_optional_parameters() {
    let defs = json!({ "b": { "properties": { "kind": { "const": 2 }, "b": {} }, "allOf": [{ "$ref": "#/$defs/b" }] } });
    let first = json!({ "properties": { "kind": { "const": 1 }, "a": {} }, "required": ["a"] });
    let properties =
        json!({ "kind": { "anyOf": [{ "const": 1 }, { "const": 2 }] }, "a": {}, "b": {} });
    assert_eq!(
        repaired(json!({ "$defs": defs, "oneOf": [first, { "$ref": "#/$defs/b" }] })).await,
        json!({ "$defs": defs, "type": "object", "properties": properties })
    );
}

#[tokio::test]
async fn a_tool_past_repair_is_named_and_costs_no_other() {
    let clients = listing(|_| {
        json!({ "tools": [
            { "name": "good" },
            { "name": "good" },
            { "name": "list", "inputSchema": { "type": "array" } },
            { "name": "odd", "inputSchema": { "properties": { "a[]": {} } } },
            { "name": "huge", "inputSchema": { "description": "x".repeat(200_000) } },
            { "name": "deep", "inputSchema": (0..70).fold(json!({}), |it, _| json!({ "not": it })) },
            7,
        ]})
    })
    .await;
    let status = clients.statuses().remove(0);
    assert_eq!((status.error, status.tools), (None, vec!["mcp__s__good".to_owned()]));
    let names: Vec<_> = status.left_out.iter().filter_map(|line| line.split('`').nth(1)).collect();
    assert_eq!(names, ["good", "list", "odd", "huge", "deep", ""]);
}

#[tokio::test]
async fn thousands_of_alternatives_are_flattened_or_refused_at_once() {
    let branches = |count| {
        let branch = |at| json!({ "properties": { "a": { "const": at } } });
        json!({ "anyOf": Vec::from_iter((0..count).map(branch)) })
    };
    let flat = repaired(branches(3_000)).await;
    assert_eq!(flat["properties"]["a"]["anyOf"][2_999], json!({ "const": 2_999 }));

    let list = json!({ "tools": [{ "name": "t", "inputSchema": branches(50_000) }] });
    let clients = listing(move |_| list.clone()).await;
    assert!(clients.statuses()[0].left_out[0].contains("is over"));
}
