//! Which redirects stay on the site that the user's rules allowed.

use url::Url;

/// Whether `to` has the host of `from`, give or take `www.`, and does not give up TLS.
pub(crate) fn stays_on_site(from: &Url, to: &Url) -> bool {
    site(from) == site(to) && (from.scheme(), to.scheme()) != ("https", "http")
}

fn site(url: &Url) -> Option<&str> {
    url.host_str().map(|host| host.strip_prefix("www.").unwrap_or(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_site_is_followed() {
        for (from, to, stays) in [
            ("http://a.example/1", "http://A.example/2", true),
            ("http://a.example", "https://www.a.example", true),
            ("https://www.a.example", "https://a.example", true),
            ("https://a.example", "http://a.example", false),
            ("https://a.example", "https://docs.a.example", false),
            ("https://a.example", "https://www.www.a.example", false),
            ("https://a.example", "https://a.example.b.example", false),
        ] {
            assert_eq!(stays_on_site(&from.parse().unwrap(), &to.parse().unwrap()), stays, "{to}");
        }
    }
}
