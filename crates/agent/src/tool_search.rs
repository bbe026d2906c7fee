//! ToolSearch: a large set of tools costs tokens in every request, so the model loads only those that it needs.

use fleet_protocol::{TOOL_SEARCH_TOOL, ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_LISTED_BYTES: usize = 6_000;
const USUAL_RESULTS: usize = 5;
const MAX_RESULTS: usize = 20;

/// The tool that loads these deferred tools.
pub fn tool_search_tool(deferred: &[ToolSpec]) -> ToolSpec {
    let mut names = String::new();
    for tool in deferred {
        if names.len() > MAX_LISTED_BYTES {
            names.push_str(" and more");
            break;
        }
        names.extend([" ", &tool.name]);
    }
    ToolSpec {
        name: TOOL_SEARCH_TOOL.to_owned(),
        description: format!(
            "Loads further tools, which you can then call. Load all that you expect to need at once. Available:{names}"
        ),
        input_schema: json!({
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "Keywords, or select:name,name"},
                "max_results": {"type": "integer", "description": "Default 5"},
            },
            "required": ["query"],
        }),
        read_only: true,
    }
}

#[derive(Deserialize)]
struct Arguments {
    query: String,
    max_results: Option<usize>,
}

/// The names to load, and what to tell the model.
pub(crate) fn search(
    input: &Value,
    deferred: &[ToolSpec],
) -> Result<(Vec<String>, ToolOutput), String> {
    let Arguments { query, max_results } =
        Arguments::deserialize(input).map_err(|error| format!("Bad input: {error}."))?;
    let found: Vec<_> = match query.strip_prefix("select:") {
        Some(names) => deferred
            .iter()
            .filter(|tool| names.split(',').any(|name| name.trim() == tool.name))
            .collect(),
        None => {
            let query = query.to_lowercase();
            let words: Vec<_> = query
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .take(32)
                .collect();
            let score = |tool: &ToolSpec| {
                let [name, description] =
                    [&tool.name, &tool.description].map(|text| text.to_lowercase());
                words
                    .iter()
                    .map(|word| {
                        3 * usize::from(name.contains(word))
                            + usize::from(description.contains(word))
                    })
                    .sum::<usize>()
            };
            let mut scored: Vec<_> = deferred
                .iter()
                .map(|tool| (score(tool), tool))
                .filter(|(score, _)| *score > 0)
                .collect();
            scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
            scored
                .into_iter()
                .take(max_results.unwrap_or(USUAL_RESULTS).clamp(1, MAX_RESULTS))
                .map(|(_, tool)| tool)
                .collect()
        }
    };
    let names: Vec<_> = found.into_iter().map(|tool| tool.name.clone()).collect();
    let text = if names.is_empty() {
        "No tool that is not loaded yet matches.".to_owned()
    } else {
        format!("Loaded: {}", names.join(", "))
    };
    let output = ToolOutput::ok(text).with_data(json!({"matches": names, "query": query}));
    Ok((names, output))
}
