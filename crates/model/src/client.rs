//! Builds the official client for each provider. It rewrites paths, bodies and streams for the clouds.

use anthropic::{
    Client,
    platforms::{Builder, Platform},
};
use secrecy::ExposeSecret;

#[cfg(any(feature = "bedrock", feature = "vertex"))]
use crate::Credential;
use crate::{Endpoint, EndpointError, Provider};

pub(crate) fn build(endpoint: &Endpoint) -> Result<Client, EndpointError> {
    let key = endpoint.api_key.expose_secret();
    match &endpoint.provider {
        Provider::Anthropic => finish(Client::builder().api_key(key), endpoint),

        #[cfg(feature = "bedrock")]
        Provider::Bedrock { region, credential } => {
            use anthropic::platforms::{aws_credential_types::Credentials, bedrock};
            let auth = match credential {
                Credential::Bearer => bedrock::Auth::ApiKey(key.to_owned()),
                Credential::AwsKeys(keys) => bedrock::Auth::from(Credentials::new(
                    keys.id.expose_secret(),
                    keys.secret.expose_secret(),
                    keys.session_token.as_ref().map(|token| token.expose_secret().to_owned()),
                    None,
                    "fleet",
                )),
                Credential::Discovered => bedrock::Auth::Default,
                Credential::Omitted => bedrock::Auth::None,
            };
            finish(bedrock::Client::builder().region(region).auth(auth), endpoint).map(Into::into)
        }
        #[cfg(not(feature = "bedrock"))]
        Provider::Bedrock { .. } => Err(EndpointError::NotBuilt("bedrock")),

        #[cfg(feature = "vertex")]
        Provider::Vertex { region, project, credential } => {
            use anthropic::platforms::vertex;
            let auth = match credential {
                Credential::Bearer => vertex::Auth::AccessToken(key.to_owned()),
                Credential::AwsKeys(_) => {
                    return Err(EndpointError::Refused("Vertex does not take AWS keys".to_owned()));
                }
                Credential::Discovered => vertex::Auth::Default,
                Credential::Omitted => vertex::Auth::None,
            };
            let builder = vertex::Client::builder().region(region).project(project).auth(auth);
            finish(builder, endpoint).map(Into::into)
        }
        #[cfg(not(feature = "vertex"))]
        Provider::Vertex { .. } => Err(EndpointError::NotBuilt("vertex")),
    }
}

fn finish<P: Platform>(
    builder: Builder<P>,
    endpoint: &Endpoint,
) -> Result<P::Client, EndpointError> {
    let (credentials, variable) =
        (endpoint.provider.credentials_name(), endpoint.provider.base_url_variable());
    let http = fleet_http::client_for(&endpoint.base_url);
    (endpoint.headers.iter())
        .fold(builder, |builder, (name, value)| builder.default_header(name, value.expose_secret()))
        .http_client(http.map_err(|cause| EndpointError::Http(variable, cause))?)
        .base_url(&endpoint.base_url)
        .max_retries(0)
        .max_redirects(0)
        .timeout(endpoint.idle_timeout)
        .read_timeout(endpoint.idle_timeout)
        .build()
        .map_err(|cause| {
            EndpointError::Refused(format!("check {credentials} and {variable}: {cause}"))
        })
}
