//! The proxy, against servers on this machine's loopback address.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    task::JoinSet,
};

use crate::fixture::{Session, assert_holds};

/// A server that answers with the request's first two lines and 3 MB of padding. Gives its port and its count of visits.
async fn server(tasks: &mut JoinSet<()>) -> (u16, Arc<AtomicUsize>) {
    let (listener, visits) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<AtomicUsize>::default());
    let found = (listener.local_addr().unwrap().port(), visits.clone());
    tasks.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            visits.fetch_add(1, Ordering::Relaxed);
            let (mut socket, mut head) = (BufReader::new(socket), String::new());
            while socket.read_line(&mut head).await.unwrap() > 2 {}
            let seen = head.lines().take(2).collect::<Vec<_>>().join(" ");
            let answer = format!("HTTP/1.1 200 OK\r\n\r\n{seen}\n{}", "x".repeat(3_000_000));
            socket.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    found
}

#[tokio::test]
async fn a_listed_host_answers_and_another_does_not() {
    let (mut session, mut tasks) = (Session::new(), JoinSet::new());
    let ((listed, _), (other, visits)) = (server(&mut tasks).await, server(&mut tasks).await);
    session.options.domains = vec![format!("127.0.0.1:{listed}")];
    let agent = session.agent("one", None).await;
    for tunnel in ["", "--proxytunnel"] {
        let fetch = format!(
            "curl -sSf {tunnel} -o /tmp/got 'http://127.0.0.1:{listed}/a?b'; head -1 /tmp/got; tr -cd x </tmp/got | wc -c"
        );
        assert_eq!(
            agent.bash(&fetch).await,
            format!("GET /a?b HTTP/1.1 Host: 127.0.0.1:{listed}\n3000000")
        );
        assert_holds(
            &agent.fails(&format!("curl -sSf {tunnel} http://127.0.0.1:{other}/")).await,
            "403",
        );
    }
    assert_holds(
        &agent.bash(&format!("curl -s http://127.0.0.1:{other}/")).await,
        "is not on the list of domains",
    );
    agent.fails(&format!("curl -sS --noproxy '*' http://127.0.0.1:{listed}/")).await;
    assert_eq!(visits.load(Ordering::Relaxed), 0);

    let refusal = |port| {
        agent.sandbox.refusal("WebFetch", &json!({"url": format!("http://127.0.0.1:{port}/")}))
    };
    assert_eq!([listed, other].map(|port| refusal(port).is_some()), [false, true]);
    session.close().await;
}
