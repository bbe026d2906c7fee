//! Orders of events that are hard to bring about from outside.

use fleet_budget::{Limit, ScopeStatement, Spend, Statement};
use fleet_forge::{News, Person, Pull};
use fleet_protocol::{Money, ScopeId};
use serde_json::{from_value, json};

use super::*;
use crate::{Attempt, Outcome, Roll, Rules, Signal, Wait};

const SERVER: &str = "https://h.test";

/// Each owner is a team.
fn cases() -> Cases {
    let entry = |team: &str| {
        (format!("{SERVER}/{team}/*"), Rules { team: Some(team.into()), ..Rules::default() })
    };
    let policy =
        Policy { entries: vec![entry("a"), entry("b")], max_queue: 5, ..Policy::default() };
    Cases::recover(policy, Vec::new(), Moment(1_000_000))
}

fn pushed(head: &str) -> News {
    News::Changed(Pull { head: head.into(), is_open: true, ..Pull::default() })
}

impl Cases {
    fn tell(&mut self, team: &str, number: u64, news: News) -> bool {
        let (repository, url) = (format!("{team}/r"), format!("{SERVER}/{team}/r/pull/{number}"));
        let address = json!({"kind": "github", "server": SERVER, "repository": repository, "number": number, "url": url});
        let signal = json!({"address": address, "news": news});
        self.hear(from_value::<Signal>(signal).unwrap()).is_ok()
    }

    fn call(&mut self, worker: &str, slots: usize, held: &[u64]) -> (Vec<u64>, Vec<(u64, u64)>) {
        let (servers, held) = (vec![SERVER.to_owned()], held.iter().map(|it| (*it, *it)).collect());
        let orders =
            self.roll(&Roll { worker: worker.into(), servers, slots, held, can_poll: false });
        (orders.offers.into_iter().map(|(number, _)| number).collect(), orders.doubts)
    }

    fn start(&mut self, worker: &str, number: u64) -> Option<Attempt> {
        let [token, worker, name] = [worker; 3].map(str::to_owned);
        let attempt = Attempt { number, token, worker, name };
        self.begin(attempt.clone()).map(|_| attempt)
    }
}

#[test]
fn teams_take_turns_and_a_full_queue_holds_up_only_its_own() {
    let mut cases = cases();
    let taken = Vec::from_iter((1..=6).map(|number| cases.tell("a", number, pushed("x"))));
    assert_eq!(taken, [true, true, true, true, true, false]);
    assert!(cases.tell("b", 1, pushed("x")));
    assert_eq!(cases.call("one", 3, &[]).0, [1, 6, 2]);
}

#[test]
fn a_pull_request_has_one_review_at_a_time_and_a_comment_casts_no_doubt_on_it() {
    let mut cases = cases();
    cases.tell("a", 1, pushed("x"));
    let attempt = cases.start("one", 1).unwrap();
    (0..3).for_each(|_| assert!(cases.tell("a", 1, News::Asked(Person::default()))));
    assert_eq!(cases.call("one", 8, &[1]), (vec![], vec![]));
    ["y", "z"].into_iter().for_each(|head| assert!(cases.tell("a", 1, pushed(head))));
    assert_eq!((cases.call("one", 8, &[1]), cases.size()), ((vec![], vec![(1, 3)]), 3));
    cases.end((attempt, None, Outcome::of(ReviewStatus::Superseded)));
    assert_eq!((cases.call("two", 8, &[]).0, cases.size()), (vec![2], 3));
}

#[test]
fn a_silent_workers_review_is_offered_again_and_only_its_last_attempt_can_end_it() {
    let mut cases = cases();
    cases.tell("a", 1, pushed("x"));
    let (first, _again) = (cases.start("one", 1).unwrap(), cases.start("one", 1));
    assert!(cases.call("two", 1, &[]).0.is_empty());
    cases.now = cases.now.after(work::SILENCE_MS);
    cases.sweep();
    assert_eq!(cases.call("two", 1, &[]).0, [1]);
    let second = cases.start("two", 1).unwrap();
    cases.end((first, None, Outcome::of(ReviewStatus::Failed)));
    cases.end((second, None, Outcome::of(ReviewStatus::Complete)));
    let review = &cases.reviews[&1];
    assert_eq!((review.status(), review.attempts, review.deaths), (ReviewStatus::Complete, 2, 1));
    assert!(cases.start("three", 1).is_none());
}

#[test]
fn a_little_room_wakes_only_the_oldest_and_a_time_wakes_its_own() {
    let (mut cases, needed) = (cases(), Wait::Room(Money::from_cents(10)));
    for (number, wait) in (1..).zip([needed, needed, needed, Wait::Until(cases.now.after(10))]) {
        cases.tell("a", number, pushed("x"));
        let attempt = cases.start("one", number).unwrap();
        cases.end((
            attempt,
            None,
            Outcome { wait: Some(wait), ..Outcome::of(ReviewStatus::Deferred) },
        ));
    }
    for (cents, awake) in [(9, &[][..]), (600, &[1, 2]), (600, &[1, 2])] {
        let (limits, [forever, month, day]) =
            (vec![Limit::forever(Money::from_cents(cents))], <[Spend; 3]>::default());
        let scopes =
            vec![ScopeStatement { scope: ScopeId::team("a"), limits, forever, month, day }];
        assert!(cases.sweep());
        cases.wake_within(&Statement { scopes, ..Statement::default() });
        assert_eq!(Vec::from_iter(cases.active.clone()), awake);
    }
    cases.now = cases.now.after(10);
    cases.sweep();
    let recovered = Cases::recover(cases.policy.clone(), cases.checkpoint(), cases.now);
    assert_eq!(
        (Vec::from_iter(recovered.active), Vec::from_iter(recovered.deferred)),
        (vec![1, 2, 4], vec![3])
    );
}
