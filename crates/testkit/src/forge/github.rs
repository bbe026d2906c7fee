//! An imitation of GitHub Enterprise Server, which refuses what GitHub is known to refuse.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use jiff::{SignedDuration, Timestamp};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::{Value, json};

use super::{
    Answer, Call, TOKEN, Webhook, Who,
    imitation::{Api, Comment, Pull, page_of},
    repository::{isolated, output_of},
};

pub(super) const PAGE: &str = "acme/shop/pull/7";
pub(super) const APP: u64 = 42;
const BOT: &str = "reviewer[bot]";
const LISTING_TOKEN: &str = "ghs_metadata_only";
const NO_RIGHT: &str = "Resource not accessible by integration";
const MAX_BODY_CHARS: usize = 65_536;

#[derive(Default)]
pub(super) struct GitHub {
    app: Option<App>,
    /// The commit of each check run, and whether it has completed.
    checks: Vec<(String, bool)>,
}

struct App {
    key: RsaKeyPair,
    requests_per_token: usize,
    issued: usize,
    requests_left: usize,
}

impl App {
    fn token(&self) -> String {
        format!("ghs_{APP}_{:040}", self.issued)
    }

    fn takes_claim(&self, jwt: &str) -> Option<bool> {
        let (signed, signature) = jwt.rsplit_once('.')?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.key.public());
        key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let claims = BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?;
        let (claims, now) = (serde_json::from_slice::<Value>(&claims).ok()?, Timestamp::now());
        let [issued, expiry] =
            ["iat", "exp"].map(|it| Some(claims[it].as_i64()? - now.as_second()));
        Some(
            claims["iss"].as_str()?.parse() == Ok(APP)
                && issued? < 0
                && (1..=600).contains(&expiry?),
        )
    }

    fn answer_to_claim(&mut self, call: &Call, route: &str) -> Answer {
        match route {
            "GET app" => Answer::new(200, &json!({"id": APP, "slug": "reviewer"})),
            "GET repos/acme/shop/installation" => Answer::new(200, &json!({"id": 5})),
            "GET app/installations" => Answer::new(200, &json!([{"id": 5}])),
            "POST app/installations/5/access_tokens"
                if call.json() == json!({"permissions": {"metadata": "read"}}) =>
            {
                Answer::new(
                    201,
                    &json!({"token": LISTING_TOKEN, "expires_at": "2100-01-01T00:00:00Z"}),
                )
            }
            "POST app/installations/5/access_tokens"
                if call.json()["repositories"] == json!(["shop"]) =>
            {
                (self.issued, self.requests_left) = (self.issued + 1, self.requests_per_token);
                let expiry = (Timestamp::now() + SignedDuration::from_hours(1)).to_string();
                Answer::new(201, &json!({"token": self.token(), "expires_at": expiry}))
            }
            _ => Answer::error(401, "Bad credentials"),
        }
    }
}

fn describe(pull: &Pull) -> Value {
    let (base, head) = pull.latest();
    let [head, base] = [("change", head), ("main", base)].map(
        |(name, id)| json!({"ref": name, "sha": id, "repo": {"id": 3, "default_branch": "main"}}),
    );
    pull.edited(json!({
        "number": pull.number, "state": "open", "title": "Change", "draft": false, "labels": [],
        "user": {"id": 2, "login": "owner"}, "head": head, "base": base,
    }))
}

fn repositories() -> Value {
    let names = ["acme/shop", "other/shop"];
    names.map(|name| json!({"full_name": name, "archived": false, "open_issues_count": 1})).into()
}

fn body_of(value: &Value) -> Option<&str> {
    value["body"].as_str().filter(|body| (1..=MAX_BODY_CHARS).contains(&body.chars().count()))
}

/// Where a review's comment goes, if the diff has that place.
fn place_of(pull: &Pull, (base, head): &(String, String), comment: &Value) -> Option<String> {
    let (path, last) = (comment["path"].as_str()?, comment["line"].as_u64()?);
    let (is_left, first) = (comment["side"].as_str()? == "LEFT", comment["start_line"].as_u64());
    let holds = |hunk: &Vec<_>, line| {
        hunk.iter().any(|&(old, new)| Some(line) == if is_left { old } else { new })
    };
    let is_range = first.is_none_or(|first| first < last && comment["start_side"].is_string());
    let hunks = pull.repository.hunks(base, head, [path; 2]);
    let is_shown = hunks.iter().any(|hunk| holds(hunk, first.unwrap_or(last)) && holds(hunk, last));
    let first = first.map_or(String::new(), |first| first.to_string());
    let dash = if is_left || !first.is_empty() { "-" } else { "" };
    (is_range && is_shown).then(|| format!("{path}:{first}{dash}{last}"))
}

