//! Who is calling, and the tokens that say so.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, header};
use fleet_api::{Holder, NewToken, Nothing, Role, TokenInfo, Tokens};
use fleet_bus::now;
use fleet_protocol::ScopeId;
use fleet_registry::{Link, Refusal, Target};
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{Server, problem::Problem};

const MAX_NAME_BYTES: usize = 64;
const MAX_KEY_BYTES: usize = 255;

/// A token that the operator gave, such as the first admin's. Hashes are compared, so timing tells nothing of it.
pub struct AdminToken(String);

impl AdminToken {
    /// Keeps only its hash.
    pub fn new(secret: &str) -> Self {
        Self(hash(secret))
    }

    pub(crate) fn is_in(&self, headers: &HeaderMap) -> bool {
        bearer(headers).is_some_and(|secret| hash(secret) == self.0)
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

/// A bearer token with 244 random bits, which is why a plain hash keeps it safe.
pub fn new_secret() -> String {
    format!("fleet_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

pub(crate) fn hash(text: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(text))
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Problem> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@".contains(c));
    (is_plain && (1..=MAX_NAME_BYTES).contains(&name.len())).then_some(()).ok_or_else(|| {
        Problem::bad(format!("{what} has 1 to {MAX_NAME_BYTES} letters, digits and `-_.@`"))
    })
}

/// Says what is wrong with a team's name.
pub fn check_team(name: &str) -> Result<(), String> {
    check_name("a team's name", name).map_err(|Problem(_, cause)| cause)
}

/// A request from someone whom the fleet knows.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) server: Arc<Server>,
    pub(crate) link: Link,
    pub(crate) holder: Holder,
    /// The id in the path, if it has one.
    pub(crate) id: String,
    pub(crate) headers: HeaderMap,
}

impl Caller {
    pub(crate) async fn admit(
        server: Arc<Server>,
        least: Role,
        id: String,
        headers: HeaderMap,
    ) -> Result<Self, Problem> {
        let unknown = |cause: &str| Problem(StatusCode::UNAUTHORIZED, cause.to_owned());
        let secret = bearer(&headers)
            .ok_or_else(|| unknown("send a token, as `Authorization: Bearer TOKEN`"))?;
        let (link, hash) = (server.link()?, hash(secret));
        let holder = if hash == server.admin.0 {
            Holder { name: "admin".to_owned(), role: Role::Admin, team: "default".to_owned() }
        } else {
            link.holder(hash)
                .await?
                .ok_or_else(|| unknown("the token is unknown, or was revoked"))?
        };
        if holder.role < least {
            let role = holder.role;
            return Err(Problem::forbidden(format!(
                "this takes the role {least}, and the token's is {role}"
            )));
        }
        Ok(Self { server, link, holder, id, headers })
    }

    /// The only team that the caller may see, unless the caller sees all.
    pub(crate) fn only_team(&self) -> Option<String> {
        (self.holder.role != Role::Admin).then(|| self.holder.team.clone())
    }

    /// The only budgets that the caller may see, unless the caller sees all.
    pub(crate) fn only_scopes(&self) -> Option<Vec<ScopeId>> {
        self.only_team().map(|team| vec![ScopeId::fleet(), ScopeId::team(&team)])
    }

    /// The team to list, if the caller asked for one or may see only one.
    pub(crate) fn team_among(&self, asked: Option<String>) -> Result<Option<String>, Problem> {
        match (self.only_team(), asked) {
            (Some(own), Some(asked)) if own != asked => {
                Err(Problem::forbidden("only an admin may see another team's work"))
            }
            (own, asked) => Ok(own.or(asked)),
        }
    }

    pub(crate) fn target(&self) -> Target {
        Target { id: self.id.clone(), team: self.only_team(), by: Some(self.holder.name.clone()) }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.get(name).map(|value| value.as_bytes()).filter(|value| !value.is_empty())
    }

    /// A hash of the request's idempotency key.
    pub(crate) fn key(&self) -> Result<Option<String>, Problem> {
        match self.header("idempotency-key") {
            Some(key) if key.len() > MAX_KEY_BYTES => {
                Err(Problem::bad(format!("an idempotency key has at most {MAX_KEY_BYTES} bytes")))
            }
            key => Ok(key.map(|key| hash(key)[..32].to_owned())),
        }
    }
}

pub(crate) async fn create(caller: Caller, holder: Holder) -> Result<NewToken, Problem> {
    check_name("a token's name", &holder.name)?;
    check_name("a team's name", &holder.team)?;
    let (id, token) = (Uuid::new_v4().to_string(), new_secret());
    let info = TokenInfo { id: id.clone(), holder, created_ms: now().0 };
    caller.link.add_token((hash(&token), info)).await??;
    Ok(NewToken { id, token })
}

pub(crate) async fn list(caller: Caller, _: Nothing) -> Result<Tokens, Problem> {
    Ok(Tokens { tokens: caller.link.tokens(()).await? })
}

pub(crate) async fn revoke(caller: Caller, _: Nothing) -> Result<Nothing, Problem> {
    if caller.link.tokens(()).await?.iter().all(|token| token.id != caller.id) {
        return Err(Refusal::Unknown("token".to_owned()).into());
    }
    caller.link.revoke_token(caller.id).await?;
    Ok(Nothing {})
}

/// Whom a token speaks for, and what a page needs to know of the server.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Visitor {
    #[serde(flatten)]
    holder: Holder,
    /// The server's clock, in milliseconds since the Unix epoch.
    now_ms: u64,
}

pub(crate) async fn visitor(caller: Caller, _: Nothing) -> Result<Visitor, Problem> {
    Ok(Visitor { holder: caller.holder, now_ms: now().0 })
}
