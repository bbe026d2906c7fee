//! Getting in to NATS: prefixes, TLS and credentials.

use std::fs;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use fleet_bus::{Bus, NatsBus, NatsConfig};
use fleet_testkit::NatsServer;
use nkeys::KeyPair;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::open;

async fn refusal(config: NatsConfig) -> String {
    NatsBus::connect(&config).await.err().unwrap().to_string()
}

async fn assert_works(config: NatsConfig) {
    let bus = NatsBus::connect(&config).await.unwrap();
    open(&bus).await.unwrap().0.append(&[1]).await.unwrap();
    assert_eq!(open(&bus).await.unwrap().1, [1]);
    assert_eq!(bus.list_journals().await.unwrap().len(), 1);
}

#[tokio::test]
async fn fleets_with_other_prefixes_share_nothing() {
    let server = NatsServer::start("");
    let named =
        |prefix: &str| NatsConfig { prefix: prefix.into(), ..NatsConfig::new(server.url()) };
    for prefix in ["staging", "staging-2"] {
        assert_works(named(prefix)).await;
    }
    assert!(refusal(named("a.>")).await.contains("a prefix has"));
    assert!(!refusal(NatsConfig::new("nats://user:hunter2@[")).await.contains("hunter2"));
}

#[tokio::test]
async fn tls_trusts_only_the_named_ca_and_never_falls_back() {
    let (folder, certified) = (
        TempDir::new().unwrap(),
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap(),
    );
    let [certificate, key, stranger] =
        ["server.pem", "server.key", "stranger.pem"].map(|name| folder.path().join(name));
    fs::write(&certificate, certified.cert.pem()).unwrap();
    fs::write(&key, certified.signing_key.serialize_pem()).unwrap();
    fs::write(
        &stranger,
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem(),
    )
    .unwrap();
    let (secure, plain) = (
        NatsServer::start(&format!("tls {{ cert_file: {certificate:?}, key_file: {key:?} }}")),
        NatsServer::start(""),
    );
    let trusting = |server: &NatsServer, ca: &std::path::Path| NatsConfig {
        ca_file: Some(ca.into()),
        ..NatsConfig::new(server.url())
    };

    assert_works(trusting(&secure, &certificate)).await;
    assert!(refusal(trusting(&secure, &stranger)).await.contains("certificate"));
    assert!(refusal(trusting(&plain, &certificate)).await.contains("cannot connect"));
}

fn token(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = json!(2);
    let body = json!({"jti": "test", "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "name": "test", "nats": claims});
    let signed = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), body]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[tokio::test]
async fn a_credentials_file_gets_in_where_nobody_else_does() {
    let (operator, system, account, user) = (
        KeyPair::new_operator(),
        KeyPair::new_account(),
        KeyPair::new_account(),
        KeyPair::new_user(),
    );
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1});
    let accounts = [(&system, json!({})), (&account, limits)].map(|(key, limits)| {
        format!(
            "{}: {}",
            key.public_key(),
            token(&operator, key, json!({"type": "account", "limits": limits}))
        )
    });
    let server = NatsServer::start(&format!(
        "operator: {}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{ {} }}",
        token(&operator, &operator, json!({"type": "operator"})),
        system.public_key(),
        accounts.join(", ")
    ));
    let jwt =
        token(&account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
    let block = |name: &str, text: &str| {
        format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n")
    };
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("user.creds");
    fs::write(
        &file,
        block("NATS USER JWT", &jwt) + &block("USER NKEY SEED", &user.seed().unwrap()),
    )
    .unwrap();

    assert!(refusal(NatsConfig::new(server.url())).await.contains("authorization"));
    assert_works(NatsConfig { credentials_file: Some(file), ..NatsConfig::new(server.url()) })
        .await;
}

#[tokio::test]
async fn a_url_may_hold_a_password_or_a_token() {
    for (rule, secret) in
        [("user: fleet, password: \"a@b\"", "fleet:a%40b"), ("token: sesame", "sesame")]
    {
        let server = NatsServer::start(&format!("authorization {{ {rule} }}"));
        let with = |secret| NatsConfig::new(server.url().replace("//", &format!("//{secret}@")));
        assert!(NatsBus::connect(&with(secret)).await.is_ok());
        assert!(
            !NatsBus::connect(&with("wrong")).await.err().unwrap().to_string().contains("wrong")
        );
    }
}
