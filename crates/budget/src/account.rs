//! One scope's limits and figures.

use std::collections::BTreeMap;

use fleet_protocol::{Moment, Money, Usage};
use serde::{Deserialize, Serialize};

use crate::{Limit, Period, period::Day};

const MINUTE_MILLIS: u64 = 60_000;

/// A scope's figures for one period.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// Known to be spent.
    pub confirmed: Money,
    /// The holds of calls whose cost was never learnt.
    pub unconfirmed: Money,
    /// Set aside for calls in flight.
    pub held: Money,
    /// The part of `confirmed` by which calls cost more than their holds.
    pub overrun: Money,
    /// How many calls are in flight.
    pub open_holds: u64,
    /// Tokens and cost by model, unconfirmed cost included.
    pub by_model: BTreeMap<String, (Usage, Money)>,
}

impl Spend {
    /// Everything that is or may be gone.
    pub fn total(&self) -> Money {
        self.spent() + self.held
    }

    /// What no call in flight can give back.
    pub(crate) fn spent(&self) -> Money {
        self.confirmed + self.unconfirmed
    }
}

/// All that the ledger knows of one scope.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// At most one for each period, in the periods' order.
    pub(crate) limits: Vec<Limit>,
    pub(crate) refusal: Option<String>,
    pub(crate) figures: Option<Figures>,
}

impl Account {
    /// Sets or removes one period's limit, and says whether that changed it.
    pub(crate) fn set_limit(&mut self, period: Period, amount: Option<Money>) -> bool {
        let old = self.limits.iter().position(|limit| limit.period == period);
        let old = old.map(|index| self.limits.remove(index).amount);
        self.limits.extend(amount.map(|amount| Limit { amount, period }));
        self.limits.sort_by_key(|limit| limit.period);
        old != amount
    }
}

/// A scope's [`Spend`] in every period.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Figures {
    forever: Spend,
    /// Most accounts are runs that last under a day. While this is set, `forever` stands for that day and its month too.
    only_day: Option<Day>,
    /// By their first days.
    months: BTreeMap<Day, Spend>,
    days: BTreeMap<Day, Spend>,
    /// What a shared scope spent in each minute of the last day on which it spent anything, by the minute's start.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    minutes: BTreeMap<Moment, Money>,
}

impl Figures {
    pub(crate) fn starting(day: Day) -> Self {
        Self { only_day: Some(day), ..Self::default() }
    }

    pub(crate) fn get(&self, period: Period, day: Day) -> Option<&Spend> {
        match (period, self.only_day) {
            (Period::Forever, _) => Some(&self.forever),
            (Period::Day, Some(only)) => (only == day).then_some(&self.forever),
            (Period::Month, Some(only)) => (only.month() == day.month()).then_some(&self.forever),
            (Period::Day, None) => self.days.get(&day),
            (Period::Month, None) => self.months.get(&day.month()),
        }
    }

    /// Starts figures for the periods around `day`, if there are none.
    pub(crate) fn open(&mut self, day: Day) {
        if self.only_day != Some(day) {
            self.spread();
            self.months.entry(day.month()).or_default();
            self.days.entry(day).or_default();
        }
    }

    /// The figures around `day`. A day that was dropped stays so.
    pub(crate) fn around(&mut self, day: Day) -> impl Iterator<Item = &mut Spend> {
        let periods =
            [Some(&mut self.forever), self.months.get_mut(&day.month()), self.days.get_mut(&day)];
        periods.into_iter().flatten()
    }

    /// Notes that a call which was granted at this moment counts as `after`, and no longer as `before`.
    pub(crate) fn recount(&mut self, granted: Moment, before: Money, after: Money) {
        let minute = self.minutes.entry(Moment(granted.0 - granted.0 % MINUTE_MILLIS)).or_default();
        *minute = *minute + after - before;
        let latest = self.minutes.last_key_value().map(|(minute, _)| Day::of(*minute));
        while let Some(first) =
            self.minutes.first_entry().filter(|it| Some(Day::of(*it.key())) < latest)
        {
            first.remove();
        }
    }

    /// What had been spent in the period around `now` by the start and the end of each of today's minutes, and of each
    /// earlier day, in which anything was. It is counted back from the total, so it is right whatever has been dropped.
    pub(crate) fn growth(&self, period: Period, now: Moment) -> Vec<(Moment, Money)> {
        let today = Day::of(now);
        let first = match period {
            Period::Forever => Day::of(Moment(0)),
            Period::Month => today.month(),
            Period::Day => today,
        };
        let days = self.days.iter().chain(self.only_day.iter().map(|day| (day, &self.forever)));
        let days = days.filter(|(day, _)| (first..today).contains(day));
        let days = days.map(|(day, spend)| (day.start(), day.end(), spend.spent()));
        let minutes = self.minutes.range(today.start()..today.end());
        let minutes = minutes.map(|(start, cost)| (*start, start.after(MINUTE_MILLIS), *cost));

        let mut total = self.get(period, today).map(Spend::spent).unwrap_or_default();
        let mut points = vec![(now, total)];
        for (start, end, cost) in days.chain(minutes).rev() {
            if cost > Money::ZERO {
                points.extend([(end.min(now), total), (start.min(now), total - cost)]);
                total -= cost;
            }
        }
        points.dedup();
        points.reverse();
        points
    }

    pub(crate) fn drop_days_before(&mut self, first: Day) {
        if self.only_day.is_some_and(|only| only < first) {
            self.spread();
        }
        self.days.retain(|day, _| *day >= first);
    }

    /// Gives `only_day` and its month figures of their own.
    fn spread(&mut self) {
        if let Some(day) = self.only_day.take() {
            self.months.insert(day.month(), self.forever.clone());
            self.days.insert(day, self.forever.clone());
        }
    }
}
