//! What GitHub offers only through GraphQL.

use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{ForgeError, Thread, api::Api};

const MAX_PAGES: usize = 200;

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved resolvedBy { login } comments(first: 1) { nodes { id } } }
} } } }";

/// The data, which is null where the token may not see or do what was asked.
async fn ask(api: &Api, query: &str, variables: Value) -> Result<Value, ForgeError> {
    // Enterprise Server has it beside `/api/v3`.
    let path = if api.root.ends_with("/v3") { "../graphql" } else { "graphql" };
    let body = json!({"query": query, "variables": variables});
    match api.call(Method::POST, path, Some(&body)).await {
        Ok(answer) => match answer.json::<Value>()? {
            // It comes with a 200, and without the data every dismissed finding would look open.
            said if said["errors"][0]["type"] == "RATE_LIMITED" => {
                Err(ForgeError::Throttled { request: "a GraphQL query".to_owned() })
            }
            mut said => Ok(said["data"].take()),
        },
        Err(error) if error.is_denied() => Ok(Value::Null),
        Err(error) => Err(error),
    }
}

/// The user of an installation's token, such as a workflow's, which may not ask the REST API.
pub(super) async fn bot_login(api: &Api) -> Result<Option<String>, ForgeError> {
    let data = ask(api, "query { viewer { login } }", json!({})).await?;
    let login = data["viewer"]["login"].as_str();
    Ok(login.map(|login| format!("{}[bot]", login.trim_end_matches("[bot]"))))
}

/// The threads, by the node id of their first comment.
pub(super) async fn list(api: &Api) -> Result<HashMap<String, Thread>, ForgeError> {
    let (owner, name) = api.address.repository.split_once('/').unwrap_or_default();
    let (mut threads, mut after) = (HashMap::new(), Value::Null);
    for _ in 0..MAX_PAGES {
        let number = api.address.number;
        let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
        let data = ask(api, THREADS, variables).await?;
        let page = &data["repository"]["pullRequest"]["reviewThreads"];
        threads.extend(page["nodes"].as_array().into_iter().flatten().filter_map(|node| {
            let id = Some(node["id"].as_str()?.to_owned());
            let first = node["comments"]["nodes"][0]["id"].as_str()?.to_owned();
            let resolver = node["resolvedBy"]["login"].as_str().map(str::to_owned);
            Some((first, Thread { id, is_resolved: node["isResolved"] == true, resolver }))
        }));
        if page["pageInfo"]["hasNextPage"] != true {
            break;
        }
        after = page["pageInfo"]["endCursor"].clone();
    }
    Ok(threads)
}

pub(super) async fn set_resolved(api: &Api, id: &str, resolved: bool) -> Result<(), ForgeError> {
    let verb = if resolved { "resolve" } else { "unresolve" };
    let mutation = format!(
        "mutation($id: ID!) {{ {verb}ReviewThread(input: {{threadId: $id}}) {{ thread {{ id }} }} }}"
    );
    ask(api, &mutation, json!({"id": id})).await.map(drop)
}