fn add_review(pull: &mut Pull, review: &Value) -> Option<()> {
    body_of(review).filter(|_| review["event"] == "COMMENT")?;
    let version = pull.versions.iter().find(|(_, head)| review["commit_id"] == **head)?;
    let comments = review["comments"].as_array()?.iter();
    let placed = comments.map(|it| Some((body_of(it)?, place_of(pull, version, it)?)));
    for (body, place) in placed.collect::<Option<Vec<_>>>()? {
        pull.add(None, body, Some(place));
    }
    pull.reviews += 1;
    Some(())
}

fn graphql(pull: &mut Pull, request: &Value) -> Value {
    let (query, variables) = (request["query"].as_str().unwrap_or_default(), &request["variables"]);
    if query.contains("viewer") {
        return json!({"viewer": {"login": BOT}});
    }
    if query.starts_with("mutation") {
        let id = variables["id"].as_str().and_then(|id| id.strip_prefix("thread-"));
        pull.own(id.unwrap_or_default()).expect("a thread").is_resolved =
            !query.contains("unresolve");
        return json!({});
    }
    // Pages of one, so that a client must follow the cursor.
    let at = variables["after"].as_str().map_or(0, |cursor| cursor.parse().expect("a cursor"));
    let inline: Vec<_> = pull.comments.iter().filter(|it| it.place.is_some()).collect();
    let Comment { id, is_resolved, .. } = inline[at];
    let resolver = is_resolved.then(|| describe(pull)["user"].take());
    json!({"repository": {"pullRequest": {"reviewThreads": {
        "pageInfo": {"hasNextPage": at + 1 < inline.len(), "endCursor": (at + 1).to_string()},
        "nodes": [{"id": format!("thread-{id}"), "isResolved": is_resolved, "resolvedBy": resolver, "comments": {"nodes": [{"id": format!("node-{id}")}]}}],
    }}}})
}

impl GitHub {
    /// With the App's private key, which is made anew so that none is kept in the repository.
    pub(super) fn with_app(requests_per_token: usize) -> (Self, String) {
        let mut openssl = isolated("openssl".as_ref(), &std::env::temp_dir());
        let pem = output_of(openssl.args(["genrsa", "-traditional", "2048"]));
        let der: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
        let key = RsaKeyPair::from_der(&BASE64_STANDARD.decode(der).expect("PEM")).expect("a key");
        let app = App { key, requests_per_token, issued: 0, requests_left: 0 };
        (Self { app: Some(app), ..Self::default() }, pem)
    }

    fn set_check(&mut self, pull: &mut Pull, index: usize, run: &Value) -> Option<()> {
        let ((commit, is_completed), status) =
            (self.checks.get_mut(index)?, run["status"].as_str()?);
        (run["output"]["title"].is_string() && run["output"]["summary"].is_string())
            .then_some(())?;
        let state = if status == "completed" { run["conclusion"].as_str()? } else { status };
        // A run that has completed keeps its conclusion until it is given another.
        if status == "completed" || !*is_completed {
            *is_completed = status == "completed";
            pull.statuses.push((commit.clone(), state.to_owned()));
        }
        Some(())
    }

