//! The books without their history, so that neither the journal nor memory grows for ever.

use fleet_protocol::Moment;

use crate::{Entry, Ledger, period::Day};

/// Enough to compare a month with the same month a year before.
const DAYS_KEPT: u64 = 400;

const CLOSED_HOLDS_PER_ENTRY: usize = 1_000;

impl Ledger {
    /// About how many entries a checkpoint would have now. It costs nothing to ask.
    pub fn checkpoint_len(&self) -> usize {
        let holds = self.holds.open().len() + self.holds.unconfirmed().len();
        self.accounts.len() + holds + self.paces.len()
    }

    /// Drops what is old, and returns entries that fold to what is left.
    pub(crate) fn checkpoint(&mut self, now: Moment) -> Vec<Entry> {
        let first_day = Day::of(now).earlier(DAYS_KEPT);
        let mut entries = vec![Entry::Suspended(self.suspended)];
        entries.extend(
            self.paces.iter().map(|(model, pace)| Entry::Paced(model.clone(), Some(*pace))),
        );
        for (scope, account) in &mut self.accounts {
            if let Some(figures) = &mut account.figures {
                figures.drop_days_before(first_day);
            }
            entries.push(Entry::CarriedAccount(scope.clone(), Box::new(account.clone())));
        }
        for (id, hold) in self.holds.open() {
            entries.push(Entry::CarriedOpen(id.clone(), hold.clone()));
        }
        for (id, hold) in self.holds.unconfirmed() {
            entries.push(Entry::CarriedUnconfirmed(id.clone(), hold.clone()));
        }
        for ids in self.holds.age().chunks(CLOSED_HOLDS_PER_ENTRY) {
            entries.push(Entry::CarriedClosed(ids.to_vec()));
        }
        entries
    }
}
