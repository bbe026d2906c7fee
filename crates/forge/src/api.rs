//! Requests to one server's REST API, on behalf of one pull request.

use std::{sync::Arc, time::Duration};

use reqwest::{Client, Method};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    ForgeError, Remote, Retries,
    address::Address,
    answer::{Answer, unavailable},
    github::App,
    pace::{self, Pacer},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_PAGES: usize = 200;

#[derive(Clone)]
pub(crate) enum Credential {
    /// The name of the variable that would hold it. A public repository can still be read.
    Missing(&'static str),
    Token(SecretString),
    App(Arc<App>),
}

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) client: Client,
    pub(crate) root: String,
    pub(crate) credential: Credential,
    pub(crate) pacer: Arc<dyn Pacer>,
    pub(crate) address: Address,
}

impl Api {
    async fn token(&self) -> Result<Option<SecretString>, ForgeError> {
        Ok(match &self.credential {
            Credential::Missing(_) => None,
            Credential::Token(token) => Some(token.clone()),
            Credential::App(app) => Some(app.installation_token(self).await?),
        })
    }

    pub(crate) fn require_credential(&self) -> Result<(), ForgeError> {
        match self.credential {
            Credential::Missing(name) => {
                Err(ForgeError::Variable(name, "set it to a token that may comment".to_owned()))
            }
            Credential::Token(_) | Credential::App(_) => Ok(()),
        }
    }

    pub(crate) async fn remote(
        &self,
        user: &'static str,
        refs: &str,
    ) -> Result<Remote, ForgeError> {
        Ok(Remote {
            url: self.address.git_url(),
            head_ref: format!("refs/{refs}/{}/head", self.address.number),
            login: self.token().await?.map(|token| (user, token)),
        })
    }

    pub(crate) async fn wait_for_turn(&self, creates: bool) -> Result<(), ForgeError> {
        pace::wait(&*self.pacer, &self.address.server, creates).await
    }

    /// One request with this bearer token. `path` starts at the API's root.
    pub(crate) async fn send_as(
        &self,
        token: Option<&str>,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, ForgeError> {
        let is_content = !path.ends_with("graphql") && !path.ends_with("/access_tokens");
        self.wait_for_turn(method == Method::POST && is_content).await?;
        let url = format!("{}/{path}", self.root);
        let name = format!("{method} {url}");
        let mut request = (self.client.request(method, url).timeout(REQUEST_TIMEOUT))
            .header("accept", "application/json")
            .header("user-agent", concat!("fleet/", env!("CARGO_PKG_VERSION")));
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        let response = request.send().await.map_err(|error| unavailable(&name, &error))?;
        let answer = Answer::read(name, response).await?;
        if let Some(pause) = answer.pause() {
            self.pacer.pause(&self.address.server, pause).await;
        }
        answer.into_success(token)
    }

    /// A request that must not be carried out twice. A 401 did nothing, so an App tries a new token.
    pub(crate) async fn once(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, ForgeError> {
        let mut is_renewed = false;
        loop {
            let token = self.token().await?;
            let token = token.as_ref().map(ExposeSecret::expose_secret);
            match (self.send_as(token, method.clone(), path, body).await, &self.credential) {
                (Err(ForgeError::Refused { status: 401, .. }), Credential::App(app))
                    if !is_renewed =>
                {
                    app.forget_token(&self.address.repository).await;
                    is_renewed = true;
                }
                (answer, _) => return answer,
            }
        }
    }

    /// A request that does no harm when repeated.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, ForgeError> {
        let mut retries = Retries::default();
        loop {
            match self.once(method.clone(), path, body).await {
                Ok(answer) => return Ok(answer),
                Err(error) => retries.after(error).await?,
            }
        }
    }

    pub(crate) async fn create(&self, path: &str, body: Value) -> Result<(), ForgeError> {
        self.once(Method::POST, path, Some(&body)).await.map(drop)
    }

    pub(crate) async fn set(&self, how: Method, path: &str, body: Value) -> Result<(), ForgeError> {
        self.call(how, path, Some(&body)).await.map(drop)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ForgeError> {
        self.call(Method::GET, path, None).await?.json()
    }

    /// Every page of a list, whose `path` has a query. Pages are counted, because a link could name another host.
    pub(crate) async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, ForgeError> {
        self.list_while(path, |page| page, |_| true).await
    }

    /// The same, up to the first item that is not wanted. `read` gives a page's items.
    pub(crate) async fn list_while<P: DeserializeOwned, T>(
        &self,
        path: &str,
        read: fn(P) -> Vec<T>,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, ForgeError> {
        let (mut items, mut page) = (Vec::new(), 0);
        loop {
            page += 1;
            let answer = self.call(Method::GET, &format!("{path}&page={page}"), None).await?;
            let more = read(answer.json()?);
            let is_last = !more.last().is_some_and(&is_wanted);
            items.extend(more.into_iter().filter(&is_wanted));
            if is_last || !answer.has_more(items.len()) {
                return Ok(items);
            }
            if page == MAX_PAGES {
                return Err(answer.unreadable(format!("the list has over {MAX_PAGES} pages")));
            }
        }
    }
}
