//! Money as a whole number of nano-dollars.

use std::{fmt, iter::Sum, ops, str::FromStr};

use rust_decimal::{Decimal, RoundingStrategy, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};

const DECIMALS: u32 = 9;
const NANOS_PER_DOLLAR: u64 = 10_u64.pow(DECIMALS);
const MOST_DOLLARS: u64 = 1_000_000_000;

/// The longest amount. `Decimal` recurses once for each character.
const MAX_TEXT_BYTES: usize = 100;

/// An amount of US dollars. Sums saturate, so an absurd figure fails a limit instead of wrapping round it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Money(u64);

/// Text that is not an amount of dollars.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write dollars as a number from 0 to {MOST_DOLLARS} with a decimal point, such as 2.50")]
pub struct NotMoney;

impl Money {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// From billionths of a dollar.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// From hundredths of a dollar.
    pub const fn from_cents(cents: u64) -> Self {
        Self(cents.saturating_mul(NANOS_PER_DOLLAR / 100))
    }

    /// In billionths of a dollar.
    pub const fn nanos(self) -> u64 {
        self.0
    }

    /// In dollars, for JSON that others read. Never compute with it.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / NANOS_PER_DOLLAR as f64
    }

    /// This amount times `numerator / denominator`, rounded up.
    #[must_use]
    pub fn scaled(self, numerator: u64, denominator: u64) -> Self {
        let exact = (u128::from(self.0) * u128::from(numerator)).div_ceil(u128::from(denominator));
        Self(u64::try_from(exact).unwrap_or(u64::MAX))
    }
}

impl ops::Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// Stops at zero.
impl ops::Sub for Money {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl ops::AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl ops::SubAssign for Money {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, ops::Add::add)
    }
}

impl FromStr for Money {
    type Err = NotMoney;

    fn from_str(text: &str) -> Result<Self, NotMoney> {
        if text.trim().len() > MAX_TEXT_BYTES {
            return Err(NotMoney);
        }
        let dollars =
            Decimal::from_str(text.trim().trim_start_matches('$')).map_err(|_| NotMoney)?;
        if dollars < Decimal::ZERO || dollars > Decimal::from(MOST_DOLLARS) {
            return Err(NotMoney);
        }
        (dollars * Decimal::from(NANOS_PER_DOLLAR)).floor().to_u64().map(Self).ok_or(NotMoney)
    }
}

/// Cents, or hundredths of a cent where an amount below a dollar has them.
impl fmt::Display for Money {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = if self.0 < NANOS_PER_DOLLAR { 4 } else { 2 };
        let mut dollars = Decimal::from_i128_with_scale(self.0.into(), DECIMALS)
            .round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero)
            .normalize();
        dollars.rescale(dollars.scale().max(2));
        write!(out, "${dollars}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn reads_dollars_exactly() {
        for (text, nanos) in
            [("1", 1_000_000_000), ("0.1", 100_000_000), ("$2.50", 2_500_000_000), ("0", 0)]
        {
            assert_eq!(text.parse(), Ok(Money(nanos)), "{text}");
        }
        assert_eq!("0.0000000019".parse(), Ok(Money(1)), "a limit is never rounded up");
    }

    #[test]
    fn refuses_what_is_not_an_amount() {
        for text in ["", "-1", "NaN", "inf", "1,50", "five", "1000000001"] {
            assert_eq!(text.parse::<Money>(), Err(NotMoney), "{text}");
        }
        assert_eq!(format!("1{}", "_".repeat(1 << 20)).parse::<Money>(), Err(NotMoney));
    }

    #[test]
    fn shows_small_amounts_in_more_detail() {
        for (nanos, text) in [
            (0, "$0.00"),
            (1_234_000, "$0.0012"),
            (500_000_000, "$0.50"),
            (12_345_000_000, "$12.35"),
        ] {
            assert_eq!(Money(nanos).to_string(), text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whole_cents_survive_printing(cents in 0..MOST_DOLLARS * 100) {
            let amount = Money::from_cents(cents);
            prop_assert_eq!(amount.to_string().parse(), Ok(amount));
        }

        #[test]
        fn scaling_never_rounds_down(nanos: u32, numerator: u32, denominator in 1..2_000_000_u64) {
            let scaled = Money(nanos.into()).scaled(numerator.into(), denominator);
            prop_assert!(u128::from(scaled.0) * u128::from(denominator) >= u128::from(nanos) * u128::from(numerator));
        }
    }
}
