//! Spend against each limit, over time.

use fleet_api::Nothing;
use fleet_budget::{Period, Trend};
use fleet_protocol::Money;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{access::Caller, problem::Problem};

/// Spend against each limit.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Trends {
    /// One for each limit, and today's for a fleet or team that has none. The fleet's come first and then the fullest, 48
    /// at most. A token that is not an admin's sees the fleet and its own team.
    trends: Vec<SpendTrend>,
}

/// One scope's spend in one period.
#[derive(Serialize, JsonSchema)]
struct SpendTrend {
    /// `fleet`, `team:NAME` or `repository:NAME`.
    scope: String,
    /// `forever`, `month` or `day`.
    #[schemars(with = "String")]
    period: Period,
    /// The limit, if there is one.
    limit_usd: Option<f64>,
    /// Spent, with what is unconfirmed.
    spent_usd: f64,
    /// Set aside for calls in flight.
    held_usd: f64,
    /// When the period ends, in milliseconds since the Unix epoch.
    ends_ms: Option<u64>,
    /// Moments, and the dollars that had been spent by each: by the minute today, and by the day before.
    points: Vec<(u64, f64)>,
}

impl From<Trend> for SpendTrend {
    fn from(trend: Trend) -> Self {
        Self {
            scope: trend.scope.to_string(),
            period: trend.period,
            limit_usd: trend.limit.map(Money::dollars),
            spent_usd: trend.spent.dollars(),
            held_usd: trend.held.dollars(),
            ends_ms: trend.turns.map(|at| at.0),
            points: trend.points.iter().map(|(at, spent)| (at.0, spent.dollars())).collect(),
        }
    }
}

pub(crate) async fn report(caller: Caller, _: Nothing) -> Result<Trends, Problem> {
    let trends = caller.link.trends(caller.only_scopes()).await?;
    Ok(Trends { trends: trends.into_iter().map(Into::into).collect() })
}
