//! A lead's dealings with its teammates.

use fleet_protocol::{
    AgentId, Caller, Ending, Envelope, Event, Halt, LEAD, Mail, Outcome, Post, TeamEvent,
    TeamRequest, ToolOutput,
};

use super::Agent;
use crate::{
    Effect, OutOfOrder,
    team::{self, Member, Presence, wording},
};

impl Agent {
    /// Posts are taken whatever the lead's model is doing, so a teammate never waits for it.
    pub(super) fn take_post(
        &mut self,
        from: &AgentId,
        post: Envelope<Post>,
    ) -> Result<(), OutOfOrder> {
        let name = self.state.team.roster.name_of(from).unwrap_or_default().to_owned();
        // One that has ended sends its post again if it is recalled.
        let Some(member) = self.present_member(&name) else { return Ok(()) };
        member.line.arrive(post);
        while let Some(Envelope { acknowledged, body, .. }) =
            self.present_member(&name).and_then(|member| member.line.next_due())
        {
            let name = name.clone();
            match body {
                Post::Request(_, request) => {
                    self.serve(Caller::Teammate { name, acknowledged }, request)?
                }
                Post::Idle(words) => {
                    let notice = words.map(|words| self.idle_notice(&name, acknowledged, &words));
                    self.record(Event::Team(TeamEvent::Idled { name, acknowledged, notice }))?
                }
            }
        }
        Ok(())
    }

    fn present_member(&mut self, name: &str) -> Option<&mut Member> {
        self.state.team.roster.0.get_mut(name).filter(|member| member.presence == Presence::Here)
    }

    fn idle_notice(&self, name: &str, acknowledged: u64, words: &str) -> String {
        let team = &self.state.team;
        let was_last = team.roster.0.iter().all(|(other, member)| {
            if other == name { member.line.written() == acknowledged } else { !member.is_busy() }
        });
        wording::idled(name, words, was_last.then(|| team.tasks.unfinished()).as_deref())
    }

    pub(super) fn serve(&mut self, caller: Caller, request: TeamRequest) -> Result<(), OutOfOrder> {
        let name = match &caller {
            Caller::Lead(_) => LEAD,
            Caller::Teammate { name, .. } => name,
        };
        let service = team::serve(&self.state.team, name, request);
        let is_written_to = |member: &&Member| {
            let mut names = service.messages.iter().flat_map(|message| &message.to);
            names.any(|name| member.subagent.name.as_ref() == Some(name))
        };
        // A lead that is ending starts nobody. The letter waits for the next one that recalls its reader.
        let is_ending = self.state.halt.is_some() || self.has_orphaned;
        let resting = self.state.team.roster.with(Presence::Resting).filter(|_| !is_ending);
        let recalled: Vec<_> =
            resting.filter(is_written_to).map(|member| member.subagent.clone()).collect();
        for subagent in &recalled {
            self.record(Event::Team(TeamEvent::Recalled(subagent.clone())))?;
        }
        self.record(Event::Team(TeamEvent::Served(caller, service.into())))?;
        recalled.iter().try_for_each(|subagent| self.start_subagent(subagent))
    }

    pub(super) fn mail_teammates(&mut self) {
        let members = self.state.team.roster.0.values_mut();
        for Member { subagent, line, .. } in
            members.filter(|member| member.presence == Presence::Here)
        {
            let tell = |letter| Effect::Tell(subagent.agent.clone(), Mail::FromLead(letter));
            self.step.effects.extend(line.outgoing().map(tell));
        }
    }

    /// For a lead that has given its last answer. Says whether there was anyone to dismiss.
    pub(super) fn dismiss_team(&mut self) -> Result<bool, OutOfOrder> {
        if self.state.team.roster.with(Presence::Here).next().is_none() {
            return Ok(false);
        }
        self.record(Event::Team(TeamEvent::Dismissed))?;
        self.tell_the_dismissed();
        Ok(true)
    }

    pub(super) fn tell_the_dismissed(&mut self) {
        let tell = |member: &Member| Effect::Tell(member.subagent.agent.clone(), Mail::Dismiss);
        self.step.effects.extend(self.state.team.roster.with(Presence::Leaving).map(tell));
    }

    /// What the lead is told of a teammate's end, which may be nothing, and whether that teammate stays on the team.
    pub(super) fn judge_teammate(&self, name: &str, outcome: &Outcome) -> (ToolOutput, bool) {
        let team = &self.state.team;
        let member = team.roster.0.get(name);
        let stays = match &outcome.ending {
            Ending::Completed | Ending::Halted(Halt::Orphaned) => true,
            Ending::Halted(_) => {
                self.state.halt.is_some()
                    || member.is_some_and(|member| member.presence == Presence::Leaving)
            }
            Ending::MaxTurns(_) | Ending::NoStructuredOutput | Ending::Failed(..) => false,
        };
        let report = match stays {
            true if member.is_some_and(Member::is_idle) => ToolOutput::ok(""),
            true => ToolOutput::ok(wording::stopped(name, &outcome.ending)),
            false => {
                ToolOutput::failed(wording::failed(name, outcome, &team.tasks.claims_of(name)))
            }
        };
        (report, stays)
    }
}
