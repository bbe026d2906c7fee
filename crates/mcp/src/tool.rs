//! One of a server's tools.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use fleet_protocol::{ToolOutput, ToolSpec};
use fleet_tools::{Tool, ToolContext};
use serde_json::Value;
use tokio::task::spawn_blocking;

use crate::limits::MAX_DESCRIPTION_BYTES;
use crate::link::Link;
use crate::text::{cut, one_line};
use crate::{result, schema};

pub(crate) struct McpTool {
    pub(crate) server: String,
    /// What the server calls it.
    pub(crate) own_name: String,
    /// Its name is given once every server's tools are known.
    pub(crate) spec: ToolSpec,
    link: Arc<Link>,
}

/// The usable tools of a server's list, and a line for each of the others.
pub(crate) fn read_list(
    server: &str,
    link: &Arc<Link>,
    list: Vec<Value>,
) -> (Vec<McpTool>, Vec<String>) {
    let (mut tools, mut left_out, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for listed in list {
        let own_name = listed["name"].as_str().unwrap_or_default().to_owned();
        let spec = match own_name.as_str() {
            "" => Err("it has no name".to_owned()),
            _ if !seen.insert(own_name.clone()) => Err("it is listed twice".to_owned()),
            _ => read_spec(listed),
        };
        match spec {
            Ok(spec) => tools.push(McpTool {
                server: server.to_owned(),
                own_name,
                spec,
                link: link.clone(),
            }),
            Err(cause) => left_out.push(one_line(&format!("`{own_name:.128}`: {cause}"))),
        }
    }
    (tools, left_out)
}

fn read_spec(mut listed: Value) -> Result<ToolSpec, String> {
    let mut texts =
        ["description", "title", "name"].into_iter().filter_map(|key| listed[key].as_str());
    let description = texts.find(|text| !text.trim().is_empty()).unwrap_or_default();
    Ok(ToolSpec {
        name: String::new(),
        description: cut(description.to_owned(), MAX_DESCRIPTION_BYTES, "…"),
        read_only: listed["annotations"]["readOnlyHint"] == true,
        input_schema: schema::repair(listed["inputSchema"].take())?,
    })
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn run(&self, input: Value, _context: &ToolContext) -> ToolOutput {
        let Value::Object(arguments) = input else {
            return ToolOutput::failed("Invalid input: expected an object of named parameters.");
        };
        match self.link.call(&self.own_name, arguments).await {
            Ok(answer) => {
                spawn_blocking(move || result::to_output(&answer)).await.unwrap_or_else(|_| {
                    ToolOutput::failed("The MCP server's answer could not be read.")
                })
            }
            Err(cause) => ToolOutput::failed(format!(
                "The call to the MCP server `{}` failed: {cause}",
                self.server
            )),
        }
    }
}
