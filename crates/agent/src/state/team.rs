//! The part of the fold that follows a team.

use fleet_protocol::{
    AgentId, Block, Caller, Envelope, LEAD, Letter, Post, Service, TeamEvent, TeamMessage,
    ToolOutput,
};

use super::State;
use crate::{
    team::{Member, Presence},
    turn::Progress,
};

impl State {
    /// Whether any subagent that is no teammate has yet to end.
    pub(crate) fn has_plain_subagents(&self) -> bool {
        self.subagents.values().any(|subagent| subagent.name.is_none())
    }

    /// Whether any subagent will be heard from without being written to.
    pub(crate) fn has_busy_subagents(&self) -> bool {
        self.has_plain_subagents() || self.team.roster.0.values().any(Member::is_busy)
    }

    pub(super) fn fold_team(&mut self, event: &TeamEvent) -> Option<()> {
        match event {
            TeamEvent::Served(caller, service) => self.take_service(caller, service)?,
            TeamEvent::Idled { name, acknowledged, notice } => {
                let member = self.team.roster.0.get_mut(name)?;
                member.line.take(*acknowledged);
                member.idle_after = Some(*acknowledged);
                notice.iter().for_each(|notice| self.hear(notice));
            }
            TeamEvent::Recalled(subagent) => {
                self.team.roster.0.get_mut(subagent.name.as_ref()?)?.presence = Presence::Here;
                self.subagents.insert(subagent.agent.clone(), subagent.clone());
            }
            TeamEvent::Dismissed => {
                self.team.roster.move_all(Presence::Here, Presence::Leaving);
                self.due_hook = None;
            }
            TeamEvent::Posted(post) => {
                let number = self.uplink.line.write(post.clone());
                match post {
                    Post::Request(call, _) => self.move_call(call, Progress::Asked(number))?,
                    Post::Idle(_) => {
                        (self.uplink.has_worked, self.uplink.has_read) = (false, false);
                        (self.due_hook, self.task.stop_blocks) = (None, 0);
                    }
                }
            }
            TeamEvent::Received(Envelope { acknowledged, body, .. }) => {
                self.uplink.line.take(*acknowledged);
                self.uplink.has_read = true;
                match body {
                    Letter::Message(text) => self.hear(text),
                    Letter::Answer(number, answer) => self.take_answer(*number, answer),
                }
            }
        }
        Some(())
    }

    pub(super) fn end_teammate(
        &mut self,
        agent: &AgentId,
        report: &ToolOutput,
        stays_on_team: bool,
    ) -> Option<()> {
        let name = self.team.roster.name_of(agent)?.to_owned();
        if stays_on_team {
            self.team.roster.0.get_mut(&name)?.presence = Presence::Left;
        } else {
            self.team.roster.0.remove(&name);
            self.team.tasks.free_claims_of(&name);
        }
        if !report.text.is_empty() {
            self.hear(&report.text);
        }
        Some(())
    }

    fn take_service(&mut self, caller: &Caller, service: &Service) -> Option<()> {
        let answer = service.answer.clone();
        match caller {
            Caller::Lead(call) => self.move_call(call, Progress::Reported(answer))?,
            Caller::Teammate { name, acknowledged } => {
                let line = &mut self.team.roster.0.get_mut(name)?.line;
                let number = line.take(*acknowledged);
                line.write(Letter::Answer(number, answer));
            }
        }
        service.task.iter().for_each(|task| self.team.tasks.store(task));
        self.team.messages += service.messages.len();
        for TeamMessage { to, text } in &service.messages {
            for name in to {
                if name == LEAD {
                    self.hear(text);
                } else {
                    self.team.roster.0.get_mut(name)?.line.write(Letter::Message(text.clone()));
                }
            }
        }
        Some(())
    }

    /// An answer that comes after a halt finds its call already answered, and is dropped.
    fn take_answer(&mut self, number: u64, answer: &ToolOutput) {
        for slot in self.turn().into_iter().flat_map(|turn| &mut turn.slots) {
            if matches!(slot.progress, Progress::Asked(asked) if asked == number) {
                slot.progress = Progress::Reported(answer.clone());
            }
        }
    }

    fn hear(&mut self, text: &str) {
        self.notices.push(Block::text(text));
        self.has_team_news = true;
    }
}
