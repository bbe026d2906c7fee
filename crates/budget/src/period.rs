//! Limits, and the days and months that they cover.

use fleet_protocol::{Moment, Money};
use jiff::{Timestamp, tz::Offset};
use serde::{Deserialize, Serialize};

const DAY_MILLIS: u64 = 86_400_000;
const LONGEST_MONTH: u64 = 31;

/// The stretch of time that a limit covers. Days and months are UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    /// It never starts afresh.
    Forever,
    /// A calendar day.
    Day,
    /// A calendar month.
    Month,
}

impl Period {
    /// When the period around `now` gives way to the next.
    pub(crate) fn turn(self, now: Moment) -> Option<Moment> {
        let today = Day::of(now);
        match self {
            Self::Forever => None,
            Self::Day => Some(today.end()),
            Self::Month => Some(Day(today.month().0 + LONGEST_MONTH).month().start()),
        }
    }
}

/// Days since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Day(u64);

impl Day {
    pub(crate) fn of(moment: Moment) -> Self {
        Self(moment.0 / DAY_MILLIS)
    }

    pub(crate) fn earlier(self, days: u64) -> Self {
        Self(self.0.saturating_sub(days))
    }

    /// The first day of its month.
    pub(crate) fn month(self) -> Self {
        let millis = i64::try_from(self.start().0).ok();
        let instant = millis.and_then(|millis| Timestamp::from_millisecond(millis).ok());
        let date = Offset::UTC.to_datetime(instant.unwrap_or(Timestamp::MAX));
        self.earlier(u64::from(date.day().unsigned_abs()) - 1)
    }

    pub(crate) fn end(self) -> Moment {
        Self(self.0 + 1).start()
    }

    pub(crate) fn start(self) -> Moment {
        Moment(self.0.saturating_mul(DAY_MILLIS))
    }
}

/// The most that a scope may spend.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// How much.
    pub amount: Money,
    /// In what time.
    pub period: Period,
}

impl Limit {
    /// A limit that never starts afresh.
    pub fn forever(amount: Money) -> Self {
        Self { amount, period: Period::Forever }
    }

    /// Such as `$20.00 a day`.
    pub(crate) fn in_words(self) -> String {
        let period = match self.period {
            Period::Forever => "in all",
            Period::Day => "a day",
            Period::Month => "a month",
        };
        format!("{} {period}", self.amount)
    }
}
