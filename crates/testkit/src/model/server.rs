//! The HTTP server, on a thread and a runtime of its own so that sync and async tests can both use it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};

use axum::Router;
use axum::extract::{self, State};
use axum::http::HeaderValue;
use axum::response::Response;
use axum::serve::ListenerExt;
use futures::StreamExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime;

use super::api::{Api, Serial};
use super::delivery;
use super::error::ApiError;
use super::reply::Gate;
use super::request::Request;
use super::rules::LARGEST_REQUEST;

/// With the usual 128, a burst of connections would wait a second for the kernel to try again.
const BACKLOG: u32 = 4096;

pub(super) struct Server {
    stop: Gate,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    api: Api,
    requests: AtomicU64,
}

impl Server {
    pub(super) fn start(api: Api) -> io::Result<(Server, SocketAddr)> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            let socket = TcpSocket::new_v4()?;
            socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            socket.listen(BACKLOG)?
        };
        let address = listener.local_addr()?;
        let stop = Gate::default();
        let serving = serve(listener, api, stop.clone());
        let thread = thread::Builder::new()
            .name("scripted-model".into())
            .spawn(move || runtime.block_on(serving))?;
        Ok((Server { stop, thread: Some(thread) }, address))
    }

    /// Returns once the port and every connection are closed.
    pub(super) fn stop(&mut self) {
        self.stop.open();
        if let Some(thread) = self.thread.take() {
            // A panic on that thread has been printed already.
            let _ = thread.join();
        }
    }
}

async fn serve(listener: TcpListener, api: Api, stop: Gate) {
    let listener = listener.tap_io(|connection| {
        // This fails only if the client has already gone.
        let _ = connection.set_nodelay(true);
    });
    let router = Router::new()
        .fallback(route)
        .with_state(Arc::new(Shared { api, requests: AtomicU64::new(0) }));
    tokio::select! {
        _ = axum::serve(listener, router).into_future() => {}
        () = stop.opened() => {}
    }
}

async fn route(State(shared): State<Arc<Shared>>, http: extract::Request) -> Response {
    let serial = Serial(shared.requests.fetch_add(1, Ordering::Relaxed) + 1);
    let target = format!("{} {}", http.method(), http.uri().path());
    let refuse =
        |status, message| delivery::error(&ApiError::new(status, message), &serial.request_id());
    let mut response = match (target.as_str(), receive(http).await) {
        (_, Err(error)) => refuse(400, format!("the request body broke off: {error}")),
        ("POST /v1/messages", Ok(request)) => shared.api.messages(request, serial).await,
        ("POST /v1/messages/count_tokens", Ok(request)) => {
            shared.api.count_tokens(&request, serial)
        }
        _ => refuse(404, format!("there is no {target}")),
    };
    let request_id = HeaderValue::try_from(serial.request_id()).expect("a request id is ASCII");
    response.headers_mut().entry("request-id").or_insert(request_id);
    response
}

/// Reads even an oversized body to its end, so that the client gets a 413 rather than a broken pipe.
async fn receive(http: extract::Request) -> Result<Request, axum::Error> {
    let (head, body) = http.into_parts();
    let (mut kept, mut bytes) = (Vec::new(), 0);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await.transpose()? {
        bytes += chunk.len();
        if bytes <= LARGEST_REQUEST {
            kept.extend_from_slice(&chunk);
        } else {
            kept.clear();
        }
    }
    Ok(Request::new(head.headers, serde_json::from_slice(&kept).unwrap_or_default(), bytes))
}
