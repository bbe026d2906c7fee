//! How a scope's spend grew within one period.

use fleet_protocol::{Moment, Money, ScopeId};
use serde::{Deserialize, Serialize};

use crate::{Ledger, Period, Spend};

const MOST_TRENDS: usize = 48;
const MOST_POINTS: usize = 120;

/// A scope's spend against one limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    /// Whose.
    pub scope: ScopeId,
    /// In which period.
    pub period: Period,
    /// The limit, if there is one.
    pub limit: Option<Money>,
    /// What has been spent, unconfirmed spend included.
    pub spent: Money,
    /// What is set aside on top.
    pub held: Money,
    /// When the period ends.
    pub turns: Option<Moment>,
    /// What had been spent by each moment, oldest first.
    pub points: Vec<(Moment, Money)>,
}

impl Ledger {
    /// One for each limit of the fleet, a team or a repository, and today's for a fleet or team that has none. The fleet's
    /// come first and then the fullest, 48 at most. With `only`, other scopes are left out.
    pub fn trends(&self, only: Option<&[ScopeId]>, now: Moment) -> Vec<Trend> {
        let mut trends = Vec::new();
        for scope in self.shared_scopes().filter(|it| only.is_none_or(|only| only.contains(it))) {
            let limits = self.limits(scope);
            let is_wide = *scope == ScopeId::fleet() || scope.team_name().is_some();
            let limited = limits.iter().map(|limit| (limit.period, Some(limit.amount)));
            for (period, limit) in
                limited.chain((is_wide && limits.is_empty()).then_some((Period::Day, None)))
            {
                let spend = self.spend(scope, period, now);
                let (spent, held) = (spend.map(Spend::spent), spend.map(|spend| spend.held));
                trends.push(Trend {
                    scope: scope.clone(),
                    period,
                    limit,
                    spent: spent.unwrap_or_default(),
                    held: held.unwrap_or_default(),
                    turns: period.turn(now),
                    points: Vec::new(),
                });
            }
        }
        trends.sort_by_key(|it| (it.scope != ScopeId::fleet(), std::cmp::Reverse(it.fullness())));
        trends.truncate(MOST_TRENDS);
        for trend in &mut trends {
            let figures = self.figures(&trend.scope);
            let points = figures.map(|it| it.growth(trend.period, now)).unwrap_or_default();
            let (stride, count) = (points.len().div_ceil(MOST_POINTS), points.len());
            let kept = points
                .into_iter()
                .enumerate()
                .filter(|(at, _)| at % stride == 0 || at + 1 == count);
            trend.points = kept.map(|(_, point)| point).collect();
        }
        trends
    }
}

impl Trend {
    /// In hundredths of the limit, so that the order does not change with every call.
    fn fullness(&self) -> Option<u128> {
        let limit = u128::from(self.limit?.nanos());
        Some((u128::from(self.spent.nanos()) * 100).checked_div(limit).unwrap_or(u128::MAX))
    }
}
