//! A run's life, from acceptance to its conclusions. Each request may be repeated without harm.

use fleet_api::RunFilter;
use fleet_protocol::{AgentId, Ending, Halt, ScopeId};

use super::{Book, Change, Deed, Effect};
use crate::{Conclusion, Refusal, Run, Stage, Target};

/// The most prompts, and the most attempts, of one run.
const MAX_ATTEMPTS: usize = 200;

/// `words` are in lower case.
fn mentions(run: &Run, words: &str) -> bool {
    let mut texts = [&run.title, &run.submitter].into_iter().chain(&run.repository);
    run.id.as_str().starts_with(words) || texts.any(|text| text.to_lowercase().contains(words))
}

impl Book {
    /// Gives the run's id, which is an earlier run's if that had the same idempotency key.
    pub(crate) fn accept(&mut self, mut run: Run) -> Result<AgentId, Refusal> {
        if self.numbers.contains_key(&run.id) {
            return Ok(run.id);
        }
        if let Some((key, _)) = &run.key
            && let Some(number) = self.keys.get(&(run.team.clone(), key.clone()))
        {
            let earlier = &self.runs[number];
            let reused = "this idempotency key was used for a different request";
            return (earlier.key == run.key)
                .then(|| earlier.id.clone())
                .ok_or_else(|| Refusal::Conflict(reused.to_owned()));
        }
        let (id, number) =
            (run.id.clone(), self.runs.keys().next_back().map_or(1, |last| last + 1));
        (run.number, run.created, run.updated) = (number, self.now, self.now);
        if run.is_joined() {
            self.admit_join(&run)?;
            self.record(Change::Run(Run { stage: Stage::Running(None), ..run }.into()));
        } else {
            self.check_room(&run)?;
            self.record(Change::Run(run.into()));
            self.enqueue(number);
        }
        Ok(id)
    }

    fn check_room(&self, run: &Run) -> Result<(), Refusal> {
        let queued = self.lanes.get(&run.team).map_or(0, |it| it.waiting.len() + it.offered.len());
        if run.prompts.len().max(run.conclusions.len()) >= MAX_ATTEMPTS {
            Err(Refusal::Conflict(format!(
                "a run takes at most {MAX_ATTEMPTS} messages and resumes; start another"
            )))
        } else if run.stage != Stage::Ended && self.numbers.contains_key(&run.id) {
            Ok(())
        } else if queued >= self.policy.max_queue {
            Err(Refusal::Full(format!("team {} has {queued} runs queued; try later", run.team)))
        } else {
            Ok(())
        }
    }

    pub(crate) fn run(&mut self, target: Target) -> Result<Run, Refusal> {
        self.find(&target).cloned()
    }

    /// A page, and where the next begins.
    pub(crate) fn runs(&mut self, filter: RunFilter) -> (Vec<Run>, Option<u64>) {
        let words = filter.search.as_deref().unwrap_or_default().to_lowercase();
        let (runs, next) = fleet_api::page(&self.runs, filter.before, filter.limit, |run| {
            run.stage != Stage::Expired
                && filter.team.iter().all(|team| *team == run.team)
                && filter.status.is_none_or(|status| status == run.status())
                && mentions(run, words.trim())
        });
        (runs.into_iter().cloned().collect(), next)
    }

    pub(crate) fn add_prompt(&mut self, (target, prompt): (Target, String)) -> Result<(), Refusal> {
        let run = self.find(&target)?;
        if run.is_joined() {
            let cause = "this run is on its submitter's machine, and takes no messages here";
            return Err(Refusal::Conflict(cause.to_owned()));
        }
        if !run.prompts.contains(&prompt) {
            self.check_room(run)?;
            let (number, has_ended) = (run.number, run.stage == Stage::Ended);
            self.update(number, |run| {
                run.prompts.push(prompt);
                run.has_later_prompt = run.halt.is_some();
            });
            self.note_act(&target.id, &target, Deed::Messaged);
            if has_ended {
                self.take_up(number, true);
            }
        }
        Ok(())
    }

    /// The number of conclusions that the caller saw tells a repeat from a second resume.
    pub(crate) fn resume(&mut self, (target, seen): (Target, usize)) -> Result<(), Refusal> {
        let run = self.find(&target)?;
        if run.is_resumable() && run.conclusions.len() == seen {
            self.check_room(run)?;
            let is_unfinished = run.conclusions.last().is_some_and(|last| last.is_unfinished);
            self.take_up(run.number, !is_unfinished);
            self.note_act(&target.id, &target, Deed::Resumed);
        }
        Ok(())
    }

