//! The tool: its input, its description and its answer.

use std::sync::Arc;

use async_trait::async_trait;
use fleet_http::Proxies;
use fleet_protocol::{ToolOutput, ToolSpec, WEB_FETCH_TOOL};
use fleet_tools::{Tool, ToolContext, parse_input};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::{
    BadPrivateHost, PrivateHosts,
    error::FetchError,
    fetch::Fetcher,
    html::Converter,
    limits::FETCH_TIMEOUT,
    page::{Page, window},
};

const DESCRIPTION: &str = "Fetches a web page (HTML or text) and answers the prompt from it. \
    It cannot log in or reach private addresses. A redirect to another host returns the new URL to fetch.";

/// Says whether the user's rules allow a URL.
pub type UrlFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Fetches a page as Markdown or plain text. Answering the call's `prompt` from that is left to the caller.
pub struct WebFetch {
    private_hosts: Result<PrivateHosts, BadPrivateHost>,
    allowed: UrlFilter,
    proxies: Proxies,
    converter: Converter,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    url: String,
    #[serde(rename = "prompt")]
    _prompt: String,
    offset: Option<usize>,
}

impl WebFetch {
    /// A tool that may reach `private_hosts` besides public ones. If [`PrivateHosts::parse`] refuses those, every
    /// call fails.
    ///
    /// `allowed` is asked about redirects only. The caller has judged the first URL, perhaps by asking the user.
    pub fn new(private_hosts: Vec<String>, allowed: UrlFilter) -> Self {
        Self {
            private_hosts: PrivateHosts::parse(&private_hosts),
            allowed,
            proxies: Proxies::from_env(),
            converter: Converter::new(),
        }
    }

    /// Uses these proxies instead of the environment's.
    #[must_use]
    pub fn with_proxies(self, proxies: Proxies) -> Self {
        Self { proxies, ..self }
    }

    async fn fetch(&self, input: Input) -> Result<ToolOutput, FetchError> {
        let private_hosts = self.private_hosts.as_ref().map_err(Clone::clone)?;
        let fetcher = Fetcher { private_hosts, proxies: &self.proxies, allowed: &self.allowed };
        let response = fetcher.get(&Url::parse(&input.url)?).await?;
        let (url, status) = (response.url().to_string(), response.status());
        let (code, reason) = (status.as_u16(), status.canonical_reason().unwrap_or_default());
        let data = |bytes| json!({"url": url, "code": code, "codeText": reason, "bytes": bytes});
        if !status.is_success() {
            let said = format!("{code} {reason}");
            let message = format!("The server answered {} for {url}", said.trim_end());
            return Ok(ToolOutput::failed(message).with_data(data(0)));
        }
        let page = Page::read(response).await?;
        let text = if page.is_html { self.converter.markdown(page.text).await? } else { page.text };
        Ok(ToolOutput::ok(window(&text, input.offset.unwrap_or(0))?).with_data(data(page.bytes)))
    }
}

#[async_trait]
impl Tool for WebFetch {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: WEB_FETCH_TOOL.to_owned(),
            description: DESCRIPTION.to_owned(),
            input_schema: json!({
                "type": "object",
                "properties": {
                    "url": {"type": "string"},
                    "prompt": {"type": "string", "description": "What to find out from the page"},
                    "offset": {"type": "integer", "description": "Byte at which to continue a long page"},
                },
                "required": ["url", "prompt"],
            }),
            read_only: true,
        }
    }

    async fn run(&self, input: Value, _: &ToolContext) -> ToolOutput {
        let input = match parse_input(input) {
            Ok(input) => input,
            Err(output) => return output,
        };
        let fetched = tokio::time::timeout(FETCH_TIMEOUT, self.fetch(input)).await;
        fetched.unwrap_or(Err(FetchError::Timeout)).unwrap_or_else(ToolOutput::from)
    }
}