    fn in_repository(&mut self, pull: &mut Pull, call: &Call, path: &str) -> Answer {
        let (sent, parts) = (call.json(), Vec::from_iter(path.split('/')));
        let done = match (call.method.as_str(), parts.as_slice()) {
            ("GET", ["pulls", "7"]) => return Answer::new(200, &describe(pull)),
            ("GET", ["pulls"]) => {
                let open = Some(describe(pull)).filter(|it| it["state"] == "open");
                return page_of(call, 30, Vec::from_iter(open));
            }
            ("GET", ["collaborators", login, "permission"]) => {
                let permission = if *login == "owner" { "write" } else { "read" };
                return Answer::new(200, &json!({"permission": permission}));
            }
            ("GET", [kind @ ("issues" | "pulls"), "7", "comments"]) => {
                let listed =
                    pull.comments.iter().filter(|it| it.place.is_some() == (*kind == "pulls"));
                let since = call.parameter("since").map(|it| it.parse().expect("a time"));
                let listed =
                    listed.filter(|it| since.is_none_or(|since: Timestamp| it.written >= since));
                let listed = listed.map(|Comment { id, body, by, written, .. }| {
                    let (number, login) = by.map_or((APP, BOT), Who::account);
                    json!({
                        "id": id, "node_id": format!("node-{id}"), "body": body, "created_at": written.to_string(),
                        "user": {"id": number, "login": login},
                    })
                });
                return page_of(call, 30, listed.collect());
            }
            ("GET", ["commits", commit, "check-runs"]) => {
                let runs = self.checks.iter().enumerate().filter(|(_, (of, _))| of == commit);
                let runs = runs.map(|(id, (_, is_completed))| {
                    json!({"id": id, "status": if *is_completed { "completed" } else { "in_progress" }})
                });
                return Answer::new(200, &json!({"check_runs": runs.collect::<Value>()}));
            }
            ("POST", ["issues", "7", "comments"]) => {
                body_of(&sent).map(|it| pull.add(None, it, None))
            }
            ("POST", ["pulls", "7", "reviews"]) => add_review(pull, &sent),
            ("PATCH", [kind @ ("issues" | "pulls"), "comments", id]) => {
                let comment = pull.own(id).filter(|it| it.place.is_some() == (*kind == "pulls"));
                comment.zip(body_of(&sent)).map(|(comment, body)| comment.body = body.to_owned())
            }
            ("POST", ["statuses", commit]) => {
                let is_short =
                    sent["description"].as_str().is_some_and(|it| it.chars().count() <= 140);
                let state = ["pending", "success", "failure", "error"]
                    .into_iter()
                    .find(|it| sent["state"] == *it);
                state
                    .filter(|_| is_short)
                    .map(|it| pull.statuses.push((commit.to_string(), it.into())))
            }
            (_, ["check-runs", ..]) if self.app.is_none() => return Answer::error(403, NO_RIGHT),
            ("POST", ["check-runs"]) => sent["head_sha"].as_str().and_then(|commit| {
                self.checks.push((commit.to_owned(), false));
                self.set_check(pull, self.checks.len() - 1, &sent)
            }),
            ("PATCH", ["check-runs", id]) => {
                id.parse().ok().and_then(|id| self.set_check(pull, id, &sent))
            }
            _ => return Answer::error(404, "Not Found"),
        };
        done.map_or_else(
            || Answer::error(422, "Validation Failed"),
            |()| Answer::new(201, &json!({})),
        )
    }
}

impl Api for GitHub {
    const GIT_PATH: &str = "/acme/shop.git/";
    const HEAD_REF: &str = "refs/pull/7/head";

    fn lets_fetch(&self, login: &str) -> bool {
        login == format!("x-access-token:{}", self.app.as_ref().map_or(TOKEN.into(), App::token))
    }

    fn webhook(&self, pull: &Pull, comment: Option<(Who, &str)>) -> Webhook {
        let (repository, request) = (json!({"full_name": "acme/shop"}), describe(pull));
        let Some((who, body)) = comment else {
            let action = if request["state"] == "open" { "synchronize" } else { "closed" };
            let sent = json!({"action": action, "pull_request": request, "repository": repository});
            return Webhook::of_github("pull_request", sent.to_string());
        };
        let user = json!({"id": who.account().0, "login": who.account().1});
        let sent = json!({
            "action": "created", "repository": repository, "issue": {"number": 7, "pull_request": {}},
            "comment": {"id": pull.last_id, "body": body, "user": user},
        });
        Webhook::of_github("issue_comment", sent.to_string())
    }

    fn answer(&mut self, pull: &mut Pull, call: &Call) -> Answer {
        let token = call.header("authorization").strip_prefix("Bearer ").unwrap_or_default();
        let path = call.path().strip_prefix("/api/v3/").unwrap_or(call.path());
        match &mut self.app {
            _ if call.header("user-agent").is_empty() => {
                return Answer::error(403, "No User-Agent");
            }
            Some(app) if app.takes_claim(token) == Some(true) => {
                return app.answer_to_claim(call, &format!("{} {path}", call.method));
            }
            Some(app) if token == app.token() && app.requests_left > 0 => app.requests_left -= 1,
            Some(_) if token == LISTING_TOKEN && path == "installation/repositories" => {}
            None if token == TOKEN => {}
            _ => return Answer::error(401, "Bad credentials"),
        }
        match (path, path.strip_prefix("repos/acme/shop/")) {
            (_, Some(path)) => self.in_repository(pull, call, path),
            ("/api/graphql", _) => Answer::new(200, &json!({"data": graphql(pull, &call.json())})),
            ("user/repos", _) if self.app.is_none() => Answer::new(200, &repositories()),
            ("installation/repositories", _) if self.app.is_some() => {
                Answer::new(200, &json!({"total_count": 2, "repositories": repositories()}))
            }
            ("user", _) => Answer::error(403, NO_RIGHT),
            _ => Answer::error(404, "Not Found"),
        }
    }
}
