//! URLs and refs that someone else chose, checked before git sees them.

use sha2::{Digest, Sha256};

use super::Login;
use crate::GitError;

/// The transports that git may use, even after the operator's settings rewrite a URL.
pub(super) const PROTOCOLS: &str = "https:http:ssh:file";

pub(super) struct Url<'a> {
    pub(super) text: &'a str,
    pub(super) login: Option<Login<'a>>,
}

impl<'a> Url<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, GitError> {
        objection(text)
            .map_or(Ok(Self { text, login: None }), |reason| Err(GitError::BadUrl { reason }))
    }
}

fn objection(url: &str) -> Option<&'static str> {
    const UNSUPPORTED: &str = "use an https, http, ssh or file URL, or an absolute path";
    if url.contains(char::is_control) {
        return Some("it holds a control character");
    }
    if url.starts_with('/') || url.starts_with("file:///") {
        return None;
    }
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let authority = rest.split('/').next().unwrap_or_default();
    let (user, place) = authority.rsplit_once('@').unwrap_or(("", authority));
    if user.contains(':') || user.to_ascii_lowercase().contains("%3a") {
        return Some("it holds a password; give that to a git credential helper instead");
    }
    let is_supported = match scheme {
        "https" | "http" => !rest.contains(['?', '#', '\\']),
        "ssh" => true,
        // Two colons name a helper program.
        "" => {
            !url.starts_with("://")
                && place.split_once(':').is_some_and(|(_, path)| {
                    place.starts_with('[') || !path.starts_with([':', '-'])
                })
        }
        _ => false,
    };
    // Git unwraps brackets and decodes escapes before it gives ssh the host.
    let starts_plainly = |part: &str| {
        part.trim_start_matches('[').starts_with(|first: char| {
            first.is_alphanumeric() || first == '_' || (first == ':' && part.starts_with('['))
        })
    };
    (!(is_supported && starts_plainly(authority) && starts_plainly(place))).then_some(UNSUPPORTED)
}

#[derive(Clone, Copy)]
pub(super) enum Reference<'a> {
    Commit(&'a str),
    /// `HEAD`, or a name that starts with `refs/`.
    Full(&'a str),
    /// A branch, a tag or the start of a commit's id.
    Short(&'a str),
}

impl<'a> Reference<'a> {
    pub(super) fn parse(name: Option<&'a str>) -> Result<Self, GitError> {
        match name.unwrap_or("HEAD") {
            name if !is_ref_name(name) => Err(GitError::BadRef { name: name.to_owned() }),
            name if is_commit_id(name) => Ok(Self::Commit(name)),
            name if name == "HEAD" || name.starts_with("refs/") => Ok(Self::Full(name)),
            name => Ok(Self::Short(name)),
        }
    }
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn is_commit_id(text: &str) -> bool {
    text.len() == 40 && is_hex(text)
}

/// The rules of `git check-ref-format`, and no leading dash.
pub(crate) fn is_ref_name(name: &str) -> bool {
    let is_good_part =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    !name.starts_with('-')
        && !name.ends_with('.')
        && name != "@"
        && !name.contains("..")
        && !name.contains("@{")
        && !name.contains(|letter: char| letter.is_ascii_control() || " ~^:?*[\\".contains(letter))
        && name.split('/').all(is_good_part)
}

/// A file name that stands for any text, and gives none of it away.
pub(super) fn file_name_for(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Takes the user and password out of each URL in `text`. A token is often given as the user.
pub(super) fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece.split(['/', ' ']).next().unwrap_or_default();
        clean.push_str("://");
        clean.push_str(&piece[authority.rfind('@').map_or(0, |at| at + 1)..]);
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_transports_are_accepted() {
        let good = "https://h.test/a.git http://me@h.test:80/a ssh://git@h.test:22/a git@h.test:a/b \
            h.test:/a ssh://[::1]/a git@[::1]:a file:///a /a/b::c";
        for url in good.split(' ') {
            assert_eq!(objection(url), None, "{url}");
        }
        let bad = "ext::sh fd::3 ext::a://b git://h.test/a ftp://h.test/a -u:a --upload-pack=a a/b ./a:b \
            ssh://-oA=b/c ssh://%2doA/c ssh://[-oA]/c a@-b:c h.test:-a https:///a file://a \
            https://h.test/a?token=b https://h.test/a\nb ://a:b ";
        for url in bad.split(' ') {
            assert!(objection(url).is_some(), "{url}");
        }
        for url in ["https://a:b@h.test/c", "ssh://a:b@h.test/c", "http://a%3Ab@h.test/c"] {
            assert!(objection(url).unwrap().contains("password"), "{url}");
        }
    }

    #[test]
    fn a_ref_is_never_an_option_a_refspec_or_an_expression() {
        for name in "-a --all a:b refs/* a~1 a^ a..b a@{1} @ a/ /a a//b .a a.lock a\nb ".split(' ')
        {
            assert!(Reference::parse(Some(name)).is_err(), "{name}");
        }
        assert!(matches!(Reference::parse(Some("fix/caf\u{e9}+1")), Ok(Reference::Short(_))));
    }

    #[test]
    fn credentials_are_taken_out_of_every_url() {
        let text = "no 'https://a:b@c@h.test/x@y' or http://t@h.test for me@h.test";
        let clean = "no 'https://h.test/x@y' or http://h.test for me@h.test";
        assert_eq!(without_credentials(text), clean);
    }
}
