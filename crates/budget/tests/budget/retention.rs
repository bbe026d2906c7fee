//! What a checkpoint keeps and forgets, under every command.

use std::collections::BTreeSet;

use fleet_budget::{Answer, Closing, Command, Entry, HoldRequest, Limit, Period};
use fleet_protocol::{HoldId, Moment, Money, ScopeId, Usage};
use proptest::{prelude::*, sample::select};

use crate::{DAY, HAIKU, SONNET, desk::Desk, fleet, hold, request, seeded, team_request, usd};

const SCOPES: &[&str] =
    &["fleet", "team:a", "team:b", "repository:r", "run:a", "run:b", "run:a/0", "run:b/1"];
const PERIODS: &[Period] = &[Period::Forever, Period::Day, Period::Month];

#[test]
fn a_closed_hold_is_remembered_until_the_second_checkpoint() {
    for restarts in [false, true] {
        let mut desk = Desk::new();
        desk.pay(request(1, "run"), "0.01");
        for answer in [Answer::Stale, Answer::Granted(32_000)] {
            desk.checkpoint();
            if restarts {
                desk.restart();
            }
            assert_eq!(desk.ask(request(1, "run")), Some(answer));
        }
    }
}

#[test]
fn days_are_kept_for_400_days_and_months_for_good() {
    let mut desk = Desk::new();
    desk.ask(request(1, "run"));
    desk.send(Command::Close(hold(1), Closing::Unconfirmed));
    let first = |desk: &Desk, period| {
        desk.grants.ledger().spend(&fleet(), period, Moment(0)).map(|spend| spend.total())
    };
    for (today, kept) in [(400, true), (401, false)] {
        desk.now = Moment(today * DAY);
        desk.checkpoint();
        assert_eq!(first(&desk, Period::Day).is_some(), kept);
    }
    desk.restart();
    desk.send(Command::Reconcile(hold(1), usd("0.01")));
    assert_eq!((first(&desk, Period::Day), first(&desk, Period::Month)), (None, Some(usd("0.01"))));
}

#[test]
fn runs_that_are_forgotten_leave_nothing_to_carry() {
    let mut desk = Desk::new();
    for position in 0..100 {
        desk.pay(team_request(position, "web", &position.to_string()), "0.01");
        desk.send(Command::End(ScopeId::new(format!("run:{position}"))));
        desk.send(Command::Forget(ScopeId::new(format!("run:{position}"))));
    }
    desk.checkpoint();
    desk.checkpoint();
    assert!(matches!(
        desk.stored[..],
        [Entry::Suspended(false), Entry::CarriedAccount(..), Entry::CarriedAccount(..)]
    ));
    assert_eq!(desk.spend().total(), usd("1"));
}

#[derive(Clone, Debug)]
enum Move {
    Send(Command),
    Wait(u64),
    Checkpoint,
    Restart,
}

fn any_command() -> impl Strategy<Value = Command> {
    let (id, model) = ((0..40_u64).prop_map(hold), select(&[SONNET, HAIKU]).prop_map(String::from));
    let (scope, cost) =
        (select(SCOPES).prop_map(ScopeId::new), (0..8_u64).prop_map(Money::from_cents));
    let ask = (id.clone(), model.clone(), select(&["a", "b"]), 0..4_u64, any::<(bool, bool)>());
    let ask = ask.prop_map(|(id, model, team, prompt, (background, in_repository))| {
        let mut request = HoldRequest { id, model, background, ..team_request(prompt, team, team) };
        request.shared_scopes.extend(in_repository.then(|| ScopeId::new("repository:r")));
        Command::Request(request)
    });
    let closing = prop_oneof![
        3 => cost.clone().prop_map(|cost| Closing::Settled(cost, Usage { output: 9, ..Usage::default() })),
        1 => select(&[Closing::Released, Closing::Unconfirmed]),
    ];
    let limit = (5..200_u64, select(PERIODS))
        .prop_map(|(cents, period)| Limit { amount: Money::from_cents(cents), period });
    prop_oneof![
        30 => ask,
        15 => (id.clone(), closing).prop_map(|(id, closing)| Command::Close(id, closing)),
        3 => (id, cost).prop_map(|(id, cost)| Command::Reconcile(id, cost)),
        6 => (scope.clone(), limit).prop_map(|(scope, limit)| Command::Limit(scope, limit)),
        2 => (scope.clone(), select(PERIODS)).prop_map(|(scope, period)| Command::Unlimit(scope, period)),
        2 => prop::bool::weighted(0.3).prop_map(Command::Suspend),
        2 => (model.clone(), prop::option::of(1..100_u32)).prop_map(|(model, pace)| Command::Pace(model, pace)),
        1 => (model, 0..DAY).prop_map(|(model, millis)| Command::Pause(model, millis)),
        1 => scope.clone().prop_map(Command::End),
        1 => scope.prop_map(Command::Forget),
    ]
}

