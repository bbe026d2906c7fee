//! What a forge tells of by itself. Nothing in a body is read before its signature holds.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::{digest, hmac};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    ForgeError, Kind, Person, Pull, address::Address, board::STATUS_NAME, hosts::server_of,
    rest::PullRequest,
};

const COMMAND: [&str; 2] = ["/fleet", "review"];

/// The actions that can change whether a pull request is wanted, or what it holds, in GitHub's and Gitea's words.
const ACTIONS: &str = "opened reopened closed edited synchronize synchronized ready_for_review \
    converted_to_draft labeled unlabeled label_updated label_cleared";

/// News of one pull request.
#[derive(Clone, Debug)]
pub struct Event {
    /// Which.
    pub address: Address,
    /// The same for each delivery of this event, and for a comment that a poll finds. It is made from what is signed.
    pub key: String,
    /// What happened.
    pub news: News,
}

/// What happened to a pull request.
#[derive(Clone, Debug, serde::Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    /// It stood like this. News can come late and out of order.
    Changed(Pull),
    /// Someone wrote `/fleet review`.
    Asked(Person),
}

/// Why a delivery is refused.
#[derive(Debug, thiserror::Error)]
pub enum WebhookError {
    /// This forge's webhooks are off.
    #[error("this server takes no webhooks from this forge; its operator can, with {0}")]
    Off(&'static str),
    /// The forge did not send it, or has another secret.
    #[error("the signature is missing or wrong; give the webhook the secret in {0}")]
    Forged(&'static str),
    /// It is not what the forge is known to send.
    #[error("the webhook's body cannot be used: {0}")]
    Unreadable(String),
}

fn unreadable(cause: impl ToString) -> WebhookError {
    WebhookError::Unreadable(cause.to_string())
}

fn secret_variable(kind: Kind) -> &'static str {
    match kind {
        Kind::GitHub => "GITHUB_WEBHOOK_SECRET",
        Kind::GitLab => "GITLAB_WEBHOOK_SECRET",
        Kind::Gitea => "GITEA_WEBHOOK_SECRET",
    }
}

/// Gives a header's value, which is empty if there is none.
pub type Headers<'a> = &'a dyn Fn(&str) -> &'a str;

/// The servers whose webhooks are taken. It holds no token.
pub struct Webhooks(Vec<(Kind, String, SecretString)>);

impl Webhooks {
    /// Reads the servers and secrets. `variable` gives nothing for one that is unset or blank.
    pub fn from_variables(variable: &dyn Fn(&str) -> Option<String>) -> Result<Self, ForgeError> {
        let hook = |kind| {
            let name = secret_variable(kind);
            let secret = variable(name)?;
            let alone = || ForgeError::Variable(name, "it needs GITEA_URL too".to_owned());
            let server = server_of(kind, variable).and_then(|server| server.ok_or_else(alone));
            Some(server.map(|server| (kind, server, secret.into())))
        };
        Kind::ALL.into_iter().filter_map(hook).collect::<Result<_, _>>().map(Self)
    }

    /// Verifies and reads a delivery. Most events, Fleet's own among them, give nothing.
    pub fn receive(
        &self,
        kind: Kind,
        header: Headers<'_>,
        body: &[u8],
    ) -> Result<Option<Event>, WebhookError> {
        let (name, hook) = (secret_variable(kind), self.0.iter().find(|hook| hook.0 == kind));
        let (_, server, secret) = hook.ok_or(WebhookError::Off(name))?;
        if !is_signed(kind, secret.expose_secret(), header, body) {
            return Err(WebhookError::Forged(name));
        }
        let form = body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(body).next());
        let json = form.flatten().map(|(_, json)| json);
        let sent: Value = serde_json::from_slice(json.as_ref().map_or(body, |it| it.as_bytes()))
            .map_err(unreadable)?;
        let told = match kind {
            Kind::GitLab => of_gitlab(&sent)?,
            // Gitea and Forgejo send this header too.
            Kind::GitHub | Kind::Gitea => of_github(header("x-github-event"), &sent)?,
        };
        let Some((repository, number, news)) = told else { return Ok(None) };
        // The body's own addresses are never used, so that a token cannot be led elsewhere.
        let named = repository.as_str().zip(number.as_u64());
        let address = named.and_then(|(name, number)| Address::new(kind, server, name, number));
        let address = address.ok_or_else(|| unreadable("it names no pull request"))?;
        let comment = sent["comment"]["id"].as_u64().or(sent["object_attributes"]["id"].as_u64());
        let key = match (&news, comment) {
            (News::Asked(_), Some(comment)) => key_of_comment(comment),
            _ => hex::encode(&digest::digest(&digest::SHA256, body).as_ref()[..16]),
        };
        Ok(Some(Event { address, key, news }))
    }
}

