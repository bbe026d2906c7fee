//! The fleet's reviews of pull requests, and what came of them.

use clap::Args;
use fleet_api::{ReviewDetail, ReviewPage, ReviewStatus, ReviewSummary, Usefulness};
use serde_json::Value;

use super::{Remote, commands::id, dollars, table, time};

#[derive(Args)]
pub(crate) struct Whose {
    /// Only this team's
    #[arg(long)]
    team: Option<String>,
    /// Only this repository's
    #[arg(long, value_name = "URL")]
    repository: Option<String>,
}

#[derive(Args)]
pub(crate) struct Reviews {
    /// Show only this review, with its steps and findings
    #[arg(value_parser = id, conflicts_with_all = ["status", "team", "repository", "pull"])]
    review: Option<String>,
    /// queued, running, deferred, complete, partial, failed, superseded, cancelled or skipped
    #[arg(long)]
    status: Option<ReviewStatus>,
    #[command(flatten)]
    whose: Whose,
    /// Only this pull request's
    #[arg(long, value_name = "URL")]
    pull: Option<String>,
    /// How many, up to 1,000
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1_000))]
    limit: u16,
}

impl Whose {
    fn query<const N: usize>(self, more: [(&str, Option<String>); N]) -> String {
        super::query([("team", self.team), ("repository", self.repository)].into_iter().chain(more))
    }
}

fn reviews_table(reviews: &[ReviewSummary]) -> String {
    let row = |it: ReviewSummary| {
        let (status, reason) = (it.status.to_string(), it.reason.unwrap_or_default());
        [it.id, status, it.team, dollars(it.cost_usd), time(it.created_ms), it.pull.url, reason]
    };
    table(
        ["ID", "STATUS", "TEAM", "COST", "CREATED (UTC)", "PULL REQUEST", ""],
        reviews.iter().cloned().map(row),
    )
}

fn review_text(ReviewDetail { summary, steps, report, .. }: &ReviewDetail) -> String {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let steps = steps.iter().cloned().map(|it| {
        [it.stage, it.name, word(&serde_json::json!(it.status)), it.reason.unwrap_or_default()]
    });
    let lists = report.iter().flat_map(|it| [&it["findings"], &it["summary"]["findings"]]);
    let findings = lists.filter_map(Value::as_array).flatten().map(|it| {
        [word(&it["severity"]), format!("{}:{}", word(&it["path"]), it["line"]), word(&it["title"])]
    });
    let tables = [
        reviews_table(std::slice::from_ref(summary)),
        table(["STAGE", "STEP", "STATUS", ""], steps),
        table(["SEVERITY", "PLACE", "FINDING"], findings),
    ];
    tables.join("\n")
}

impl Remote {
    pub(super) async fn reviews(
        &self,
        Reviews { review, status, whose, pull, limit }: Reviews,
    ) -> anyhow::Result<()> {
        if let Some(id) = review {
            return self.show(&self.fleet.get(&format!("/v1/reviews/{id}")).await?, review_text);
        }
        let query = whose.query([
            ("status", status.map(|it| it.to_string())),
            ("pull", pull),
            ("limit", Some(limit.to_string())),
        ]);
        let ReviewPage { reviews, .. } = self.fleet.get(&format!("/v1/reviews?{query}")).await?;
        self.show(&reviews, |reviews| reviews_table(reviews))
    }

    pub(super) async fn usefulness(&self, whose: Whose) -> anyhow::Result<()> {
        let Usefulness { reviewers } =
            self.fleet.get(&format!("/v1/usefulness?{}", whose.query([]))).await?;
        self.show(&reviewers, |reviewers| {
            let rows = reviewers.iter().cloned().map(|it| {
                let [posted, fixed, dismissed] =
                    [it.posted, it.fixed, it.dismissed].map(|it| it.to_string());
                let each = it.cost_per_fixed_usd.map_or("-".to_owned(), dollars);
                [it.reviewer, posted, fixed, dismissed, dollars(it.cost_usd), each]
            });
            table(["REVIEWER", "POSTED", "FIXED", "DISMISSED", "COST", "COST PER FIX"], rows)
        })
    }
}
