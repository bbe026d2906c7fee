//! The NATS bus when processes and servers die.

use std::time::Duration;

use fleet_bus::{Bus, BusError, NatsBus, NatsConfig, read_journal, write_once};
use fleet_protocol::{Halt, Mail};
use fleet_testkit::NatsServer;

use crate::{FORMAT, address, eventually, join, open, ticket};

#[tokio::test]
async fn a_journal_is_busy_for_other_processes_until_its_writer_lets_go() {
    let server = NatsServer::start("");
    let (one, other) = (join(&server, 12).await, join(&server, 12).await);
    let (mut journal, loser) = match tokio::join!(open(&one), open(&other)) {
        (Ok((journal, _)), Err(BusError::Busy(_))) => (journal, &other),
        (Err(BusError::Busy(_)), Ok((journal, _))) => (journal, &one),
        _ => panic!("exactly one claim must win"),
    };
    journal.append(&[1]).await.unwrap();
    assert!(matches!(open(loser).await, Err(BusError::Busy(_))));
    drop(journal);
    assert_eq!(eventually(async || open(loser).await).await.1, [1]);
}

#[tokio::test]
async fn a_dead_workers_agent_moves_with_its_journal_and_all_its_mail() {
    let server = NatsServer::start("");
    let (dying, heir) = (join(&server, 3).await, join(&server, 3).await);
    heir.submit(ticket("task")).await;
    heir.post(&address(), Mail::Halt(Halt::Orphaned)).await;
    dying.next_delivery().await.unwrap();
    let (mut stale, _) = open(&dying).await.unwrap();
    stale.append(&[1]).await.unwrap();
    let while_it_lives = tokio::time::timeout(Duration::from_secs(6), heir.next_delivery()).await;
    assert!(while_it_lives.is_err(), "a ticket stays with a worker that keeps its lease");

    drop(dying);
    assert!(heir.next_delivery().await.unwrap().deaths > 0);
    assert_eq!(heir.mailbox(&address()).await.unwrap().earlier, [Mail::Halt(Halt::Orphaned)]);
    let (mut journal, stored) = open(&heir).await.expect("the lease ends before the ticket moves");
    assert!(stored == [1] && matches!(stale.append(&[666]).await, Err(BusError::LeaseLost)));
    journal.append(&[2]).await.unwrap();
}

#[tokio::test]
async fn a_process_that_was_cut_off_for_longer_than_its_lease_can_do_nothing_more() {
    let server = NatsServer::start("");
    let cut_off = join(&server, 3).await;
    let (mut journal, _) = open(&cut_off).await.unwrap();
    journal.append(&[1]).await.unwrap();
    server.set_frozen(true);
    cut_off.lease_lost().cancelled().await;
    server.set_frozen(false);

    assert!(matches!(journal.append(&[666]).await, Err(BusError::LeaseLost)));
    cut_off.submit(ticket("from the dead")).await;
    assert!(cut_off.next_delivery().await.is_none());
    assert!(matches!(cut_off.ask("grants", "?".into()).await, Err(BusError::LeaseLost)));
    let heir = join(&server, 3).await;
    heir.submit(ticket("from the living")).await;
    assert_eq!(heir.next_delivery().await.unwrap().ticket, ticket("from the living"));
    assert_eq!(eventually(async || open(&heir).await).await.1, [1]);
}

#[tokio::test]
async fn a_server_that_restarts_loses_nothing() {
    let mut server = NatsServer::start("");
    let bus = join(&server, 30).await;
    let (mut journal, _) = open(&bus).await.unwrap();
    journal.append(&[1]).await.unwrap();
    bus.submit(ticket("task")).await;
    server.restart();
    journal.append(&[2]).await.unwrap();
    drop(journal);
    assert_eq!(
        (open(&bus).await.unwrap().1, bus.next_delivery().await.unwrap().ticket),
        (vec![1, 2], ticket("task"))
    );
}

/// Until a restarted server has caught up, the death of another is an outage.
async fn await_replicas(server: &NatsServer) {
    for stream in ["fleet_journals", "fleet_tickets", "fleet_leases"] {
        let has_caught_up = async || {
            let operator =
                async_nats::jetstream::new(async_nats::connect(server.url()).await.ok()?);
            let group = operator.get_stream(stream).await.ok()?.cached_info().cluster.clone()?;
            group.leader.filter(|_| group.replicas.iter().all(|it| it.current && it.lag.is_none()))
        };
        eventually(async || has_caught_up().await.ok_or(BusError::Busy(stream.to_owned()))).await;
    }
}

#[tokio::test]
async fn with_three_replicas_each_server_in_turn_can_die_under_a_writer() {
    let mut servers = NatsServer::cluster();
    let url = servers.each_ref().map(NatsServer::url).join(",");
    let config = NatsConfig { lease: Duration::from_secs(60), ..NatsConfig::new(url) };
    let bus = eventually(async || NatsBus::connect(&config).await).await;
    let (mut journal, _) = open(&bus).await.unwrap();
    for (round, server) in (0..).zip(&mut servers) {
        for number in round * 20..(round + 1) * 20 {
            match number % 20 {
                5 => server.kill(),
                15 => server.restart(),
                _ => {}
            }
            journal.append(&[number]).await.unwrap();
        }
        await_replicas(server).await;
        let mut ticket = ticket("task");
        ticket.agent = ticket.agent.child(round.into());
        bus.submit(ticket.clone()).await;
        // An earlier one comes round again if its acknowledgement died with a server.
        while bus.next_delivery().await.unwrap().ticket != ticket {}
        bus.finish(&ticket.address()).await;
    }
    drop(journal);
    assert_eq!(open(&bus).await.unwrap().1, Vec::from_iter(0..60));
}