fn any_move() -> impl Strategy<Value = Move> {
    prop_oneof![
        30 => any_command().prop_map(Move::Send),
        3 => select(&[10, 5_000, DAY, 3 * DAY]).prop_map(Move::Wait),
        2 => Just(Move::Checkpoint),
        1 => Just(Move::Restart),
    ]
}

/// Two ledgers get the same commands, and only `cut` has checkpoints.
struct Twins {
    whole: Desk,
    cut: Desk,
    /// Only a repeat from before the previous checkpoint may tell them apart, so none is sent.
    forgotten: BTreeSet<HoldId>,
}

impl Twins {
    fn play(&mut self, next: Move) {
        match next {
            Move::Send(Command::Request(HoldRequest { id, .. }) | Command::Close(id, _))
                if self.forgotten.contains(&id) => {}
            Move::Send(command) => self.send(command),
            Move::Wait(millis) => {
                self.whole.now = self.whole.now.after(millis);
                self.cut.now = self.whole.now;
                self.send(Command::Tick);
            }
            Move::Checkpoint => {
                for entry in &self.cut.stored {
                    if let Entry::CarriedClosed(ids) = entry {
                        self.forgotten.extend(ids.iter().cloned());
                    }
                }
                self.cut.checkpoint();
            }
            Move::Restart => [&mut self.whole, &mut self.cut].into_iter().for_each(Desk::restart),
        }
        let Self { whole, cut, .. } = self;
        assert_eq!(whole.grants.statement(whole.now), cut.grants.statement(cut.now));
        for scope in SCOPES {
            assert_eq!(whole.spend_of(scope), cut.spend_of(scope));
        }
    }

    fn send(&mut self, command: Command) {
        let sent = serde_json::from_str(&serde_json::to_string(&command).unwrap()).unwrap();
        let decide = |desk: &mut Desk, command| {
            let (before, answers) = (desk.stored.len(), desk.send(command));
            (answers, desk.stored[before..].to_vec(), desk.exhausted.clone(), desk.wake_at)
        };
        let decided = decide(&mut self.whole, command);
        assert_eq!(decided, decide(&mut self.cut, sent));
        let (ledger, now) = (self.whole.grants.ledger(), self.whole.now);
        for entry in decided.1 {
            let Entry::Held(_, hold) = entry else { continue };
            for scope in &hold.scopes {
                for limit in ledger.limits(scope) {
                    assert!(
                        ledger.spend(scope, limit.period, now).unwrap().total() <= limit.amount
                    );
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_checkpoint_changes_no_later_decision_or_total(moves in prop::collection::vec(any_move(), 0..120)) {
        let mut twins = Twins { whole: Desk::new(), cut: Desk::new(), forgotten: BTreeSet::new() };
        moves.into_iter().for_each(|next| twins.play(next));
    }

    #[test]
    fn every_waiter_is_answered_once_calls_end_and_time_passes(commands in prop::collection::vec(any_command(), 0..120)) {
        let mut desk = Desk::new();
        for command in commands.into_iter().chain([Command::Suspend(false)]) {
            desk.send(command);
        }
        while desk.grants.statement(desk.now).waiting > 0 {
            let open = desk.grants.ledger().open_holds().next().cloned();
            match open {
                Some(id) => desk.settle(id.position, "0.01"),
                None => desk.wake(),
            };
        }
        prop_assert!(desk.wake_at.is_none_or(|due| due > desk.now));
    }
}
