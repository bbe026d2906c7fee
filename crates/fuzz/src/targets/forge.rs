//! Webhooks and the URLs of pull requests. Nothing is sent.

use std::sync::LazyLock;

use fleet_forge::{Address, Forges, Kind, WebhookError, Webhooks};
use ring::hmac;

use super::{is_plain, text};
use crate::Target;

const SECRET: &str = "secret";
const SERVERS: [(&str, &str); 3] = [
    ("GITHUB_SERVER_URL", "http://hub.test"),
    ("GITLAB_URL", "http://lab.test"),
    ("GITEA_URL", "http://tea.test/git"),
];

pub(super) const WEBHOOK: Target = Target {
    name: "webhook",
    run: webhook,
    seeds: &[
        br#"{"action":"opened","repository":{"full_name":"a/b"},"pull_request":{"number":1,"state":"open",
            "head":{"sha":"a","ref":"b","repo":{"id":1}},"base":{"sha":"c","ref":"d","repo":{"id":2}},
            "labels":[{"name":"e"}],"updated_at":"2020-01-01T00:00:00Z"}}"#,
        br#"{"action":"created","repository":{"full_name":"a/b"},"issue":{"number":1,"pull_request":{}},
            "comment":{"id":2,"body":"/fleet review","user":{"id":3,"login":"c"}}}"#,
        br#"payload={"object_kind":"merge_request","project":{"path_with_namespace":"a%2Fb/c"},"object_attributes":{"iid":1}}"#,
        br#"{"object_kind":"note","project":{"path_with_namespace":"a/b"},"merge_request":{"iid":1},
            "object_attributes":{"id":2,"noteable_type":"MergeRequest","note":"/fleet review"}}"#,
    ],
};

pub(super) const PULL_URL: Target = Target {
    name: "pull_url",
    run: pull_url,
    seeds: &[
        b"http://HUB.test:80/a/b.rs/pull/7/files?w=1#r2",
        b"http://lab.test/a/b/c/-/merge_requests/8/",
        b"http://tea.test/git/x/../a/b/pulls/9",
    ],
};

fn variable(name: &str) -> Option<String> {
    let server = SERVERS.iter().find(|(known, _)| *known == name).map(|(_, server)| *server);
    server.or(name.ends_with("_WEBHOOK_SECRET").then_some(SECRET)).map(str::to_owned)
}

/// Whether nothing in a path can lead a request elsewhere.
fn is_safe_in_a_url(path: &str) -> bool {
    is_plain(path.as_bytes()) && !path.contains(['?', '#', '%', '\\', '@', ' '])
}

fn check(address: &Address) {
    assert!(SERVERS.iter().any(|(_, server)| *server == address.server), "{address:?}");
    assert!(is_safe_in_a_url(&address.repository), "{address:?}");
}

/// Only a signed body is read, and it can name only a repository on a configured server.
fn webhook(body: &[u8]) {
    let webhooks = Webhooks::from_variables(&variable).unwrap();
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), body);
    let signature = format!("sha256={}", hex::encode(tag));
    for (kind, event) in [
        (Kind::GitHub, "pull_request"),
        (Kind::GitHub, "check_run"),
        (Kind::Gitea, "issue_comment"),
        (Kind::GitLab, ""),
    ] {
        let header = |name: &str| match name {
            "x-hub-signature-256" => signature.as_str(),
            "x-gitlab-token" => SECRET,
            "x-github-event" => event,
            _ => "",
        };
        match webhooks.receive(kind, &header, body) {
            Ok(event) => event.iter().for_each(|event| check(&event.address)),
            Err(error) => assert!(matches!(error, WebhookError::Unreadable(_)), "{error}"),
        }
        assert!(matches!(webhooks.receive(kind, &|_| "", body), Err(WebhookError::Forged(_))));
    }
}

/// A URL that opens is on a configured server, and has one spelling.
fn pull_url(input: &[u8]) {
    static FORGES: LazyLock<Forges> = LazyLock::new(|| Forges::from_variables(&variable).unwrap());
    let Ok(forge) = FORGES.open(&text(input)) else { return };
    let url = forge.url();
    let path = SERVERS.iter().find_map(|(_, server)| url.strip_prefix(server)?.strip_prefix('/'));
    assert!(path.is_some_and(is_safe_in_a_url), "{url}");
    assert_eq!(FORGES.open(url).unwrap().url(), url);
}
