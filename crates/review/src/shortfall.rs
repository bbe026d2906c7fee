//! Why a step did not do its job, and what would help.

use fleet_protocol::{Ending, Event, FailureKind, Halt, Record};

use crate::{
    Stage,
    claim::{self, Answer, Verdict},
    reuse,
};

/// What the user can do about a shortfall.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Remedy {
    RaiseBudget,
    RaiseTurns,
    RunAgain,
}

impl Remedy {
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::RaiseBudget => "Raise --max-budget-usd to get further: finished work is reused.",
            Self::RaiseTurns => "Raise `maxTurns` in the reviewer's file, or split the change.",
            Self::RunAgain => {
                "Run it again to carry on: finished work is reused, and the budget starts afresh."
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct Shortfall {
    pub(crate) reason: String,
    /// False if it was only stopped, or did part of its job.
    pub(crate) failed: bool,
    pub(crate) remedy: Option<Remedy>,
}

impl Shortfall {
    /// Judges an attempt. One that ended normally may still have given nothing to rely on.
    pub(crate) fn of(
        stage: Stage,
        ending: &Ending,
        answers: &[Answer],
        journal: &[Record],
    ) -> Option<Self> {
        let anew = |reason: &str, failed| {
            Some(Self { reason: reason.to_owned(), failed, remedy: Some(Remedy::RunAgain) })
        };
        match (stage, ending) {
            (Stage::Verifying, _) if Verdict::among(answers).is_some() => None,
            (Stage::Verifying, Ending::Completed) => anew("The verifier gave no verdict", true),
            (Stage::Verifying, Ending::MaxTurns(_)) => anew(&ending.to_string(), false),
            (Stage::Reviewing, Ending::Completed) if said_nothing(journal) => {
                anew("The model gave only empty replies", true)
            }
            (Stage::Reviewing, Ending::Completed) if claim::any_is_lost(answers) => {
                anew("A finding was malformed, and never reported again", false)
            }
            (Stage::Reviewing, Ending::Completed) => None,
            _ => Some(Self::cut_short(ending, journal)),
        }
    }

    pub(crate) fn cut_short(ending: &Ending, journal: &[Record]) -> Self {
        let remedy = match ending {
            Ending::Halted(Halt::Budget(_)) => Some(Remedy::RaiseBudget),
            Ending::MaxTurns(_) | Ending::NoStructuredOutput => Some(Remedy::RaiseTurns),
            Ending::Completed | Ending::Halted(_) | Ending::Failed(FailureKind::Crashed, _) => {
                Some(Remedy::RunAgain)
            }
            Ending::Failed(..) => last_error_may_pass(journal).then_some(Remedy::RunAgain),
        };
        Self { reason: ending.to_string(), failed: matches!(ending, Ending::Failed(..)), remedy }
    }
}

fn said_nothing(journal: &[Record]) -> bool {
    reuse::replies(journal)
        .map(|reply| reply.read())
        .all(|(text, calls)| text.trim().is_empty() && calls.is_empty())
}

fn last_error_may_pass(journal: &[Record]) -> bool {
    let last_call = journal.iter().rev().find_map(|record| match &record.event {
        Event::CallFailed { error, .. } => Some(error.retryable),
        Event::Replied { .. } => Some(false),
        _ => None,
    });
    last_call == Some(true)
}
