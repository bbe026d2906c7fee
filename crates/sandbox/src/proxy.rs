//! An HTTP proxy for the listed domains. It runs in Fleet and is reached over the container's connection, so the
//! container needs no network, and a program that ignores the proxy reaches nothing.

use std::{io, net::SocketAddr, time::Duration};

use fleet_guest::{Channel, Receiver};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpStream, lookup_host},
    sync::mpsc,
    task::JoinSet,
    time::timeout,
};
use url::{Position, Url};

use crate::domains::{Domains, Listed};

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;
/// How long a request's head, the look-up and the connection may take together.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);

const NOT_FORWARDED: [&str; 4] = ["host", "connection", "proxy-connection", "proxy-authorization"];

/// A status line, and what to tell the program.
type Refusal = (&'static str, String);

struct Opening {
    url: Url,
    is_tunnel: bool,
    /// What the host gets first.
    bytes: Vec<u8>,
}

/// Serves each channel that the container opens. With no domains it refuses them all.
pub(crate) async fn serve(mut channels: mpsc::Receiver<Channel>, domains: Domains) {
    let (domains, mut relays) = (std::sync::Arc::new(domains), JoinSet::new());
    while let Some(channel) = channels.recv().await {
        while relays.try_join_next().is_some() {}
        let domains = domains.clone();
        relays.spawn(async move { relay(channel, &domains).await });
    }
}

async fn relay(mut channel: Channel, domains: &Domains) -> io::Result<()> {
    let open = async {
        let opening = read_opening(&mut channel.receiver).await?;
        Ok((connect(&opening.url, domains).await?, opening))
    };
    let late = |_| Err(("504 Gateway Timeout", "the connection took too long".to_owned()));
    match timeout(OPENING_TIMEOUT, open).await.unwrap_or_else(late) {
        Ok((mut socket, Opening { is_tunnel, bytes, .. })) => {
            if is_tunnel {
                channel.sender.bytes(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
            }
            socket.set_nodelay(true)?;
            socket.write_all(&bytes).await?;
            channel.relay(socket).await
        }
        Err((status, cause)) => {
            let body = format!("Fleet's sandbox: {cause}\n");
            let head =
                format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}", body.len());
            channel.sender.bytes(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
            channel.sender.finish().await
        }
    }
}

async fn read_opening(receiver: &mut Receiver) -> Result<Opening, Refusal> {
    let bad = || ("400 Bad Request", "that is not a request for an HTTP proxy".to_owned());
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_HEAD_BYTES {
        bytes
            .extend(receiver.frame().await.ok().filter(|frame| !frame.is_empty()).ok_or_else(bad)?);
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(length) = request.parse(&bytes).map_err(|_| bad())? {
            return opening_of(&request, &bytes[length..]).ok_or_else(bad);
        }
    }
    Err(bad())
}

fn opening_of(request: &httparse::Request<'_, '_>, rest: &[u8]) -> Option<Opening> {
    let (method, target) = (request.method?, request.path?);
    if method == "CONNECT" {
        let url = Url::parse(&format!("https://{target}")).ok()?;
        return Some(Opening { url, is_tunnel: true, bytes: rest.to_vec() });
    }
    let url = Url::parse(target).ok().filter(|url| url.scheme() == "http")?;
    let (host, path) = (
        &url[Position::BeforeHost..Position::AfterPort],
        &url[Position::BeforePath..Position::AfterQuery],
    );
    // A connection leads to one host, so the program must make another for its next request.
    let version = request.version?;
    let mut bytes =
        format!("{method} {path} HTTP/1.{version}\r\nHost: {host}\r\nConnection: close\r\n")
            .into_bytes();
    for header in request.headers.iter() {
        if !NOT_FORWARDED.iter().any(|name| name.eq_ignore_ascii_case(header.name)) {
            bytes.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    bytes.extend([b"\r\n", rest].concat());
    Some(Opening { url, is_tunnel: false, bytes })
}

/// A host that is not listed is not even looked up, since a name can carry data out.
async fn connect(url: &Url, domains: &Domains) -> Result<TcpStream, Refusal> {
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default());
    let address = format!("{host}:{}", port.unwrap_or_default());
    let forbidden = |cause| ("403 Forbidden", format!("{address} {cause}"));
    let unreachable = |error| ("502 Bad Gateway", format!("{address}: {error}"));
    let listed = domains.find(url).ok_or_else(|| forbidden("is not on the list of domains"))?;
    let found: Vec<SocketAddr> = lookup_host(&address).await.map_err(unreachable)?.collect();
    if listed == Listed::ByPattern && !found.iter().all(|it| fleet_web::is_public(it.ip())) {
        return Err(forbidden("has a private address, so it must be listed by its own name"));
    }
    TcpStream::connect(&found[..]).await.map_err(unreachable)
}
