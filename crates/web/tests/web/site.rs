//! A web site on loopback, and a tool that ignores the environment's proxies.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::Request,
    http::request::Parts,
    response::{IntoResponse, Response},
};
use fleet_protocol::ToolOutput;
use fleet_tools::{Tool, ToolContext, Workspace};
use fleet_web::{Proxies, WebFetch};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub(crate) struct Site {
    pub(crate) port: u16,
    requests: Arc<Mutex<Vec<Parts>>>,
    _server: AbortOnDropHandle<()>,
}

impl Site {
    /// Answers each request by its path.
    pub(crate) async fn start(answer: impl Fn(&str) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let port = listener.local_addr().expect("an address").port();
        let requests = Arc::<Mutex<Vec<Parts>>>::default();
        let (seen, answer) = (requests.clone(), Arc::new(answer));
        let router = Router::new().fallback(async move |request: Request| {
            let response = answer(request.uri().path());
            seen.lock().expect("no panic").push(request.into_parts().0);
            response
        });
        let serve = async { axum::serve(listener, router).await.expect("it serves") };
        let server = AbortOnDropHandle::new(tokio::runtime::Handle::current().spawn(serve));
        Self { port, requests, _server: server }
    }

    pub(crate) async fn serving(media_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self::start(move |_| ([("content-type", media_type)], body.clone()).into_response()).await
    }

    pub(crate) fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host())
    }

    pub(crate) fn requests(&self) -> Vec<Parts> {
        self.requests.lock().expect("no panic").clone()
    }

    /// Fetches with a tool that may reach this site alone.
    pub(crate) async fn get(&self, path: &str) -> ToolOutput {
        fetch(&tool(&[&self.host()]), &self.url(path)).await
    }
}

pub(crate) fn tool(private_hosts: &[&str]) -> WebFetch {
    let hosts = private_hosts.iter().map(|&host| host.to_owned()).collect();
    WebFetch::new(hosts, Arc::new(|url| !url.contains("forbidden"))).with_proxies(Proxies::none())
}

pub(crate) async fn fetch(tool: &WebFetch, url: &str) -> ToolOutput {
    call(tool, json!({"url": url, "prompt": "Summarise"})).await
}

pub(crate) async fn call(tool: &WebFetch, input: Value) -> ToolOutput {
    let folder = tempfile::tempdir().expect("a folder");
    let workspace = Workspace::open(folder.path(), false).expect("a workspace");
    tool.run(input, &ToolContext::bare(workspace)).await
}

#[track_caller]
pub(crate) fn assert_says(output: &ToolOutput, status: fleet_protocol::ToolStatus, words: &str) {
    assert!(output.status == status && output.text.contains(words), "{output:?}");
}
