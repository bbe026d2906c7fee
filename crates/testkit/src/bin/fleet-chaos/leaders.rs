//! Moving streams' leadership off a NATS server.
//!
//! A 2.9.10 leader that is frozen or cut off goes on logging entries, and when it is back it keeps them in the place of
//! those that the others committed. No client can mend that, so by default only followers are frozen or cut off.

use fleet_testkit::{NatsServer, eventually};

const STREAMS: [&str; 4] = ["journals", "tickets", "mail", "leases"];

/// Returns when each stream, and the workers' queue, is led by another server.
pub(crate) fn relieve(server: &NatsServer) {
    let groups = STREAMS.map(|name| ("STREAM", format!("fleet_{name}")));
    let groups = [&groups[..], &[("CONSUMER", "fleet_tickets.workers".to_owned())]].concat();
    let is_elsewhere = |(kind, name): &(&str, String)| {
        let leader = server.ask(&format!("{kind}.INFO.{name}"))?["cluster"]["leader"].take();
        if leader.as_str()? != format!("n{}", server.port()) {
            return Some(());
        }
        server.ask(&format!("{kind}.LEADER.STEPDOWN.{name}")).and(None)
    };
    eventually("NATS has other leaders", || groups.iter().try_for_each(is_elsewhere));
}
