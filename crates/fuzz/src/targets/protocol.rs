//! Amounts of money, and ids.

use fleet_protocol::{AgentId, Money, ScopeId, Trace};

use super::text;
use crate::Target;

pub(super) const MONEY: Target = Target {
    name: "money",
    run: money,
    seeds: &[b"$2.50", b" 0.0000000019", b"1000000000", b"-0", b"1_0.99999999999999999999"],
};

pub(super) const IDS: Target = Target {
    name: "ids",
    run: ids,
    seeds: &[b"00-0123456789abcdef0123456789abcdef-0123456789abcdef-01", b"root_1"],
};

/// An amount is what a float makes of it, and printing it moves it by at most half a cent.
fn money(input: &[u8]) {
    let input = text(input);
    let Ok(amount) = input.parse::<Money>() else { return };
    if let Ok(dollars) = input.parse::<f64>() {
        assert!((amount.dollars() - dollars).abs() < 1e-6, "{amount:?}");
    }
    let shown: Money = amount.to_string().parse().unwrap();
    assert!(shown.nanos().abs_diff(amount.nanos()) <= Money::from_cents(1).nanos() / 2);
}

fn ids(input: &[u8]) {
    let input = text(input);
    if let Some(trace) = Trace::from_header(&input) {
        assert_eq!(Trace::from_header(&trace.to_string()), Some(trace));
    }
    let parent = AgentId::new(&*input);
    assert!(parent.child(1).is_child_of(&parent));
    assert!(!parent.child(1).child(2).is_child_of(&parent) && !parent.is_child_of(&parent));
    assert_eq!(ScopeId::team(&input).team_name(), Some(&*input));
}
