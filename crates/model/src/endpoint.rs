//! Where the API is, who serves it, and how to get in.

use std::time::Duration;

use secrecy::SecretString;

/// The secrets, and the variables that say where to fetch them.
const AWS_CREDENTIALS: [&str; 13] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_ROLE_ARN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "SECRET_ACCESS_KEY",
];

const GOOGLE_CREDENTIALS: [&str; 7] = [
    "CLOUDSDK_AUTH_ACCESS_TOKEN",
    "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE",
    "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CREDENTIALS",
    "GOOGLE_GHA_CREDS_PATH",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
];

/// Where the API is, and how to get in.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// The key, or a cloud's bearer token. It is sent to `base_url` and nowhere else.
    pub api_key: SecretString,
    /// Any server that speaks the provider's API.
    pub base_url: String,
    /// More headers for each call, such as a gateway asks for.
    pub headers: Vec<(String, SecretString)>,
    /// How long a call may go without a byte before it counts as lost.
    pub idle_timeout: Duration,
    /// Whose API it is.
    pub provider: Provider,
}

/// Whose API a model is called through.
#[derive(Clone, Debug)]
pub enum Provider {
    /// Anthropic's, or a gateway that speaks it.
    Anthropic,
    /// Amazon Bedrock. It needs the Cargo feature `bedrock`.
    Bedrock {
        /// The AWS region.
        region: String,
        /// How to get in.
        credential: Credential,
    },
    /// Google's Vertex AI. It needs the Cargo feature `vertex`.
    Vertex {
        /// A region, `us`, `eu` or `global`.
        region: String,
        /// The Google Cloud project.
        project: String,
        /// How to get in.
        credential: Credential,
    },
}

/// How to get into a cloud.
#[derive(Clone, Debug)]
pub enum Credential {
    /// [`Endpoint::api_key`], as a bearer token.
    Bearer,
    /// A signature made with these keys. For Bedrock only.
    AwsKeys(AwsKeys),
    /// Whatever the cloud's library finds at the first call: in variables, files or the machine's metadata service.
    Discovered,
    /// None, for a gateway that adds its own.
    Omitted,
}

/// An AWS access key.
#[derive(Clone, Debug)]
pub struct AwsKeys {
    /// Its id.
    pub id: SecretString,
    /// Its secret.
    pub secret: SecretString,
    /// The token that comes with a temporary key.
    pub session_token: Option<SecretString>,
}

/// An endpoint that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    /// There is no key.
    #[error("ANTHROPIC_API_KEY is not set; export your Anthropic API key in it")]
    NoKey,
    /// This variable is missing or wrong.
    #[error("{0} {1}")]
    Variable(&'static str, &'static str),
    /// The provider with this Cargo feature was left out of the build.
    #[error(
        "this build has no support for {0}; build it with `make dist`, or with `--features {0}`"
    )]
    NotBuilt(&'static str),
    /// The address in this variable is bad, or TLS is.
    #[error("cannot use {0}: {1}")]
    Http(&'static str, fleet_http::HttpError),
    /// The client refused the credential or the address.
    #[error("{0}")]
    Refused(String),
}

impl Endpoint {
    /// Anthropic's own API.
    pub fn anthropic(api_key: impl Into<SecretString>) -> Self {
        Self {
            api_key: api_key.into(),
            base_url: "https://api.anthropic.com".to_owned(),
            headers: Vec::new(),
            idle_timeout: Duration::from_secs(300),
            provider: Provider::Anthropic,
        }
    }

    /// Whether Anthropic's model names and prices apply.
    pub fn is_first_party(&self) -> bool {
        matches!(self.provider, Provider::Anthropic)
    }

    /// Whether this variable is a credential of the cloud in use, and so must be kept from tools as Anthropic's always are.
    pub fn is_credential_variable(&self, name: &str) -> bool {
        let of_cloud: &[&str] = match self.provider {
            Provider::Anthropic => &[],
            Provider::Bedrock { .. } => &AWS_CREDENTIALS,
            Provider::Vertex { .. } => &GOOGLE_CREDENTIALS,
        };
        of_cloud.contains(&name)
    }

    /// What no message may show.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &SecretString> {
        let of_aws = match &self.provider {
            Provider::Bedrock { credential: Credential::AwsKeys(keys), .. } => {
                [Some(&keys.id), Some(&keys.secret), keys.session_token.as_ref()]
            }
            _ => [None; 3],
        };
        let of_headers = self.headers.iter().map(|(_, value)| value);
        of_aws.into_iter().flatten().chain(of_headers).chain([&self.api_key])
    }
}

impl Provider {
    /// What OpenTelemetry calls it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Bedrock { .. } => crate::BEDROCK,
            Self::Vertex { .. } => "gcp.vertex_ai",
        }
    }

    pub(crate) fn base_url_variable(&self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::Bedrock { .. } => "ANTHROPIC_BEDROCK_BASE_URL",
            Self::Vertex { .. } => "ANTHROPIC_VERTEX_BASE_URL",
        }
    }

    pub(crate) fn credentials_name(&self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Bedrock { .. } => "your AWS credentials",
            Self::Vertex { .. } => "your Google credentials",
        }
    }
}
