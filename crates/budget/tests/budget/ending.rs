//! Scopes and agents that are over, and what they leave behind.

use fleet_budget::{Answer, Closing, Command, HoldRequest, Period};
use fleet_protocol::{AgentId, HoldId, Money, ScopeId};

use crate::{
    SONNET,
    desk::{Desk, granted},
    hold, request, team_request, usd,
};

fn session(position: u64, name: &str) -> HoldRequest {
    team_request(position, "web", name)
}

/// Sessions `a` and `ab` have holds 1 and 2 open, and requests 3 and 4 queued.
fn busy() -> Desk {
    let mut desk = Desk::new();
    desk.ask(session(1, "a"));
    desk.ask(session(2, "ab"));
    desk.send(Command::Suspend(true));
    desk.ask(session(3, "a"));
    desk.ask(session(4, "ab"));
    desk
}

#[test]
fn ending_a_session_touches_its_prompts_and_no_namesake() {
    let mut desk = busy();
    let each = desk.spend_of("run:a").unwrap().held;
    assert_eq!(desk.send(Command::End(ScopeId::new("run:a"))), [(3, Answer::Stale)]);
    assert_eq!((desk.spend().unconfirmed, desk.spend().held), (each, each));
    assert_eq!(granted(desk.send(Command::Suspend(false))), [4]);
    desk.settle(1, "0.02");
    assert_eq!(desk.spend_of("run:a").unwrap().total(), usd("0.02"));
    for prompt in ["run:a/1", "run:a/3"] {
        assert!(matches!(desk.ask(request(5, prompt)), Some(Answer::Refused(_))));
    }
    assert_eq!(desk.ask(session(6, "a")), Some(Answer::Granted(32_000)), "a new prompt may run");
}

#[test]
fn an_ended_prompt_is_refused_even_if_it_never_asked_before() {
    let mut desk = Desk::new();
    desk.send(Command::End(ScopeId::new("run:a/1")));
    desk.restart();
    assert_eq!(desk.ask(session(1, "a")), Some(Answer::Refused("this run has ended".into())));
}

#[test]
fn ending_a_refused_prompt_keeps_its_reason() {
    let mut desk = Desk::with_limit("0.01", Period::Forever);
    let refusal = desk.ask(session(1, "a"));
    desk.send(Command::End(ScopeId::new("run:a/1")));
    assert_eq!(desk.ask(session(1, "a")), refusal);
}

#[test]
fn forgetting_drops_a_sessions_accounts_and_keeps_wider_totals() {
    let mut desk = busy();
    let total = desk.spend().total();
    assert_eq!(desk.send(Command::Forget(ScopeId::new("run:a"))), [(3, Answer::Stale)]);
    desk.restart();
    assert_eq!((desk.spend_of("run:a"), desk.spend_of("run:a/1")), (None, None));
    assert!(desk.spend_of("run:ab").is_some());
    assert_eq!(desk.spend().total(), total);
}

#[test]
fn a_late_settlement_spares_a_new_account_with_a_forgotten_name() {
    let mut desk = Desk::new();
    desk.ask(session(1, "a"));
    desk.send(Command::Forget(ScopeId::new("run:a")));
    desk.pay(session(2, "a"), "0.01");
    desk.settle(1, "0.02");
    assert_eq!(
        (desk.spend_of("run:a").unwrap().total(), desk.spend().total()),
        (usd("0.01"), usd("0.03"))
    );
}

#[test]
fn abandoning_an_agent_spares_the_others() {
    let mut desk = busy();
    for (name, position) in [("agen", 5), ("agent_1", 6)] {
        let id = HoldId { agent: AgentId::new(name), position };
        desk.ask(HoldRequest { id, ..session(position, "a") });
    }
    let answers = desk.send(Command::Abandon(Some(AgentId::new("agent"))));
    assert_eq!(
        (answers, desk.spend().open_holds),
        (vec![(3, Answer::Stale), (4, Answer::Stale)], 0)
    );
    assert_eq!(granted(desk.send(Command::Suspend(false))), [5, 6]);
}

#[test]
fn only_an_unconfirmed_hold_can_be_reconciled_and_only_once() {
    let mut desk = Desk::new();
    let reconcile = |cost| Command::Reconcile(hold(1), usd(cost));
    desk.send(reconcile("0.01"));
    assert_eq!(desk.ask(session(1, "a")), Some(Answer::Granted(32_000)));
    desk.send(reconcile("0.02"));
    desk.send(Command::Close(hold(1), Closing::Unconfirmed));
    desk.send(reconcile("0.03"));
    desk.send(reconcile("0.04"));
    let spend = desk.spend();
    assert_eq!((spend.confirmed, spend.unconfirmed), (usd("0.03"), Money::ZERO));
    assert_eq!(spend.by_model[SONNET].1, usd("0.03"));
}
