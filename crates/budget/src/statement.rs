//! The books of a fleet, for its operator.

use std::collections::BTreeMap;

use fleet_protocol::{HoldId, Moment, ScopeId};
use serde::{Deserialize, Serialize};

use crate::{Hold, Ledger, Limit, Period, Spend};

const MOST_UNCONFIRMED: usize = 1_000;

/// Where a fleet's budget stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// Whether all grants are stopped.
    pub suspended: bool,
    /// The most grants a minute, by model.
    pub paces: BTreeMap<String, u32>,
    /// How many requests queue.
    pub waiting: u64,
    /// The fleet, then the teams, then the repositories. Runs are left out.
    pub scopes: Vec<ScopeStatement>,
    /// The newest 1,000 holds whose cost was never learnt, newest first.
    pub unconfirmed: Vec<(HoldId, Hold)>,
}

/// Where one scope stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScopeStatement {
    /// Its name.
    pub scope: ScopeId,
    /// At most one for each period.
    pub limits: Vec<Limit>,
    /// Since it began.
    pub forever: Spend,
    /// This month.
    pub month: Spend,
    /// Today.
    pub day: Spend,
}

impl Statement {
    pub(crate) fn of(ledger: &Ledger, waiting: u64, now: Moment) -> Self {
        let scopes = ledger.shared_scopes().map(|scope| {
            let [forever, month, day] = [Period::Forever, Period::Month, Period::Day]
                .map(|period| ledger.spend(scope, period, now).cloned().unwrap_or_default());
            let limits = ledger.limits(scope).to_vec();
            ScopeStatement { scope: scope.clone(), limits, forever, month, day }
        });
        let unconfirmed = ledger.holds().unconfirmed().take(MOST_UNCONFIRMED);
        Self {
            suspended: ledger.is_suspended(),
            paces: ledger.paces().clone(),
            waiting,
            scopes: scopes.collect(),
            unconfirmed: unconfirmed.map(|(id, hold)| (id.clone(), hold.clone())).collect(),
        }
    }
}
