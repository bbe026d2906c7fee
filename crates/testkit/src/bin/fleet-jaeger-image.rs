//! The program of the image that stands in for Jaeger's own: a real Jaeger and its relay, on that image's ports.

use std::convert::Infallible;

use fleet_testkit::traces::{Collector, Jaeger};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

async fn forward(port: u16, url: &str) -> std::io::Result<Infallible> {
    let (listener, mut connections) = (TcpListener::bind(("0.0.0.0", port)).await?, JoinSet::new());
    loop {
        let mut client = listener.accept().await?.0;
        let mut server = TcpStream::connect(url.trim_start_matches("http://")).await?;
        connections.spawn(async move { copy_bidirectional(&mut client, &mut server).await });
    }
}

fn main() -> std::io::Result<()> {
    let jaeger = Jaeger::start();
    let collector = Collector::passing_to(Some(&jaeger));
    let [(_, intake)] = collector.variable();
    let both = async { tokio::try_join!(forward(4318, &intake), forward(16686, jaeger.url())) };
    tokio::runtime::Runtime::new()?.block_on(both).map(drop)
}
