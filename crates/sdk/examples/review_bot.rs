//! Three reviewers read the diff on standard input at once. One that fails does not cost the others their reviews.
//!
//! `git diff main | cargo run -p fleet-sdk --example review_bot`. For real reviews use `fleet review`, which also anchors
//! and verifies what it finds.
#![expect(clippy::print_stdout, reason = "an example")]

use fleet_sdk::{Error, Money, Options, RunResult, query};

const SPECIALITIES: [&str; 3] = ["style and naming", "security", "test coverage and edge cases"];

async fn review(speciality: &str, diff: &str) -> Result<RunResult, Error> {
    let options = Options {
        tools: Some(["Read", "Glob", "Grep"].map(String::from).into()),
        model: Some("sonnet".into()),
        max_turns: Some(5),
        max_budget_usd: Some(Money::from_cents(100)),
        ..Options::default()
    };
    query(format!("Review this diff for {speciality}.\n\n{diff}"), options).await?.result().await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let diff = std::io::read_to_string(std::io::stdin())?;
    let reviews =
        futures::future::join_all(SPECIALITIES.map(|speciality| review(speciality, &diff))).await;
    for (speciality, review) in SPECIALITIES.iter().zip(reviews) {
        let review = review?;
        println!(
            "## {speciality}\n{}",
            review.result.unwrap_or(format!("Not reviewed: {}", review.errors.join("; ")))
        );
    }
    Ok(())
}
