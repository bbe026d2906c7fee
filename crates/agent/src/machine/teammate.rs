//! A teammate's dealings with its lead.

use fleet_protocol::{Envelope, Event, Letter, Mail, Post, TeamEvent};

use super::Agent;
use crate::{OutOfOrder, team::wording};

impl Agent {
    pub(super) fn take_letter(&mut self, letter: Envelope<Letter>) -> Result<(), OutOfOrder> {
        self.state.uplink.line.arrive(letter);
        while let Some(letter) = self.state.uplink.line.next_due() {
            self.record(Event::Team(TeamEvent::Received(letter)))?;
        }
        Ok(())
    }

    pub(super) fn post(&mut self, post: Post) -> Result<(), OutOfOrder> {
        self.record(Event::Team(TeamEvent::Posted(post)))
    }

    pub(super) fn mail_lead(&mut self) {
        for post in self.state.uplink.line.outgoing().collect::<Vec<_>>() {
            self.tell_root(Mail::FromTeammate(self.ticket.agent.clone(), post));
        }
    }

    /// For a teammate that has nothing to do. Says whether it waits for more, instead of ending.
    pub(super) fn stand_by(&mut self) -> Result<bool, OutOfOrder> {
        let uplink = &self.state.uplink;
        if uplink.has_worked || uplink.has_read {
            let words = uplink.has_worked.then(|| wording::last_words(&self.state.task.text));
            self.post(Post::Idle(words))?;
        }
        Ok(!self.is_dismissed)
    }
}