fn is_signed(kind: Kind, secret: &str, header: Headers<'_>, body: &[u8]) -> bool {
    let key = |bytes: &[u8]| hmac::Key::new(hmac::HMAC_SHA256, bytes);
    let (plain, signing) = (key(secret.as_bytes()), secret.strip_prefix("whsec_"));
    match (kind, signing.and_then(|it| BASE64_STANDARD.decode(it).ok())) {
        (Kind::GitLab, Some(signing)) if !header("webhook-signature").is_empty() => {
            let start = format!("{}.{}.", header("webhook-id"), header("webhook-timestamp"));
            let (signing, signed) = (key(&signing), [start.as_bytes(), body].concat());
            let given = header("webhook-signature").split(' ');
            (given.filter_map(|it| BASE64_STANDARD.decode(it.strip_prefix("v1,")?).ok()))
                .any(|tag| hmac::verify(&signing, &signed, &tag).is_ok())
        }
        // The header is the secret itself. Tags are compared, so timing tells nothing of it.
        (Kind::GitLab, _) => {
            let expected = hmac::sign(&plain, secret.as_bytes());
            hmac::verify(&plain, header("x-gitlab-token").as_bytes(), expected.as_ref()).is_ok()
        }
        (Kind::GitHub | Kind::Gitea, _) => {
            let given = header("x-hub-signature-256").strip_prefix("sha256=");
            let tag = given.and_then(|it| hex::decode(it).ok());
            tag.is_some_and(|tag| hmac::verify(&plain, body, &tag).is_ok())
        }
    }
}

/// Only a first line counts, so a quotation does not, and neither does anything of Fleet's, which opens with a marker.
pub(crate) fn is_command(comment: &Value) -> bool {
    let first = comment.as_str().and_then(|text| text.trim_start().lines().next());
    first.unwrap_or_default().to_lowercase().split_whitespace().take(2).eq(COMMAND)
}

pub(crate) fn key_of_comment(id: u64) -> String {
    format!("comment-{id}")
}

/// The repository, the number and the news.
type Told<'a> = Result<Option<(&'a Value, &'a Value, News)>, WebhookError>;

fn of_github<'a>(event: &str, sent: &'a Value) -> Told<'a> {
    let (repository, action) = (&sent["repository"]["full_name"], &sent["action"]);
    let (request, issue, comment) = (&sent["pull_request"], &sent["issue"], &sent["comment"]);
    Ok(match event {
        "pull_request" if ACTIONS.split(' ').any(|known| action == known) => {
            let pull = PullRequest::deserialize(request).map_err(unreadable)?.into();
            Some((repository, &request["number"], News::Changed(pull)))
        }
        "issue_comment"
            if action == "created"
                && issue["pull_request"].is_object()
                && is_command(&comment["body"]) =>
        {
            let person = Person::deserialize(&comment["user"]).map_err(unreadable)?;
            Some((repository, &issue["number"], News::Asked(person)))
        }
        // The list is empty for a fork.
        "check_run"
            if action == "rerequested"
                && sent["check_run"]["name"]
                    .as_str()
                    .is_some_and(|name| name.starts_with(STATUS_NAME)) =>
        {
            let person = Person::deserialize(&sent["sender"]).map_err(unreadable)?;
            let request = sent["check_run"]["pull_requests"].get(0);
            request.map(|request| (repository, &request["number"], News::Asked(person)))
        }
        _ => None,
    })
}

fn of_gitlab(sent: &Value) -> Told<'_> {
    let (repository, it) = (&sent["project"]["path_with_namespace"], &sent["object_attributes"]);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let author = |login| Person { id: it["author_id"].as_i64().unwrap_or_default(), login };
    Ok(match sent["object_kind"].as_str() {
        Some("merge_request") => {
            let labels = sent["labels"].as_array().into_iter().flatten();
            let pull = Pull {
                head: text(&it["last_commit"]["id"]),
                base_branch: text(&it["target_branch"]),
                is_open: it["state"] == "opened",
                title: text(&it["title"]),
                // The event's user is whoever acted.
                author: author(String::new()),
                is_draft: it["draft"] == true || it["work_in_progress"] == true,
                labels: labels.map(|label| text(&label["title"])).collect(),
                ..Pull::default()
            };
            Some((repository, &it["iid"], News::Changed(pull)))
        }
        Some("note")
            if it["noteable_type"] == "MergeRequest"
                && it["action"] != "update"
                && is_command(&it["note"]) =>
        {
            let person = author(text(&sent["user"]["username"]));
            Some((repository, &sent["merge_request"]["iid"], News::Asked(person)))
        }
        _ => None,
    })
}
