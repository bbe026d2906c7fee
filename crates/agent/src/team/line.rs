//! Ordered delivery with exactly one effect, over mail that is repeated, replayed or lost with a crash.
//!
//! Both ends journal what they send and what they take. A woken agent sends again all that was not acknowledged.

use std::collections::{BTreeMap, VecDeque};

use fleet_protocol::Envelope;

/// One end of the line between a lead and a teammate.
#[derive(Debug)]
pub(crate) struct Line<Out, In> {
    written: u64,
    taken: u64,
    unacknowledged: VecDeque<Envelope<Out>>,
    /// The last envelope that this incarnation has mailed. Never stored.
    mailed: u64,
    /// What has arrived and is not yet taken. Never stored, as it is replayed or sent again.
    arrived: BTreeMap<u64, Envelope<In>>,
}

impl<Out, In> Default for Line<Out, In> {
    fn default() -> Self {
        let (unacknowledged, arrived) = (VecDeque::new(), BTreeMap::new());
        Self { written: 0, taken: 0, unacknowledged, mailed: 0, arrived }
    }
}

impl<Out: Clone, In> Line<Out, In> {
    pub(crate) fn written(&self) -> u64 {
        self.written
    }

    /// Part of the fold. Returns the envelope's number.
    pub(crate) fn write(&mut self, body: Out) -> u64 {
        self.written += 1;
        let (number, acknowledged) = (self.written, self.taken);
        self.unacknowledged.push_back(Envelope { number, acknowledged, body });
        number
    }

    /// Part of the fold: the next envelope was taken. Returns its number.
    pub(crate) fn take(&mut self, acknowledged: u64) -> u64 {
        self.unacknowledged.retain(|envelope| envelope.number > acknowledged);
        self.taken += 1;
        self.taken
    }

    pub(crate) fn arrive(&mut self, envelope: Envelope<In>) {
        if envelope.number > self.taken {
            self.arrived.insert(envelope.number, envelope);
        }
    }

    /// The envelope whose turn it is, if it has arrived. The caller records that it took it.
    pub(crate) fn next_due(&mut self) -> Option<Envelope<In>> {
        self.arrived.remove(&(self.taken + 1))
    }

    /// What is to be mailed now.
    pub(crate) fn outgoing(&mut self) -> impl Iterator<Item = Box<Envelope<Out>>> {
        let mailed = std::mem::replace(&mut self.mailed, self.written);
        let unmailed = self.unacknowledged.iter().filter(move |envelope| envelope.number > mailed);
        unmailed.cloned().map(Box::new)
    }
}
