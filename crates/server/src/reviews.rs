//! Reading the reviews of pull requests.

use fleet_api::{
    Nothing, ReviewDetail, ReviewFilter, ReviewPage, ReviewSummary, Usefulness, UsefulnessFilter,
};
use fleet_docket::{Dossier, Review, desk};

use crate::{access::Caller, problem::Problem};

async fn summaries(caller: &Caller, reviews: &[Review]) -> Result<Vec<ReviewSummary>, Problem> {
    let spends = caller.link.spends(reviews.iter().map(Review::scope).collect()).await?;
    Ok(reviews.iter().zip(spends).map(|(review, spend)| review.summary(spend.total())).collect())
}

pub(crate) async fn find(caller: &Caller) -> Result<(Review, Dossier), Problem> {
    let review = desk::FIND.ask(&*caller.link.0, &caller.target()).await??;
    let dossier = Dossier::read(&*caller.link.0, &review).await?;
    Ok((review, dossier))
}

pub(crate) async fn list(caller: Caller, filter: ReviewFilter) -> Result<ReviewPage, Problem> {
    let filter = ReviewFilter { team: caller.team_among(filter.team)?, ..filter };
    let (reviews, next) = desk::LIST.ask(&*caller.link.0, &filter).await?;
    Ok(ReviewPage { reviews: summaries(&caller, &reviews).await?, next })
}

pub(crate) async fn inspect(caller: Caller, _: Nothing) -> Result<ReviewDetail, Problem> {
    let (review, Dossier { steps, report }) = find(&caller).await?;
    let summary = summaries(&caller, &[review]).await?.remove(0);
    let trace_url = caller.server.trace_url(summary.trace_id.as_deref());
    Ok(ReviewDetail { summary, trace_url, steps, report })
}

pub(crate) async fn usefulness(
    caller: Caller,
    filter: UsefulnessFilter,
) -> Result<Usefulness, Problem> {
    let filter = UsefulnessFilter { team: caller.team_among(filter.team)?, ..filter };
    Ok(desk::USEFULNESS.ask(&*caller.link.0, &filter).await?)
}
