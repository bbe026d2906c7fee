//! The rule for a page of any list.

use std::collections::BTreeMap;

const USUAL_PAGE: usize = 50;
const LARGEST_PAGE: usize = 1_000;

/// The newest wanted items whose numbers are below `before`, and the `before` of the next page if there is one.
pub fn page<T>(
    by_number: &BTreeMap<u64, T>,
    before: Option<u64>,
    limit: Option<usize>,
    is_wanted: impl Fn(&T) -> bool,
) -> (Vec<&T>, Option<u64>) {
    let most = limit.unwrap_or(USUAL_PAGE).clamp(1, LARGEST_PAGE);
    let older = by_number.range(..before.unwrap_or(u64::MAX)).rev();
    let mut wanted = older.filter(|(_, item)| is_wanted(item));
    let (numbers, items): (Vec<u64>, Vec<&T>) = wanted.by_ref().take(most).unzip();
    (items, wanted.next().and(numbers.last().copied()))
}
