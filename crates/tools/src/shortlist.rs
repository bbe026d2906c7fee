//! Turns results that arrive in any order, from any thread, into a bounded and repeatable list.

use std::collections::BinaryHeap;

use parking_lot::Mutex;

/// The smallest items offered, and a count of them all.
pub(crate) struct Shortlist<T> {
    capacity: usize,
    state: Mutex<(BinaryHeap<T>, usize)>,
}

impl<T: Ord> Shortlist<T> {
    /// Keeps up to `capacity` items.
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default() }
    }

    /// Counts the item, and keeps it while it is among the smallest.
    pub(crate) fn offer(&self, item: T) {
        let (kept, offered) = &mut *self.state.lock();
        *offered += 1;
        if kept.len() < self.capacity {
            kept.push(item);
        } else if let Some(mut largest) = kept.peek_mut()
            && item < *largest
        {
            *largest = item;
        }
    }

    /// The items kept, in order, and how many were offered.
    pub(crate) fn finish(self) -> (Vec<T>, usize) {
        let (kept, offered) = self.state.into_inner();
        (kept.into_sorted_vec(), offered)
    }
}
