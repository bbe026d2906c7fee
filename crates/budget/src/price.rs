//! What tokens cost.

use fleet_protocol::{Money, Usage};
use serde::{Deserialize, Deserializer, de::Error as _};

const MILLION: u64 = 1_000_000;

/// An account can turn on US-only inference without Fleet knowing, so every hold allows for it.
const US_ONLY_PERCENT: u64 = 110;

/// Prices for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rates {
    #[serde(deserialize_with = "dollars")]
    input: Money,
    #[serde(deserialize_with = "dollars")]
    cache_write_5m: Money,
    #[serde(deserialize_with = "dollars")]
    cache_write_1h: Money,
    #[serde(deserialize_with = "dollars")]
    cache_read: Money,
    #[serde(deserialize_with = "dollars")]
    output: Money,
    /// For a thousand searches.
    #[serde(default = "usual_search_price", deserialize_with = "dollars")]
    web_search: Money,
}

fn usual_search_price() -> Money {
    Money::from_cents(1_000)
}

/// A float prints as the shortest decimal that reads back the same, which is the one the user wrote.
fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Money, D::Error> {
    f64::deserialize(from)?.to_string().parse().map_err(D::Error::custom)
}

/// One model's prices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub(crate) usual: Rates,
    /// The rates for a call whose whole input is above this many tokens.
    pub(crate) long_prompt: Option<(u64, Rates)>,
}

impl Price {
    /// What a finished call cost.
    pub fn cost(&self, usage: &Usage, us_only: bool) -> Money {
        let rates = self.rates_at(usage.whole_input());
        let parts = [
            (rates.input, usage.input),
            (rates.cache_write_5m, usage.cache_write_5m),
            (rates.cache_write_1h, usage.cache_write_1h),
            (rates.cache_read, usage.cache_read),
            (rates.output, usage.output),
        ];
        let cost: Money =
            parts.into_iter().map(|(rate, tokens)| rate.scaled(tokens, MILLION)).sum();
        let tokens = if us_only { cost.scaled(US_ONLY_PERCENT, 100) } else { cost };
        tokens + rates.web_search.scaled(usage.web_searches, 1_000)
    }

    /// The most that a call with at most `input_tokens` can cost.
    pub fn ceiling(&self, input_tokens: u64) -> Ceiling {
        let tiers = [self.usual, *self.rates_at(input_tokens)];
        // Rounding each token up keeps the ceiling above any rounding of the true cost.
        let dearest = |rate: fn(&Rates) -> Money| {
            rate(&tiers[0]).max(rate(&tiers[1])).scaled(1, MILLION).scaled(US_ONLY_PERCENT, 100)
        };
        // Fleet never asks for the one-hour cache, so that rate cannot apply.
        let input = dearest(|rates| rates.input.max(rates.cache_write_5m).max(rates.cache_read));
        Ceiling {
            input: input.scaled(input_tokens, 1),
            per_output_token: dearest(|rates| rates.output),
        }
    }

    fn rates_at(&self, input_tokens: u64) -> &Rates {
        match &self.long_prompt {
            Some((above, rates)) if input_tokens > *above => rates,
            _ => &self.usual,
        }
    }
}

/// The most that a call can cost, as a function of its `max_tokens`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ceiling {
    input: Money,
    per_output_token: Money,
}

impl Ceiling {
    /// The hold for a call with this `max_tokens`.
    pub fn at(&self, max_tokens: u64) -> Money {
        self.input + self.per_output_token.scaled(max_tokens, 1)
    }

    /// This ceiling, with room for a cost that has no bound.
    pub(crate) fn allowing(self, allowance: Money) -> Self {
        Self { input: self.input + allowance, ..self }
    }

    /// How much output `amount` pays for, input aside.
    pub(crate) fn output_for(&self, amount: Money) -> u64 {
        amount.nanos().checked_div(self.per_output_token.nanos()).unwrap_or(u64::MAX)
    }
}