    pub(crate) fn note_admins_limit(
        &mut self,
        (target, is_set): (Target, bool),
    ) -> Result<(), Refusal> {
        self.update(self.find(&target)?.number, |run| run.has_admins_limit = is_set);
        Ok(())
    }

    fn take_up(&mut self, number: u64, with_next_prompt: bool) {
        self.update(number, |run| {
            (run.stage, run.current) = (Stage::Queued, run.current + usize::from(with_next_prompt));
        });
        self.enqueue(number);
    }

    pub(crate) fn cancel(&mut self, target: Target) -> Result<(), Refusal> {
        if self.find(&target).is_ok_and(|run| run.is_live() && run.halt != Some(Halt::Interrupted))
        {
            self.note_act(&target.id, &target, Deed::Cancelled);
        }
        let run = self.find(&target)?;
        match run.stage {
            Stage::Queued => {
                let (cost, records) = run
                    .conclusions
                    .last()
                    .map(|last| (last.cost, last.records))
                    .unwrap_or_default();
                let cancelled = Conclusion::bare(Ending::Halted(Halt::Interrupted), true);
                self.end(run.number, Conclusion { cost, records, ..cancelled });
            }
            Stage::Running(_) => self.halt(run.number, Halt::Interrupted),
            Stage::Ended | Stage::Expired => {}
        }
        Ok(())
    }

    fn halt(&mut self, number: u64, halt: Halt) {
        let run = &self.runs[&number];
        if let Some(presence) = self.joined.get_mut(&number).filter(|_| halt != Halt::Interrupted) {
            // A conversation outside may well have its next prompt after the limit is raised.
            presence.halt = Some(halt);
        } else if run.halt.is_none() || halt == Halt::Interrupted {
            self.effects
                .extend((!run.is_joined()).then(|| Effect::Halt(run.address(), halt.clone())));
            self.update(number, |run| (run.halt, run.has_later_prompt) = (Some(halt), false));
        }
    }

    /// Halts every run that is at work in a scope with no room left. Those that are queued meet the limit by themselves.
    pub(crate) fn exhaust(&mut self, scope: &ScopeId, reason: &str) {
        let is_hit = |run: &Run| {
            run.stage != Stage::Queued && run.halt.is_none() && run.shared_scopes().contains(scope)
        };
        let hit = self.live.iter().copied().filter(|number| is_hit(&self.runs[number]));
        for number in hit.collect::<Vec<_>>() {
            self.halt(number, Halt::Budget(reason.to_owned()));
        }
    }

    fn live_attempt(&self, id: &AgentId, attempt: &ScopeId) -> Option<&Run> {
        self.find(&Target::any(id)).ok().filter(|run| run.is_live() && run.attempt() == *attempt)
    }

    /// Says whether the worker may run this attempt. One that has a conclusion must not run again.
    pub(crate) fn start(&mut self, (id, attempt, worker): (AgentId, ScopeId, String)) -> bool {
        let Some(run) = self.live_attempt(&id, &attempt) else { return false };
        let (number, was_queued) = (run.number, run.stage == Stage::Queued);
        self.update(number, |run| run.stage = Stage::Running(Some(worker)));
        if was_queued {
            self.dequeue(number);
        }
        true
    }

    /// Says whether this is the attempt's one conclusion.
    pub(crate) fn conclude(&mut self, (id, attempt, end): (AgentId, ScopeId, Conclusion)) -> bool {
        let result = end.result.clone();
        if let Some(run) = self.live_attempt(&id, &attempt) {
            self.end(run.number, end);
        }
        let is_kept = |run: &Run| run.conclusions.iter().any(|kept| kept.result == result);
        self.find(&Target::any(&id)).is_ok_and(is_kept)
    }

    pub(super) fn end(&mut self, number: u64, conclusion: Conclusion) {
        let run = &self.runs[&number];
        let was_stopped = run.halt.is_some()
            || matches!(conclusion.ending, Ending::Halted(Halt::Budget(_) | Halt::Interrupted));
        let goes_on = run.waiting_prompts() > 0 && (!was_stopped || run.has_later_prompt);
        let (was_queued, id) = (run.stage == Stage::Queued, run.id.to_string());
        self.effects.push(Effect::Close(run.attempt()));
        self.approvals.retain(|_, approval| approval.request.run != id);
        self.update(number, |run| {
            (run.stage, run.halt, run.has_later_prompt) = (Stage::Ended, None, false);
            run.conclusions.push(conclusion);
        });
        if was_queued {
            self.dequeue(number);
        }
        if goes_on {
            self.take_up(number, true);
        }
    }
}
