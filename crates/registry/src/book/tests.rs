//! What takes too long, or too rare an order of events, to bring about with processes.

use std::time::Duration;

use fleet_api::Status;
use fleet_protocol::{Ending, Money};
use serde_json::json;

use super::*;
use crate::Conclusion;

fn recovered(stored: Vec<Change>) -> Book {
    let policy = Policy { max_queue: 100, keep: Duration::from_secs(3_600), ..Policy::default() };
    Book::recover(policy, stored, false, Moment(0))
}

fn accept(book: &mut Book, id: &str, prompts: &[&str]) -> Target {
    let run = Run::new(AgentId::new(id), "web".to_owned(), String::new(), String::new());
    let prompts = prompts.iter().map(|prompt| (*prompt).to_owned()).collect();
    Target::any(&book.accept(Run { prompts, ..run }).unwrap())
}

fn conclude(book: &mut Book, run: &Run, result: &str) -> bool {
    let (ending, result, cost) = (Ending::Completed, Some(result.to_owned()), Money::ZERO);
    let end =
        Conclusion { ending, result, has_patch: false, is_unfinished: false, cost, records: 1 };
    book.conclude((run.id.clone(), run.attempt(), end))
}

fn closed(book: &mut Book) -> Vec<String> {
    let scope =
        |effect| if let Effect::Close(scope) = effect { Some(format!("{scope}")) } else { None };
    book.effects.drain(..).filter_map(scope).collect()
}

#[test]
fn an_attempt_has_one_conclusion_and_its_ticket_never_runs_again() {
    let book = &mut recovered(Vec::new());
    let target = accept(book, "a", &["first"]);
    let first = book.run(target.clone()).unwrap();
    let start = |book: &mut Book| book.start((first.id.clone(), first.attempt(), String::new()));
    assert!(start(book) && start(book));
    book.add_prompt((target.clone(), "second".to_owned())).unwrap();
    assert_eq!(["x", "x", "y"].map(|result| conclude(book, &first, result)), [true, true, false]);
    let second = book.run(target).unwrap();
    assert!(!start(book) && second.conclusions.len() == 1);
    assert_eq!((second.status(), second.ticket().prompt.id.as_str()), (Status::Queued, "second"));
}

#[test]
fn a_cancel_that_loses_the_race_with_an_answer_still_holds_the_next_prompt_back() {
    let book = &mut recovered(Vec::new());
    let target = accept(book, "a", &["first", "second"]);
    let first = book.run(target.clone()).unwrap();
    book.start((first.id.clone(), first.attempt(), String::new()));
    book.cancel(target.clone()).unwrap();
    conclude(book, &first, "x");
    assert!(book.run(target.clone()).unwrap().is_resumable());
    for _ in 0..2 {
        book.resume((target.clone(), 1)).unwrap();
    }
    assert_eq!(book.run(target).unwrap().ticket().prompt.id, "second");
}

#[test]
fn a_silent_join_has_its_holds_closed_and_may_come_back_unless_it_was_cancelled() {
    let book = &mut recovered(Vec::new());
    let [silent, cancelled, alive] = ["a", "b", "c"].map(|id| accept(book, id, &[]));
    book.cancel(cancelled.clone()).unwrap();
    book.now = Moment(61_000);
    book.hear_join((alive, true)).unwrap();
    book.sweep();
    let mut scopes = closed(book);
    scopes.sort();
    assert_eq!(scopes, ["run:a/0", "run:b/0"]);
    assert_eq!(book.run(silent.clone()).unwrap().status(), Status::Failed);
    let [back, refused] = [silent, cancelled].map(|run| book.hear_join((run, true)).unwrap());
    assert_eq!(
        (back.status(), back.halt, refused.halt),
        (Status::Running, None, Some(Halt::Interrupted))
    );
}

#[test]
fn the_next_coordinator_repeats_what_may_be_undone_from_the_changes_or_a_checkpoint() {
    let book = &mut recovered(Vec::new());
    let targets = ["a", "b", "c", "d", "e", "f", "g"].map(|id| accept(book, id, &["first"]));
    let [ended, halted] = [0, 1].map(|index| book.run(targets[index].clone()).unwrap());
    book.start((halted.id.clone(), halted.attempt(), String::new()));
    book.exhaust(&ScopeId::team("web"), "empty");
    conclude(book, &ended, "x");
    for stored in [book.checkpoint(), std::mem::take(&mut book.changes)] {
        let heir = recovered(stored);
        assert_eq!(json!(heir.checkpoint()), json!(book.checkpoint()));
        let effects = heir.effects.iter().map(|effect| match effect {
            Effect::Offer(ticket) => format!("offer {}", ticket.agent),
            Effect::Halt(root, _) => format!("halt {}", root.agent),
            Effect::Close(scope) => format!("close {scope}"),
            Effect::Report(_) => "report".to_owned(),
        });
        let expected = "close run:a/0, halt b, offer b, offer c, offer d, offer e, offer f";
        assert_eq!(Vec::from_iter(effects).join(", "), expected);
    }
}

#[test]
fn a_message_that_follows_a_cancel_is_taken_even_before_the_run_has_stopped() {
    let book = &mut recovered(Vec::new());
    let target = accept(book, "a", &["first"]);
    let first = book.run(target.clone()).unwrap();
    book.start((first.id.clone(), first.attempt(), String::new()));
    book.cancel(target.clone()).unwrap();
    book.add_prompt((target.clone(), "instead".to_owned())).unwrap();
    conclude(book, &first, "x");
    assert_eq!(book.run(target).unwrap().status(), Status::Queued);
}

#[test]
fn a_run_expires_only_when_the_clock_and_the_time_in_office_both_say_so() {
    let book = &mut recovered(Vec::new());
    let target = accept(book, "a", &["first"]);
    let run = book.run(target).unwrap();
    conclude(book, &run, "x");
    let (early, late) = (Moment(3_599_999), Moment(3_600_000));
    let expired = [(late, early), (early, late), (late, late)].map(|(clock, at_latest)| {
        book.now = clock;
        book.expire(10, at_latest).len()
    });
    assert_eq!(expired, [0, 0, 1]);
}
