//! A stretch of network that a test can cut.

use std::{net::TcpListener, sync::LazyLock};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, tcp},
    runtime::{Builder, Runtime},
    sync::watch,
    task::JoinSet,
};

/// Where the helpers that tests call without a runtime of their own do their waiting.
pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime starts")
});

/// Passes connections on to a port of loopback. While it is cut it passes nothing and closes nothing, as a partition does.
pub struct Relay {
    port: u16,
    is_cut: watch::Sender<bool>,
    _accepting: JoinSet<Option<()>>,
}

impl Relay {
    /// Listens on a free port.
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let port = listener.local_addr().expect("a listener has an address").port();
        let ((is_cut, cut), mut accepting) = (watch::channel(false), JoinSet::new());
        let accept = async move {
            listener.set_nonblocking(true).ok()?;
            let (listener, mut open) =
                (tokio::net::TcpListener::from_std(listener).ok()?, JoinSet::new());
            loop {
                open.spawn(connect(listener.accept().await.ok()?.0, target, cut.clone()));
                while open.try_join_next().is_some() {}
            }
        };
        accepting.spawn_on(accept, RUNTIME.handle());
        Self { port, is_cut, _accepting: accepting }
    }

    /// Its address, for NATS.
    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// Cuts it, or mends it.
    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}

async fn connect(mut near: TcpStream, target: u16, cut: watch::Receiver<bool>) -> Option<()> {
    let mut far = TcpStream::connect(("127.0.0.1", target)).await.ok()?;
    near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    tokio::select! { end = pass(from_near, to_far, cut.clone()) => end, end = pass(from_far, to_near, cut) => end }
}

async fn pass(
    mut from: tcp::ReadHalf<'_>,
    mut to: tcp::WriteHalf<'_>,
    mut cut: watch::Receiver<bool>,
) -> Option<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let read = from.read(&mut buffer).await;
        cut.wait_for(|is_cut| !is_cut).await.ok()?;
        to.write_all(&buffer[..read.ok().filter(|read| *read > 0)?]).await.ok()?;
    }
}
