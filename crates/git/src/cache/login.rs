//! A password for one remote, which git gets through no argument, setting or file.

use crate::environment::Environment;

/// Answers from the variables below, and stores nothing.
const HELPER: &str = "!f() { test \"$1\" != get || printf 'username=%s\\npassword=%s\\n' \
    \"$FLEET_GIT_USER\" \"$FLEET_GIT_PASSWORD\"; }; f";

/// What an HTTP remote is told when it asks who is fetching.
#[derive(Clone, Copy)]
pub struct Login<'a> {
    /// The user's name.
    pub user: &'a str,
    /// A password or token.
    pub password: &'a str,
}

impl Login<'_> {
    /// The helper answers only for `url`, so a URL that the user's settings rewrite gets nothing.
    pub(super) fn offer(self, environment: &Environment, url: &str) -> Environment {
        let given = environment.get("GIT_CONFIG_COUNT").and_then(|it| it.to_str()?.parse().ok());
        let mut count = u32::from(given.unwrap_or(0_u16));
        let mut environment = environment.clone();
        // The empty value drops the user's own helpers, which would store the password.
        for (key, value) in
            [("credential.helper", ""), (&format!("credential.{url}.helper"), HELPER)]
        {
            environment = (environment.with(&format!("GIT_CONFIG_KEY_{count}"), key))
                .with(&format!("GIT_CONFIG_VALUE_{count}"), value);
            count += 1;
        }
        (environment.with("GIT_CONFIG_COUNT", count.to_string()))
            .with("FLEET_GIT_USER", self.user)
            .with("FLEET_GIT_PASSWORD", self.password)
    }
}
