//! Runs on other machines, which the fleet knows to be alive only while it hears from them.

use fleet_protocol::{Ending, FailureKind, Halt, Moment};

use super::Book;
use crate::{Conclusion, Refusal, Run, Stage, Target};

const LONGEST_SILENCE_MS: u64 = 60_000;
const MAX_JOINED_PER_TEAM: usize = 10_000;

pub(super) struct Presence {
    heard: Moment,
    /// An order to stop that it has yet to fetch.
    pub(super) halt: Option<Halt>,
}

impl Presence {
    pub(super) fn at(heard: Moment) -> Self {
        Self { heard, halt: None }
    }
}

fn silence() -> Ending {
    Ending::Failed(FailureKind::Crashed, "The fleet stopped hearing from this run".to_owned())
}

impl Book {
    pub(super) fn admit_join(&mut self, run: &Run) -> Result<(), Refusal> {
        let teams = self.joined.keys().filter(|number| self.runs[number].team == run.team);
        if teams.count() >= MAX_JOINED_PER_TEAM {
            return Err(Refusal::Full(format!(
                "team {} has {MAX_JOINED_PER_TEAM} runs joined",
                run.team
            )));
        }
        self.joined.insert(run.number, Presence::at(self.now));
        Ok(())
    }

    fn find_joined(&self, target: &Target) -> Result<&Run, Refusal> {
        let run = self.find(target).ok().filter(|run| run.is_joined());
        run.ok_or_else(|| Refusal::Unknown("joined run".to_owned()))
    }

    /// Gives the run, with the order to stop if it is fetching that. One that was only silent comes back to life.
    pub(crate) fn hear_join(&mut self, (target, fetches): (Target, bool)) -> Result<Run, Refusal> {
        let run = self.find_joined(&target)?;
        let number = run.number;
        if !run.is_live() {
            if run.conclusions.last().is_none_or(|last| last.ending != silence()) {
                return Ok(Run { halt: Some(Halt::Interrupted), ..run.clone() });
            }
            self.update(number, |run| run.stage = Stage::Running(None));
        }
        let presence = self.joined.entry(number).or_insert(Presence::at(self.now));
        presence.heard = self.now;
        let (halt, run) = (presence.halt.take_if(|_| fetches), &self.runs[&number]);
        Ok(Run { halt: run.halt.clone().or(halt), ..run.clone() })
    }

    pub(crate) fn end_join(&mut self, (target, ending): (Target, Ending)) -> Result<(), Refusal> {
        let run = self.find_joined(&target)?;
        if run.is_live() {
            self.dismiss(run.number, ending);
        }
        Ok(())
    }

    fn dismiss(&mut self, number: u64, ending: Ending) {
        self.joined.remove(&number);
        self.end(number, Conclusion::bare(ending, false));
    }

    pub(super) fn end_silent_joins(&mut self) {
        let silent =
            self.joined.iter().filter(|(_, it)| self.now.since(it.heard) > LONGEST_SILENCE_MS);
        for number in silent.map(|(number, _)| *number).collect::<Vec<_>>() {
            let is_cancelled = self.runs[&number].halt.is_some();
            self.dismiss(
                number,
                if is_cancelled { Ending::Halted(Halt::Interrupted) } else { silence() },
            );
        }
    }
}
