//! An imitation of GitLab, which refuses what GitLab is known to refuse.

use serde_json::{Value, json};

use super::{
    Answer, Call, TOKEN, Webhook, Who,
    imitation::{Api, Comment, Pull, page_of},
};

pub(super) const PAGE: &str = "acme/web/shop/-/merge_requests/7";
const PROJECT: &str = "/api/v4/projects/acme%2Fweb%2Fshop/";
const NAME: &str = "acme/web/shop";
const BOT: u64 = 9;

pub(super) struct GitLab;

/// GitLab would run a quick action. Here it is refused, so that a test sees it.
fn body_of(value: &Value) -> Option<&str> {
    let is_inert = |body: &&str| !body.replace('\r', "").lines().any(|line| line.starts_with('/'));
    value["body"].as_str().filter(is_inert)
}

fn place_of(pull: &Pull, position: &Value) -> Option<String> {
    let text = |name: &str| position[name].as_str();
    let (base, head) = pull.versions.iter().find(|(_, head)| text("head_sha") == Some(head))?;
    let is_whole =
        [text("base_sha")?, text("start_sha")?, text("position_type")?] == [base, base, "text"];
    let paths = [text("old_path")?, text("new_path")?];
    let row = (position["old_line"].as_u64(), position["new_line"].as_u64());
    let is_shown = pull.repository.hunks(base, head, paths).concat().contains(&row);
    let line = row.1.map_or_else(|| format!("-{}", position["old_line"]), |new| new.to_string());
    (is_whole && is_shown).then(|| format!("{}:{line}", paths[1]))
}

fn note(pull: &Pull, Comment { id, by, written, body, place, is_resolved }: &Comment) -> Value {
    let ((author, name), kind) =
        (by.map_or((BOT, "bot"), Who::account), place.as_ref().map(|_| "DiffNote"));
    let resolved = place.as_ref().map(|_| is_resolved);
    json!({
        "id": id, "body": body, "author": {"id": author, "username": name}, "type": kind, "resolved": resolved,
        "resolved_by": is_resolved.then(|| describe(pull)["author"].take()), "created_at": written.to_string(),
    })
}

fn set_status(pull: &mut Pull, commit: &str, status: &Value) -> Answer {
    match status["state"].as_str() {
        Some("running") if pull.status_of(commit) == "running" => {
            Answer::error(400, "Cannot transition status via :run from :running")
        }
        _ if status["ref"].is_null() => Answer::error(404, "404 References for commit Not Found"),
        Some(state @ ("running" | "success" | "failed")) => {
            pull.statuses.push((commit.to_owned(), state.to_owned()));
            Answer::new(201, &json!({}))
        }
        _ => Answer::error(400, "state does not have a valid value"),
    }
}

fn describe(pull: &Pull) -> Value {
    let (base, head) = pull.latest();
    pull.edited(json!({
        "iid": 7, "state": "opened", "sha": head, "source_branch": "change", "target_branch": "main",
        "project_id": 3, "diff_refs": {"base_sha": base}, "head_pipeline": null, "title": "Change",
        "draft": false, "labels": [], "author": {"id": 2, "username": "owner"},
    }))
}

fn in_request(pull: &mut Pull, call: &Call, parts: &[&str]) -> Answer {
    let sent = call.json();
    let done = match (call.method.as_str(), parts) {
        ("GET", []) => return Answer::new(200, &describe(pull)),
        ("GET", ["versions"]) => {
            let versions = pull.versions.iter().rev().map(|(base, head)| {
                json!({"head_commit_sha": head, "base_commit_sha": base, "start_commit_sha": base})
            });
            return page_of(call, 20, versions.collect());
        }
        ("GET", ["discussions"]) => {
            let discussion =
                |it: &Comment| json!({"id": format!("d{}", it.id), "notes": [note(pull, it)]});
            return page_of(call, 20, pull.comments.iter().map(discussion).collect());
        }
        ("GET", ["notes"]) => {
            return page_of(
                call,
                20,
                pull.comments.iter().rev().map(|it| note(pull, it)).collect(),
            );
        }
        ("POST", ["notes"]) => body_of(&sent).map(|body| pull.add(None, body, None)),
        ("POST", ["discussions"]) => (body_of(&sent).zip(place_of(pull, &sent["position"])))
            .map(|(body, place)| pull.add(None, body, Some(place))),
        ("PUT", ["notes", id]) => {
            pull.own(id).zip(body_of(&sent)).map(|(comment, body)| comment.body = body.to_owned())
        }
        ("PUT", ["discussions", id]) => (pull.own(&id[1..]).zip(sent["resolved"].as_bool()))
            .map(|(comment, resolved)| comment.is_resolved = resolved),
        _ => return Answer::error(404, "404 Not Found"),
    };
    let refusal =
        || Answer::error(400, "400 Bad request - Note {:line_code=>[\"can't be blank\"]}");
    done.map_or_else(refusal, |()| Answer::new(201, &json!({})))
}

impl Api for GitLab {
    const GIT_PATH: &str = "/acme/web/shop.git/";
    const HEAD_REF: &str = "refs/merge-requests/7/head";

    fn lets_fetch(&self, login: &str) -> bool {
        login == format!("oauth2:{TOKEN}")
    }

    fn webhook(&self, pull: &Pull, comment: Option<(Who, &str)>) -> Webhook {
        let (project, it) = (json!({"path_with_namespace": NAME}), describe(pull));
        let Some((who, body)) = comment else {
            let labels = it["labels"].as_array().into_iter().flatten();
            return Webhook::of_gitlab(&json!({
                "object_kind": "merge_request", "project": project,
                "labels": labels.map(|name| json!({"title": name})).collect::<Value>(),
                "object_attributes": {
                    "iid": 7, "state": it["state"], "title": it["title"], "draft": it["draft"],
                    "target_branch": it["target_branch"], "last_commit": {"id": it["sha"]},
                    "author_id": it["author"]["id"], "updated_at": it["updated_at"], "action": "update",
                },
            }));
        };
        let (id, name) = who.account();
        Webhook::of_gitlab(&json!({
            "object_kind": "note", "project": project, "user": {"username": name}, "merge_request": {"iid": 7},
            "object_attributes": {"id": pull.last_id, "note": body, "noteable_type": "MergeRequest", "author_id": id},
        }))
    }

    fn answer(&mut self, pull: &mut Pull, call: &Call) -> Answer {
        if call.header("authorization") != format!("Bearer {TOKEN}") {
            return Answer::error(401, "401 Unauthorized");
        }
        match Vec::from_iter(call.path().strip_prefix(PROJECT).unwrap_or_default().split('/'))[..] {
            ["merge_requests", "7", ref rest @ ..] => in_request(pull, call, rest),
            ["merge_requests"] => {
                let open = Some(describe(pull)).filter(|it| it["state"] == "opened");
                page_of(call, 20, Vec::from_iter(open))
            }
            ["members", "all", id @ ("1" | "2")] => {
                Answer::new(200, &json!({"access_level": if id == "2" { 30 } else { 20 }}))
            }
            _ if call.path() == "/api/v4/projects" => {
                page_of(call, 20, vec![json!({"path_with_namespace": NAME})])
            }
            _ if call.path() == PROJECT.trim_end_matches('/') => {
                Answer::new(200, &json!({"default_branch": "main"}))
            }
            ["statuses", commit] => set_status(pull, commit, &call.json()),
            _ if call.path() == "/api/v4/user" => Answer::new(200, &json!({"id": BOT})),
            _ => Answer::error(404, "404 Not Found"),
        }
    }
}
