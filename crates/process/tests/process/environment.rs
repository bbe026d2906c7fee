use fleet_process::Environment;

fn with_names(names: &[&str]) -> Environment {
    Environment::new(names.iter().map(|name| (name.into(), "hunter2".into())))
}

fn names(environment: &Environment) -> Vec<&str> {
    environment.iter().map(|(name, _)| name.to_str().expect("text")).collect()
}

#[test]
fn credentials_are_dropped_and_other_variables_kept() {
    let kept = ["ANTHROPIC_MODEL", "NPM_TOKEN", "OTEL_SERVICE_NAME", "PATH"];
    let dropped = [
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_ADMIN_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_CUSTOM_HEADERS",
        "AWS_BEARER_TOKEN_BEDROCK",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "FLEET_TOKEN",
        "GH_TOKEN",
        "GITEA_TOKEN",
        "GITHUB_TOKEN",
        "GITLAB_TOKEN",
        "FLEET_METRICS_TOKEN",
        "OTEL_EXPORTER_OTLP_CLIENT_KEY",
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_HEADERS",
        "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
    ];
    assert_eq!(names(&with_names(&[&kept[..], &dropped].concat())), kept);
}

#[test]
fn the_operator_may_add_and_remove_anything() {
    let environment = with_names(&["A", "B"])
        .without(|name| name == "A")
        .with([("GH_TOKEN".into(), "mine".into())]);
    assert_eq!(names(&environment), ["B", "GH_TOKEN"]);
}

#[test]
fn debug_shows_no_values() {
    assert_eq!(format!("{:?}", with_names(&["A"])), r#"{"A"}"#);
}
