//! A webhook as GitHub or GitLab sends it.

use ring::hmac;
use serde_json::Value;

use crate::Api;

/// The secret of every webhook. GitLab can also sign with what follows its prefix.
pub const WEBHOOK_SECRET: &str = "whsec_d2ViaG9va3Mtb2YtdGhlLXRlc3Rz";

/// One delivery, which can be sent any number of times.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// The last part of its path.
    pub forge: &'static str,
    /// Its headers.
    pub headers: Vec<(&'static str, String)>,
    /// Its body.
    pub body: String,
}

impl Webhook {
    /// GitHub's, signed.
    pub fn of_github(event: &str, body: String) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, WEBHOOK_SECRET.as_bytes());
        let tag = hmac::sign(&key, body.as_bytes());
        let hex: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let signature = ("x-hub-signature-256", format!("sha256={hex}"));
        Self { forge: "github", headers: vec![signature, ("x-github-event", event.into())], body }
    }

    pub(super) fn of_gitlab(body: &Value) -> Self {
        let headers = vec![("x-gitlab-token", WEBHOOK_SECRET.into())];
        Self { forge: "gitlab", headers, body: body.to_string() }
    }

    /// The same with GitLab's signature in place of its token.
    #[must_use]
    pub fn signed_by_gitlab(self) -> Self {
        use base64::{Engine, prelude::BASE64_STANDARD};
        let key = BASE64_STANDARD.decode(&WEBHOOK_SECRET["whsec_".len()..]).expect("Base64");
        let signed = format!("id.1800000000.{}", self.body);
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), signed.as_bytes());
        let headers = vec![
            ("webhook-signature", format!("v1,AAAA v1,{}", BASE64_STANDARD.encode(tag))),
            ("webhook-id", "id".into()),
            ("webhook-timestamp", "1800000000".into()),
        ];
        Self { headers, ..self }
    }

    /// The server's status and answer.
    pub fn send(&self, server: &Api) -> (u16, Value) {
        let headers: Vec<_> = self.headers.iter().map(|(name, value)| (*name, &**value)).collect();
        let mut stranger = server.clone();
        stranger.token = "none".to_owned();
        let (status, answer) =
            stranger.send(&format!("POST /webhooks/{}", self.forge), &headers, &*self.body);
        (status, serde_json::from_str(&answer).unwrap_or_default())
    }
}
