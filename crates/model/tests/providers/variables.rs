//! What holds in every build.

use secrecy::ExposeSecret;

use crate::{endpoint, error};

#[test]
fn anthropic_is_the_default() {
    let chosen =
        endpoint("CLAUDE_CODE_USE_BEDROCK=0 ANTHROPIC_API_KEY=key\r\n ANTHROPIC_AUTH_TOKEN=token")
            .unwrap();
    assert_eq!(
        (chosen.api_key.expose_secret(), &*chosen.base_url),
        ("key", "https://api.anthropic.com")
    );
    assert!(chosen.is_first_party());
    assert!(!chosen.is_credential_variable("AWS_SECRET_ACCESS_KEY"));

    let chosen =
        endpoint("ANTHROPIC_API_KEY= ANTHROPIC_AUTH_TOKEN=token ANTHROPIC_BASE_URL=http://a")
            .unwrap();
    assert_eq!((chosen.api_key.expose_secret(), &*chosen.base_url), ("token", "http://a"));
}

#[test]
fn mistakes_name_their_variable() {
    assert_eq!(error(""), "ANTHROPIC_API_KEY is not set; export your Anthropic API key in it");
    assert_eq!(
        error("ANTHROPIC_API_KEY=k CLAUDE_CODE_USE_VERTEX=ture"),
        "CLAUDE_CODE_USE_VERTEX must be 1 or 0"
    );
    assert!(error("CLAUDE_CODE_USE_VERTEX=1 CLAUDE_CODE_USE_BEDROCK=True").contains("both on"));
}

#[test]
#[cfg(not(feature = "bedrock"))]
fn bedrock_does_not_fall_back_when_it_is_not_built() {
    assert!(error("ANTHROPIC_API_KEY=k CLAUDE_CODE_USE_BEDROCK=1").contains("--features bedrock"));
}

#[test]
#[cfg(not(feature = "vertex"))]
fn vertex_does_not_fall_back_when_it_is_not_built() {
    assert!(error("ANTHROPIC_API_KEY=k CLAUDE_CODE_USE_VERTEX=1").contains("--features vertex"));
}
