//! Moving streams' leadership off a NATS server.
//!
//! A 2.9.10 leader that is frozen or cut off goes on logging entries, and when it is back it keeps them in the place of
//! those that the others committed. No client can mend that, so by default only followers are frozen or cut off.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    time::Duration,
};

use fleet_testkit::{NatsServer, eventually};
use serde_json::Value;

const STREAMS: [&str; 4] = ["journals", "tickets", "mail", "leases"];

pub(crate) fn ask(server: &NatsServer, subject: &str) -> Option<Value> {
    let mut connection = TcpStream::connect(("127.0.0.1", server.port())).ok()?;
    connection.set_read_timeout(Some(Duration::from_secs(1))).ok()?;
    let request = format!(
        "CONNECT {{\"verbose\":false}}\r\nSUB answer 1\r\nPUB $JS.API.{subject} answer 0\r\n\r\n"
    );
    connection.write_all(request.as_bytes()).ok()?;
    let mut lines = BufReader::new(connection).lines().map_while(Result::ok);
    serde_json::from_str(&lines.find(|line| line.starts_with('{'))?).ok()
}

/// Returns when each stream, and the workers' queue, is led by another server.
pub(crate) fn relieve(server: &NatsServer) {
    let groups = STREAMS.map(|name| ("STREAM", format!("fleet_{name}")));
    let groups = [&groups[..], &[("CONSUMER", "fleet_tickets.workers".to_owned())]].concat();
    let is_elsewhere = |(kind, name): &(&str, String)| {
        let leader = ask(server, &format!("{kind}.INFO.{name}"))?["cluster"]["leader"].take();
        if leader.as_str()? != format!("n{}", server.port()) {
            return Some(());
        }
        ask(server, &format!("{kind}.LEADER.STEPDOWN.{name}")).and(None)
    };
    eventually("NATS has other leaders", || groups.iter().try_for_each(is_elsewhere));
}
