//! What every bus promises.

use fleet_bus::{Bus, BusError, Journal, Service, Tail, read_journal, write_once};
use fleet_protocol::{Address, Ending, Halt, Mail, News, Outcome, ScopeId};

use crate::{FORMAT, address, agent, open, ticket};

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
    a_journal_is_read_as_it_grows_and_can_be_rewritten,
    a_long_journal_among_others_is_read_whole_and_in_order,
    the_first_to_write_once_wins,
    an_unfinished_ticket_is_not_delivered_twice,
    a_ticket_that_is_handed_back_counts_no_death,
    mail_waits_for_its_reader_and_stays_in_its_run,
    a_question_waits_for_whoever_answers,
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

async fn a_journal_is_read_as_it_grows_and_can_be_rewritten(bus: &dyn Bus) {
    let ((mut journal, _), mut tail) = (open(bus).await.unwrap(), Tail::new("j", FORMAT));
    for batch in [&[][..], &[1, 2], &[], &[3]] {
        journal.append(batch).await.unwrap();
        assert_eq!(tail.read::<u32>(bus).await.unwrap(), batch);
    }
    journal.rewrite(&[6]).await.unwrap();
    assert_eq!(read_journal::<u32>(bus, "j", FORMAT).await.unwrap(), [6]);
    assert!(matches!(open(bus).await, Err(BusError::Busy(_))));
    journal.append(&[7]).await.unwrap();
    drop(journal);
    assert_eq!(open(bus).await.unwrap().1, [6, 7]);
}

async fn a_long_journal_among_others_is_read_whole_and_in_order(bus: &dyn Bus) {
    let (mut journal, mut other) =
        (open(bus).await.unwrap().0, Journal::open(bus, "k", FORMAT).await.unwrap().0);
    for number in 0..400 {
        journal.append(&[number]).await.unwrap();
        other.append(&[number; 1][..usize::from(number % 3 == 0)]).await.unwrap();
    }
    assert_eq!(read_journal::<u32>(bus, "j", FORMAT).await.unwrap(), Vec::from_iter(0..400));
}

async fn the_first_to_write_once_wins(bus: &dyn Bus) {
    for number in [1, 2] {
        write_once(bus, "j", FORMAT, &number).await.unwrap();
        assert_eq!(read_journal::<u32>(bus, "j", FORMAT).await.unwrap(), [1]);
    }
}

async fn an_unfinished_ticket_is_not_delivered_twice(bus: &dyn Bus) {
    bus.submit(ticket("first")).await;
    bus.submit(ticket("while queued")).await;
    assert_eq!(bus.next_delivery().await.unwrap().ticket, ticket("first"));
    bus.submit(ticket("while running")).await;
    let mut of_another_run = ticket("second");
    std::sync::Arc::make_mut(&mut of_another_run.run).id = ScopeId::new("other");
    bus.submit(of_another_run.clone()).await;
    assert_eq!(bus.next_delivery().await.unwrap().ticket, of_another_run);
}

async fn a_ticket_that_is_handed_back_counts_no_death(bus: &dyn Bus) {
    bus.submit(ticket("task")).await;
    for _ in 0..7 {
        let delivery = bus.next_delivery().await.unwrap();
        assert_eq!((&delivery.ticket, delivery.deaths), (&ticket("task"), 0));
        bus.hand_back(&delivery.ticket).await;
    }
}

async fn mail_waits_for_its_reader_and_stays_in_its_run(bus: &dyn Bus) {
    let letter = |number| Mail::Halt(Halt::TimedOut(number));
    let elsewhere = Address { run: ScopeId::new("other"), ..address() };
    for number in 0..100 {
        bus.post(&address(), letter(number)).await;
    }
    let mut mailbox = bus.mailbox(&address()).await.unwrap();
    assert_eq!(mailbox.earlier, Vec::from_iter((0..100).map(letter)));
    bus.post(&elsewhere, letter(666)).await;
    bus.post(&address(), letter(100)).await;
    assert_eq!(mailbox.later.recv().await, Some(letter(100)));
    assert_eq!(bus.mailbox(&address()).await.unwrap().earlier.len(), 101);
}

async fn a_question_waits_for_whoever_answers(bus: &dyn Bus) {
    const ECHO: Service<String, String> = Service::named("echo");
    let answering = async {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        ECHO.serve(bus, |text| async move { Some(text.repeat(2)) }).await;
    };
    let asking = async {
        for text in ["a".to_owned(), "x".repeat(2 << 20)] {
            assert!(ECHO.ask(bus, &text).await.unwrap() == text.repeat(2));
        }
    };
    tokio::select! { () = answering => panic!("the service ended"), () = asking => {} }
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
    bus.post(&address(), Mail::Halt(Halt::ByHook(large.clone()))).await;
    bus.publish(&run, News::Remark(large.clone())).await;
    assert!(bus.next_delivery().await.unwrap().ticket == ticket(&large));
    assert!(
        bus.mailbox(&address()).await.unwrap().earlier == [Mail::Halt(Halt::ByHook(large.clone()))]
    );
    assert!(follower.recv().await == Some(News::Remark(large)));
}
