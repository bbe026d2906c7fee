//! Whether a review is still wanted, by what the forge says now.

use std::time::Duration;

use fleet_docket::{Cause, Job, Rules, objection};
use fleet_forge::{Forge, ForgeError, Pull};

/// A forge may tell of a push before its API does.
const PAUSES_FOR_A_PUSH: [u64; 2] = [1, 2];

pub(crate) enum Verdict {
    Wanted,
    /// For this reason, and the pull request is not told.
    Unwanted(String),
    /// Its author may not spend the budget.
    Outsider,
}

fn is_reviewed(job: &Job, pull: &Pull) -> bool {
    let is_same = |it: &Pull| (&it.head, &it.base_branch) == (&pull.head, &pull.base_branch);
    job.reviewed.as_ref().is_some_and(is_same)
}

pub(crate) async fn look(forge: &dyn Forge, job: &Job) -> Result<Pull, ForgeError> {
    let (mut pull, told) = (forge.describe().await?, &job.review.pull.head);
    for pause in PAUSES_FOR_A_PUSH {
        if is_reviewed(job, &pull) && !told.is_empty() && *told != pull.head {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            pull = forge.describe().await?;
        }
    }
    Ok(pull)
}

/// Someone with write access who asks for a review gets one, whatever the filters say.
pub(crate) async fn judge(
    forge: &dyn Forge,
    job: &Job,
    rules: &Rules,
    pull: &Pull,
) -> Result<Verdict, ForgeError> {
    let asked_for = &job.review.pull.head;
    let is_as_when_asked = pull.updated <= (job.review.created.0 / 1_000).cast_signed();
    Ok(match &job.review.cause {
        _ if job.review.is_announced => Verdict::Wanted,
        Cause::Comment(who) if !forge.may_write(who).await? => {
            Verdict::Unwanted(format!("{} has no write access.", who.login))
        }
        Cause::Comment(_) if *asked_for == pull.head => Verdict::Wanted,
        Cause::Comment(_) if asked_for.is_empty() && is_as_when_asked => Verdict::Wanted,
        // It has moved on since, to a commit that the asker may never have seen.
        Cause::Comment(_) => by_author(forge, rules, pull).await?,
        // Its files are as they were reviewed, so this only mends the summary.
        _ if is_reviewed(job, pull) && job.is_summary_stale => Verdict::Wanted,
        _ if is_reviewed(job, pull) => {
            Verdict::Unwanted("This commit has had its review.".to_owned())
        }
        _ if let Some(objection) = objection(rules, pull) => {
            Verdict::Unwanted(objection.to_owned())
        }
        _ => by_author(forge, rules, pull).await?,
    })
}

async fn by_author(forge: &dyn Forge, rules: &Rules, pull: &Pull) -> Result<Verdict, ForgeError> {
    let may_spend =
        rules.outsiders == Some(true) || pull.is_from_app || forge.may_write(&pull.author).await?;
    Ok(if may_spend { Verdict::Wanted } else { Verdict::Outsider })
}