#[tokio::test]
async fn servers_that_restart_after_removals_still_have_every_other_journal() {
    let mut servers = NatsServer::cluster();
    let url = servers.each_ref().map(NatsServer::url).join(",");
    let config = NatsConfig { lease: Duration::from_secs(60), ..NatsConfig::new(url) };
    let bus = eventually(async || NatsBus::connect(&config).await).await;
    let large = "x".repeat(3 << 20);
    for name in ["kept", "removed"] {
        write_once(&bus, name, FORMAT, &large).await.unwrap();
    }
    bus.remove_journal("removed").await.unwrap();
    servers.iter_mut().for_each(NatsServer::restart);
    let kept = eventually(async || read_journal::<String>(&bus, "kept", FORMAT).await).await;
    assert!(kept == [large]);
}

#[tokio::test]
async fn a_journal_that_has_lost_an_entry_is_refused_and_not_read_short() {
    let server = NatsServer::start("");
    let bus = join(&server, 12).await;
    let (mut journal, _) = open(&bus).await.unwrap();
    for number in 1..=3 {
        journal.append(&[number]).await.unwrap();
    }
    drop(journal);
    let operator = async_nats::jetstream::new(async_nats::connect(server.url()).await.unwrap());
    assert!(operator.get_stream("fleet_journals").await.unwrap().delete_message(3).await.unwrap());
    let error = open(&bus).await.err().unwrap().to_string();
    assert!(error.contains("NATS has lost 2 bytes"), "{error}");
}

#[tokio::test]
async fn a_worker_that_only_lost_its_lease_is_not_counted_as_a_death() {
    let server = NatsServer::start("");
    let cut_off = join(&server, 3).await;
    cut_off.submit(ticket("task")).await;
    cut_off.next_delivery().await.unwrap();
    cut_off.leave().await;
    let back = join(&server, 3).await;
    back.succeed(&cut_off);
    assert_eq!(back.next_delivery().await.unwrap().deaths, 0);
}

/// Stores a stream's first entry once more, as a try whose answer was lost would.
async fn repeat_first(server: &NatsServer, stream: &str) {
    let operator = async_nats::jetstream::new(async_nats::connect(server.url()).await.unwrap());
    let first = operator.get_stream(stream).await.unwrap().get_raw_message(1).await.unwrap();
    let sent = operator.publish_with_headers(first.subject, first.headers, first.payload).await;
    assert!(!sent.unwrap().await.unwrap().duplicate);
}

#[tokio::test]
async fn a_ticket_or_a_piece_that_was_stored_twice_counts_once() {
    let server = NatsServer::start("");
    let bus = join(&server, 12).await;
    let large = String::from_iter(('a'..='z').cycle().take(3 << 20));
    write_once(&bus, "large", FORMAT, &large).await.unwrap();
    repeat_first(&server, "fleet_blobs").await;
    assert!(read_journal::<String>(&bus, "large", FORMAT).await.unwrap() == [large]);

    let mut other = ticket("other");
    other.agent = other.agent.child(1);
    bus.submit(ticket("task")).await;
    repeat_first(&server, "fleet_tickets").await;
    bus.submit(other.clone()).await;
    assert_eq!(bus.next_delivery().await.unwrap().ticket, ticket("task"));
    assert_eq!(bus.next_delivery().await.unwrap().ticket, other);
    bus.finish(&address()).await;
    bus.submit(ticket("anew")).await;
    assert_eq!(bus.next_delivery().await.unwrap().ticket, ticket("anew"));
}

/// Long enough for a lookout with leases of 2 s to give a ticket up.
const SEARCH: Duration = Duration::from_secs(13);

#[tokio::test]
async fn a_ticket_that_nats_has_lost_is_queued_again_if_it_is_awaited() {
    let server = NatsServer::start("");
    let bus = join(&server, 2).await;
    let mut forgotten = ticket("forgotten");
    forgotten.agent = forgotten.agent.child(1);
    drop(bus.submit(forgotten).await);
    let _awaited = bus.submit(ticket("task")).await;
    server.lose_tickets(2);
    let delivery = bus.next_delivery().await.unwrap();
    assert_eq!((delivery.ticket, delivery.deaths), (ticket("task"), 0));
    let _at_work = bus.claim_journal(address().agent.as_str()).await.unwrap();
    let other = join(&server, 2).await;
    let again = tokio::time::timeout(SEARCH, other.next_delivery()).await;
    assert!(again.is_err(), "an agent that is at work is not queued again");
}

#[tokio::test]
async fn an_awaited_ticket_keeps_its_count_of_deaths_while_there_is_no_worker() {
    let server = NatsServer::start("");
    let (bus, dying) = (join(&server, 2).await, join(&server, 2).await);
    let _awaited = bus.submit(ticket("task")).await;
    dying.next_delivery().await.unwrap();
    drop(dying);
    tokio::time::sleep(SEARCH).await;
    assert_eq!(bus.next_delivery().await.unwrap().deaths, 1);
}
