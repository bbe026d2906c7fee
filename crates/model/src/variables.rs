//! Picks the endpoint by the variables that the Agent SDK uses.

use secrecy::SecretString;

use crate::{AwsKeys, Credential, Endpoint, EndpointError, Provider};

const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
const USE_BEDROCK: &str = "CLAUDE_CODE_USE_BEDROCK";
const USE_VERTEX: &str = "CLAUDE_CODE_USE_VERTEX";

/// The endpoint that the variables name. It reads nothing else, and a blank variable counts as unset.
pub fn endpoint_from_variables(
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Endpoint, EndpointError> {
    let variables = Variables(variable);
    let mut endpoint = match (variables.is_on(USE_BEDROCK)?, variables.is_on(USE_VERTEX)?) {
        (true, true) => {
            return Err(EndpointError::Variable(
                USE_BEDROCK,
                "and CLAUDE_CODE_USE_VERTEX are both on; unset one",
            ));
        }
        (true, false) => bedrock(&variables)?,
        (false, true) => vertex(&variables)?,
        (false, false) => Endpoint::anthropic(
            variables
                .first(&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
                .ok_or(EndpointError::NoKey)?,
        ),
    };
    if let Some(base_url) = variables.get(endpoint.provider.base_url_variable()) {
        endpoint.base_url = base_url;
    }
    endpoint.headers = headers(&variables.get(HEADERS).unwrap_or_default())?;
    Ok(endpoint)
}

fn headers(lines: &str) -> Result<Vec<(String, SecretString)>, EndpointError> {
    (lines.lines().filter(|line| !line.trim().is_empty()))
        .map(|line| {
            let bad = EndpointError::Variable(HEADERS, "must have one `Name: value` on each line");
            let (name, value) = line.split_once(':').ok_or(bad)?;
            Ok((name.trim().to_owned(), value.trim().into()))
        })
        .collect()
}

fn bedrock(variables: &Variables) -> Result<Endpoint, EndpointError> {
    if !cfg!(feature = "bedrock") {
        return Err(EndpointError::NotBuilt("bedrock"));
    }
    let region = variables.region(&["AWS_REGION", "AWS_DEFAULT_REGION"])?;
    let token = variables.get("AWS_BEARER_TOKEN_BEDROCK");
    let credential = if variables.is_on("CLAUDE_CODE_SKIP_BEDROCK_AUTH")? {
        Credential::Omitted
    } else if token.is_some() {
        Credential::Bearer
    } else {
        aws_keys(variables)?.map_or(Credential::Discovered, Credential::AwsKeys)
    };
    Ok(Endpoint {
        base_url: format!("https://bedrock-runtime.{region}.amazonaws.com"),
        provider: Provider::Bedrock { region, credential },
        ..Endpoint::anthropic(token.unwrap_or_default())
    })
}

/// Half a key is an error, or another identity would be found and billed.
fn aws_keys(variables: &Variables) -> Result<Option<AwsKeys>, EndpointError> {
    match (variables.get("AWS_ACCESS_KEY_ID"), variables.get("AWS_SECRET_ACCESS_KEY")) {
        (Some(id), Some(secret)) => Ok(Some(AwsKeys {
            id: id.into(),
            secret: secret.into(),
            session_token: variables.get("AWS_SESSION_TOKEN").map(Into::into),
        })),
        (None, None) => Ok(None),
        _ => Err(EndpointError::Variable(
            "AWS_ACCESS_KEY_ID",
            "and AWS_SECRET_ACCESS_KEY must be set together",
        )),
    }
}

fn vertex(variables: &Variables) -> Result<Endpoint, EndpointError> {
    if !cfg!(feature = "vertex") {
        return Err(EndpointError::NotBuilt("vertex"));
    }
    let region = variables.region(&["CLOUD_ML_REGION"])?;
    let names = ["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT"];
    let missing = EndpointError::Variable(
        names[0],
        "is not set; export your Google Cloud project's id in it",
    );
    let project = variables.first(&names).ok_or(missing)?;
    let token = variables.get("CLOUDSDK_AUTH_ACCESS_TOKEN");
    let credential = match (variables.is_on("CLAUDE_CODE_SKIP_VERTEX_AUTH")?, &token) {
        (true, _) => Credential::Omitted,
        (false, Some(_)) => Credential::Bearer,
        (false, None) => Credential::Discovered,
    };
    let host = match region.as_str() {
        "global" => "aiplatform".to_owned(),
        "us" | "eu" => format!("aiplatform.{region}.rep"),
        _ => format!("{region}-aiplatform"),
    };
    Ok(Endpoint {
        base_url: format!("https://{host}.googleapis.com/v1"),
        provider: Provider::Vertex { region, project, credential },
        ..Endpoint::anthropic(token.unwrap_or_default())
    })
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    fn get(&self, name: &str) -> Option<String> {
        (self.0)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.get(name))
    }

    /// A mistyped switch is an error, or prompts would go to another company than was meant.
    fn is_on(&self, name: &'static str) -> Result<bool, EndpointError> {
        match self.get(name).map(|value| value.to_lowercase()).as_deref() {
            Some("1" | "true" | "yes" | "on") => Ok(true),
            Some("0" | "false" | "no" | "off") | None => Ok(false),
            Some(_) => Err(EndpointError::Variable(name, "must be 1 or 0")),
        }
    }

    /// A region becomes part of the name of the host that gets the credential.
    fn region(&self, names: &[&'static str]) -> Result<String, EndpointError> {
        let (name, region) = (names.iter())
            .find_map(|&name| Some((name, self.get(name)?)))
            .ok_or(EndpointError::Variable(names[0], "is not set; export the region in it"))?;
        if !region.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-')) {
            return Err(EndpointError::Variable(
                name,
                "must be a region: small letters, digits and hyphens",
            ));
        }
        Ok(region)
    }
}
