//! Serves HTTP connections, and closes those that send nothing. `axum::serve` would keep them for ever.

use std::{pin::pin, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

/// For a request's head, and again for its body. Proxies and clients keep an idle connection for less.
pub(crate) const READ_TIME: Duration = Duration::from_secs(120);

/// Answers until `stop`, and then until the requests in progress have their answers.
pub(crate) async fn serve(mut listener: TcpListener, router: Router, stop: CancellationToken) {
    let (mut http, mut connections) = (http1::Builder::new(), JoinSet::new());
    http.timer(TokioTimer::new()).header_read_timeout(READ_TIME);
    while let Some((socket, _)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        while connections.try_join_next().is_some() {}
        let _ = socket.set_nodelay(true);
        let (service, stop) = (TowerToHyperService::new(router.clone()), stop.clone());
        let connection = http.serve_connection(TokioIo::new(socket), service);
        connections.spawn(async move {
            let mut connection = pin!(connection);
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

#[cfg(test)]
mod tests {
    use axum::{body::Body, routing::post};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_client_that_stops_half_way_is_cut_off() {
        let unfinished_body = "POST / HTTP/1.1\r\ncontent-length: 2\r\n\r\n{";
        for (sent, answer) in [("", ""), ("POST / HT", ""), (unfinished_body, "HTTP/1.1 408")] {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            client.write_all(sent.as_bytes()).await.unwrap();
            let read = async |body: Body| crate::routing::read_body(body).await;
            let (router, mut got) = (Router::new().route("/", post(read)), String::new());
            // A paused clock leaps to the next timer, which must not be the server's while its socket has news.
            let ticking = async {
                for _ in 0..3 * READ_TIME.as_secs() {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            };
            tokio::select! {
                () = serve(listener, router, CancellationToken::new()) => panic!("it stopped"),
                () = ticking => panic!("{sent:?} kept its connection"),
                closed = client.read_to_string(&mut got) => closed.unwrap(),
            };
            assert!(got.starts_with(answer), "{got}");
        }
    }
}
