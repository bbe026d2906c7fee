//! Why a forge could not be asked, or said no.

/// No message holds a credential.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// A variable is missing or wrong.
    #[error("{0}: {1}")]
    Variable(&'static str, String),
    /// The URL is not a pull request's. It is not repeated, as it may hold a password.
    #[error(
        "that is not a pull request's URL, such as https://github.com/OWNER/REPO/pull/1, \
         https://gitlab.com/GROUP/PROJECT/-/merge_requests/1 or https://HOST/OWNER/REPO/pulls/1"
    )]
    NotAPull,
    /// The forge did nothing, and would answer the same again.
    #[error("{request} got {status}: {message}{}", advice(*status))]
    Refused {
        /// The method and URL.
        request: String,
        /// The HTTP status.
        status: u16,
        /// The forge's words.
        message: String,
    },
    /// The forge asks for a pause, which the next request makes.
    #[error("{request} met the forge's rate limit")]
    Throttled {
        /// The method and URL.
        request: String,
    },
    /// The forge asks for a longer pause than Fleet makes.
    #[error("the forge's rate limit is spent; try again in {minutes} minutes")]
    Exhausted {
        /// How long is left.
        minutes: u64,
    },
    /// There was no answer, or a server's error. The forge may have done what was asked.
    #[error("{request} failed: {cause}")]
    Unavailable {
        /// The method and URL.
        request: String,
        /// What happened.
        cause: String,
    },
    /// The answer is not what the API describes, or passes a limit.
    #[error("the answer to {request} cannot be used: {cause}")]
    Unreadable {
        /// The method and URL.
        request: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Something else stands in the way.
    #[error("{0}")]
    Blocked(String),
}

fn advice(status: u16) -> &'static str {
    match status {
        300..=399 => "; no redirect is followed, so use the address that it has now",
        401 => "; check that the token is set and has not expired",
        403 => "; check the token's permissions",
        404 => "; check the URL, and that the token can see the repository",
        _ => "",
    }
}

impl ForgeError {
    /// Whether the same request may succeed later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Throttled { .. } | Self::Unavailable { .. })
    }

    /// Whether the forge found fault with what was sent, such as a comment's anchor.
    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Refused { status: 400 | 422, .. })
    }

    /// Whether the token may not do this, or the forge has no such thing.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Refused { status: 403 | 404, .. })
    }
}
