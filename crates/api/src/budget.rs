//! Limits, and what has been spent against them.

use std::collections::BTreeMap;

use fleet_budget::{Period, ScopeStatement, Spend, Statement};
use fleet_protocol::{Money, NotMoney};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An amount of US dollars.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
#[schemars(inline)]
pub struct Dollars(pub Money);

impl TryFrom<f64> for Dollars {
    type Error = NotMoney;

    fn try_from(dollars: f64) -> Result<Self, NotMoney> {
        dollars.to_string().parse().map(Self)
    }
}

impl From<Dollars> for f64 {
    fn from(dollars: Dollars) -> Self {
        dollars.0.dollars()
    }
}

/// A scope's figures for one period.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    /// `fleet`, `team:NAME` or `repository:NAME`.
    pub scope: String,
    /// `forever`, `month` or `day`. Days and months are UTC.
    #[schemars(with = "String")]
    pub period: Period,
    /// The limit, if it has one.
    pub limit_usd: Option<f64>,
    /// Known to be spent.
    pub spent_usd: f64,
    /// The holds of calls whose cost was never learnt. They count against the limit.
    pub unconfirmed_usd: f64,
    /// Set aside for calls in flight.
    pub held_usd: f64,
    /// How many calls are in flight.
    pub open_holds: u64,
}

/// A call whose cost was never learnt.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnconfirmedCall {
    /// The id of its hold.
    pub hold: String,
    /// The model.
    pub model: String,
    /// What it is counted as.
    pub amount_usd: f64,
    /// When it was granted, in milliseconds since the Unix epoch.
    pub granted_ms: u64,
}

/// Where the budget stands.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BudgetReport {
    /// Whether the fleet is paused.
    pub paused: bool,
    /// How many calls wait for a grant.
    pub waiting_calls: u64,
    /// Each scope, once for each period. A token that is not an admin's sees the fleet and its own team.
    pub scopes: Vec<Standing>,
    /// The most calls a minute, by model.
    pub calls_per_minute: BTreeMap<String, u32>,
    /// The newest 1,000, for admins.
    pub unconfirmed: Vec<UnconfirmedCall>,
}

impl From<Statement> for BudgetReport {
    fn from(statement: Statement) -> Self {
        let standings = |ScopeStatement { scope, limits, forever, month, day }: ScopeStatement| {
            let standing = |(period, spend): (Period, Spend)| Standing {
                scope: scope.to_string(),
                period,
                limit_usd: limits
                    .iter()
                    .find(|limit| limit.period == period)
                    .map(|limit| limit.amount.dollars()),
                spent_usd: spend.confirmed.dollars(),
                unconfirmed_usd: spend.unconfirmed.dollars(),
                held_usd: spend.held.dollars(),
                open_holds: spend.open_holds,
            };
            [(Period::Forever, forever), (Period::Month, month), (Period::Day, day)].map(standing)
        };
        let unconfirmed = statement.unconfirmed.into_iter().map(|(id, hold)| UnconfirmedCall {
            hold: format!("{}@{}", id.agent, id.position),
            model: hold.model,
            amount_usd: hold.amount.dollars(),
            granted_ms: hold.at.0,
        });
        Self {
            paused: statement.suspended,
            waiting_calls: statement.waiting,
            scopes: statement.scopes.into_iter().flat_map(standings).collect(),
            calls_per_minute: statement.paces,
            unconfirmed: unconfirmed.collect(),
        }
    }
}

/// A limit to set or remove. It takes effect at once.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLimit {
    /// `fleet`, `team:NAME`, `repository:NAME` or `run:ID`.
    pub scope: String,
    /// `forever`, `month` or `day`. A scope may have a limit for each.
    #[schemars(with = "String")]
    pub period: Period,
    /// The limit. Null removes it, and leaving it out is an error.
    #[serde(deserialize_with = "Option::deserialize")]
    pub limit_usd: Option<Dollars>,
}

/// How fast the whole fleet may call a model.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPace {
    /// A model's id or alias.
    pub model: String,
    /// The most calls a minute. Null removes the pace.
    #[serde(deserialize_with = "Option::deserialize")]
    pub calls_per_minute: Option<std::num::NonZeroU32>,
}

/// The true cost of an unconfirmed call.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reconciliation {
    /// The id of its hold.
    pub hold: String,
    /// What the provider billed.
    pub cost_usd: Dollars,
}
