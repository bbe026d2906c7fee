//! A GitHub App, which trades a signed claim for an hour's token to one repository.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use reqwest::Method;
use ring::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    ForgeError, Retries,
    api::{Api, Credential},
    board::Id,
    survey::Repository,
};

const ID: &str = "GITHUB_APP_ID";
const KEY: &str = "GITHUB_APP_PRIVATE_KEY";

/// A token is renewed this long before it expires, so that it outlasts a fetch.
const MARGIN_SECS: i64 = 15 * 60;

pub(crate) struct App {
    id: String,
    key: RsaKeyPair,
    /// By repository, with the second at which each expires.
    tokens: Mutex<HashMap<String, (SecretString, i64)>>,
}

/// What an App and its installation say of themselves.
#[derive(Deserialize)]
pub(super) struct Identity {
    pub(super) id: u64,
    pub(super) slug: String,
}

#[derive(Deserialize)]
struct Grant {
    token: String,
    expires_at: String,
}

#[derive(Deserialize)]
struct Installed {
    repositories: Vec<Repository>,
}

fn parse_key(pem: &str) -> Option<RsaKeyPair> {
    // Some secret stores keep only one line.
    match PrivateKeyDer::from_pem_slice(pem.replace("\\n", "\n").as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        PrivateKeyDer::Pkcs8(key) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        _ => None,
    }
}

impl App {
    pub(crate) fn from_variables(
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, ForgeError> {
        let wrong = |name, cause: &str| ForgeError::Variable(name, cause.to_owned());
        match (variable(ID), variable(KEY)) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(wrong(ID, "set it to the id of the App whose key is given")),
            (Some(id), pem) => {
                let key = pem.as_deref().and_then(parse_key);
                let key =
                    key.ok_or_else(|| wrong(KEY, "set it to the text of the App's .pem file"))?;
                Ok(Some(Self { id, key, tokens: Mutex::default() }))
            }
        }
    }

    fn claim(&self) -> Result<String, ForgeError> {
        // GitHub allows ten minutes, by a clock that may differ from ours.
        let now = Timestamp::now().as_second();
        let parts = [
            json!({"alg": "RS256", "typ": "JWT"}),
            json!({"iss": self.id, "iat": now - 60, "exp": now + 8 * 60}),
        ];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        (self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature))
            .map_err(|_| ForgeError::Variable(KEY, "it cannot sign".to_owned()))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        api: &Api,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, ForgeError> {
        // A claim that was made before a long pause would have expired.
        api.wait_for_turn(false).await?;
        let method = if body.is_some() { Method::POST } else { Method::GET };
        api.send_as(Some(&self.claim()?), method, path, body).await?.json()
    }

    pub(super) async fn identity(&self, api: &Api) -> Result<Identity, ForgeError> {
        let mut retries = Retries::default();
        loop {
            match self.ask(api, "app", None).await {
                Ok(identity) => return Ok(identity),
                Err(error) => retries.after(error).await?,
            }
        }
    }

    pub(crate) async fn installation_token(&self, api: &Api) -> Result<SecretString, ForgeError> {
        let (repository, mut tokens) = (&api.address.repository, self.tokens.lock().await);
        tokens.retain(|_, (_, expiry)| *expiry - MARGIN_SECS > Timestamp::now().as_second());
        if let Some((token, _)) = tokens.get(repository) {
            return Ok(token.clone());
        }
        let Id { id } = self.ask(api, &format!("repos/{repository}/installation"), None).await?;
        let only = json!({"repositories": [repository.rsplit('/').next()]});
        let path = format!("app/installations/{id}/access_tokens");
        let Grant { token, expires_at } = self.ask(api, &path, Some(&only)).await?;
        let (token, expiry) = (SecretString::from(token), expires_at.parse::<Timestamp>());
        tokens.insert(repository.clone(), (token.clone(), expiry.map_or(0, Timestamp::as_second)));
        Ok(token)
    }

    /// Those of all its installations, each of which lists its own.
    pub(crate) async fn repositories(&self, api: &Api) -> Result<Vec<Repository>, ForgeError> {
        let with =
            |token: String| Api { credential: Credential::Token(token.into()), ..api.clone() };
        let (mut all, only) = (Vec::new(), json!({"permissions": {"metadata": "read"}}));
        for Id { id } in with(self.claim()?).list("app/installations?per_page=100").await? {
            let path = format!("app/installations/{id}/access_tokens");
            let Grant { token, .. } = match self.ask(api, &path, Some(&only)).await {
                // It is suspended.
                Err(error) if error.is_denied() => continue,
                grant => grant?,
            };
            let (path, read) =
                ("installation/repositories?per_page=100", |it: Installed| it.repositories);
            all.extend(with(token).list_while(path, read, |_| true).await?);
        }
        Ok(all)
    }

    pub(crate) async fn forget_token(&self, repository: &str) {
        self.tokens.lock().await.remove(repository);
    }
}
