//! What every bus promises.

use fleet_bus::{Bus, BusError, Journal, read_journal};
use fleet_protocol::{Ending, Halt, Mail, News, Outcome, ScopeId};

use crate::{FORMAT, agent, open, ticket};

macro_rules! on_both_buses {
    ($($promise:ident),* $(,)?) => {
        mod embedded {
            $(#[tokio::test]
            async fn $promise() {
                let (bus, _folder) = crate::embedded_bus();
                super::$promise(&*bus).await;
            })*
        }

        mod nats {
            $(#[tokio::test]
            async fn $promise() {
                let server = fleet_testkit::NatsServer::start("");
                super::$promise(&crate::join(&server, 12).await).await;
            })*
        }
    };
}

on_both_buses!(
    a_journal_has_one_writer_and_any_number_of_readers,
    journals_are_listed_by_their_own_names_until_removed,
    a_running_agent_is_not_delivered_twice_and_misses_no_mail,
    mail_for_an_agent_that_is_not_running_is_dropped,
    news_arrives_in_order_from_when_it_is_followed_until_the_end,
    a_follower_that_left_holds_nothing_up,
    nothing_is_too_large,
);

async fn a_journal_has_one_writer_and_any_number_of_readers(bus: &dyn Bus) {
    let (mut journal, _) = open(bus).await.unwrap();
    journal.append(&[1, 2]).await.unwrap();
    assert!(matches!(open(bus).await, Err(BusError::Busy(_))));
    assert_eq!(read_journal::<u32>(bus, "j", FORMAT).await.unwrap(), [1, 2]);
    drop(journal);
    for next in 3..10 {
        let (mut journal, stored) = open(bus).await.unwrap();
        assert_eq!(stored, Vec::from_iter(1..next));
        journal.append(&[next]).await.unwrap();
    }
}

async fn journals_are_listed_by_their_own_names_until_removed(bus: &dyn Bus) {
    let names = ["a", "a.ledger", "a_1 *>%é"];
    for (number, name) in (0_u32..).zip(names) {
        Journal::open(bus, name, FORMAT).await.unwrap().0.append(&[number]).await.unwrap();
    }
    let writer = Journal::<u32>::open(bus, "a", FORMAT).await.unwrap();
    assert!(writer.1 == [0] && matches!(bus.remove_journal("a").await, Err(BusError::Busy(_))));
    drop(writer);
    bus.remove_journal("a").await.unwrap();
    let mut listed: Vec<_> =
        bus.list_journals().await.unwrap().into_iter().map(|journal| journal.name).collect();
    listed.sort();
    assert_eq!(
        (listed, bus.journal_lines("a").await.unwrap()),
        (names[1..].iter().map(|name| name.to_string()).collect(), vec![])
    );
}

async fn a_running_agent_is_not_delivered_twice_and_misses_no_mail(bus: &dyn Bus) {
    bus.submit(ticket("first")).await;
    bus.post(&agent(), Mail::Halt(Halt::Orphaned)).await;
    bus.submit(ticket("while queued")).await;
    let mut delivery = bus.next_delivery().await.unwrap();
    assert_eq!((&delivery.ticket, delivery.attempt), (&ticket("first"), 1));
    bus.submit(ticket("while running")).await;
    bus.post(&agent(), Mail::Halt(Halt::Interrupted)).await;
    for halt in [Halt::Orphaned, Halt::Interrupted] {
        assert_eq!(delivery.mailbox.recv().await, Some(Mail::Halt(halt)));
    }
    bus.finish(&agent()).await;
    assert_eq!(delivery.mailbox.recv().await, None);
    bus.submit(ticket("second")).await;
    assert_eq!(bus.next_delivery().await.unwrap().ticket, ticket("second"));
}

async fn mail_for_an_agent_that_is_not_running_is_dropped(bus: &dyn Bus) {
    for halt in [Halt::Orphaned, Halt::TimedOut(1)] {
        bus.post(&agent(), Mail::Halt(Halt::Interrupted)).await;
        bus.submit(ticket("task")).await;
        bus.post(&agent(), Mail::Halt(halt.clone())).await;
        assert_eq!(bus.next_delivery().await.unwrap().mailbox.recv().await, Some(Mail::Halt(halt)));
        bus.finish(&agent()).await;
    }
}

async fn news_arrives_in_order_from_when_it_is_followed_until_the_end(bus: &dyn Bus) {
    let (run, remark) = (ScopeId::new("r"), |number: u32| News::Remark(number.to_string()));
    bus.publish(&run, remark(0)).await;
    let mut follower = bus.follow(&run).await;
    bus.publish(&ScopeId::new("other"), remark(0)).await;
    let sent: Vec<_> =
        (1..200).map(remark).chain([News::Ended(Outcome::bare(Ending::Completed))]).collect();
    let publish = async {
        for news in &sent {
            bus.publish(&run, news.clone()).await;
        }
    };
    let (mut heard, listen) = (Vec::new(), &mut follower);
    tokio::join!(publish, async { while listen.recv_many(&mut heard, 10).await > 0 {} });
    assert_eq!(heard, sent);
}

async fn a_follower_that_left_holds_nothing_up(bus: &dyn Bus) {
    let (run, news) = (ScopeId::new("r"), News::ReplyBegan(agent()));
    let mut follower = bus.follow(&run).await;
    bus.publish(&run, news.clone()).await;
    assert_eq!(follower.recv().await.as_ref(), Some(&news));
    drop(follower);
    for _ in 0..200 {
        bus.publish(&run, news.clone()).await;
    }
}

async fn nothing_is_too_large(bus: &dyn Bus) {
    let (large, run) = ("x".repeat(3 << 20), ScopeId::new("r"));
    let entries =
        ["before".to_owned(), large.clone(), "x".repeat((1 << 20) - 50), "after".to_owned()];
    let (mut journal, _) = Journal::open(bus, "j", FORMAT).await.unwrap();
    for entry in &entries {
        journal.append(std::slice::from_ref(entry)).await.unwrap();
    }
    assert!(read_journal::<String>(bus, "j", FORMAT).await.unwrap() == entries);

    let mut follower = bus.follow(&run).await;
    bus.submit(ticket(&large)).await;
    bus.post(&agent(), Mail::Halt(Halt::ByHook(large.clone()))).await;
    bus.publish(&run, News::Remark(large.clone())).await;
    let mut delivery = bus.next_delivery().await.unwrap();
    assert!(
        delivery.ticket == ticket(&large)
            && delivery.mailbox.recv().await == Some(Mail::Halt(Halt::ByHook(large.clone())))
    );
    assert!(follower.recv().await == Some(News::Remark(large)));
}
