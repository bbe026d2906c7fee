//! An App's status: a check run.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::{ForgeError, Pull, Retries, State, api::Api};

#[derive(Deserialize)]
struct Runs {
    check_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    status: String,
}

pub(super) async fn set(
    api: &Api,
    app: u64,
    pull: &Pull,
    state: State,
    words: &str,
) -> Result<(), ForgeError> {
    let mut body = match state {
        State::Pending => json!({"status": "in_progress"}),
        State::Success => json!({"status": "completed", "conclusion": "success"}),
        // `neutral` and `skipped` would let a protected branch merge.
        State::Failure | State::Error => json!({"status": "completed", "conclusion": "failure"}),
    };
    body["output"] = json!({"title": words, "summary": format!("See {}", api.address.url)});
    let (repository, mut retries) = (&api.address.repository, Retries::default());
    let (head, name) = (pull.head.as_str(), pull.status_name());
    let asked = String::from_iter(url::form_urlencoded::byte_serialize(name.as_bytes()));
    let latest =
        format!("repos/{repository}/commits/{head}/check-runs?check_name={asked}&app_id={app}");
    loop {
        // A run that has completed cannot be started again.
        let runs = api.get::<Runs>(&latest).await?.check_runs;
        let usable = |run: &&Run| state != State::Pending || run.status != "completed";
        if let Some(run) = runs.iter().max_by_key(|run| run.id).filter(usable) {
            let path = format!("repos/{repository}/check-runs/{}", run.id);
            return api.set(Method::PATCH, &path, body).await;
        }
        let mut new = body.clone();
        (new["name"], new["head_sha"]) = (name.as_str().into(), head.into());
        match api.create(&format!("repos/{repository}/check-runs"), new).await {
            Ok(()) => return Ok(()),
            Err(error) => retries.after(error).await?,
        }
    }
}
