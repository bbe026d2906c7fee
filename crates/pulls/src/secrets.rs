//! Keeps credentials out of comments: Fleet's own, and those in the code that a model repeats.

use std::sync::LazyLock;

use regex::Regex;

const REDACTED: &str = "[redacted]";

/// A shorter value, such as `true`, would match ordinary words.
const FEWEST_BYTES: usize = 8;

static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?-----END [A-Z ]*PRIVATE KEY-----|[\s\\A-Za-z0-9+/=]*)",
        r"(?:gh[pousr]_|github_pat_|gl(?:pat|dt|rt|cbt)-|sk-ant-|xox[abeprs]-)[A-Za-z0-9_.-]{16,}",
        r"\b(?:sk-|[sr]k_live_|npm_|pypi-|AIza)[A-Za-z0-9_-]{24,}",
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+",
        r"(?<scheme>://)[^\s/:@]+:[^\s/@]+(?<at>@)",
    ];
    Regex::new(&shapes.join("|")).expect("the patterns are sound")
});

pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let values = values.into_iter().map(str::trim).filter(|value| value.len() >= FEWEST_BYTES);
        let mut values: Vec<_> = values.map(str::to_owned).collect();
        // One may hold another.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values)
    }

    pub(crate) fn is_named_like_one(variable: &str) -> bool {
        variable.split('_').any(|word| ["TOKEN", "SECRET", "PASSWORD"].contains(&word))
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        let text = self.0.iter().fold(text.to_owned(), |text, it| text.replace(it, REDACTED));
        SHAPES.replace_all(&text, format!("${{scheme}}{REDACTED}${{at}}")).into_owned()
    }

    /// Redacts first, because half a secret would not be recognised.
    pub(crate) fn redact_within(&self, text: &str, max_bytes: usize) -> String {
        clip(&self.redact(text), max_bytes)
    }
}

pub(crate) fn clip(text: &str, max_bytes: usize) -> String {
    match text.len() <= max_bytes {
        true => text.to_owned(),
        false => format!("{}…", &text[..text.floor_char_boundary(max_bytes - '…'.len_utf8())]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values_and_known_shapes_go_and_prose_stays() {
        let (secrets, filler) = (Secrets::new(["our-own-token\n", "true"]), "A1".repeat(20));
        for (text, expected) in [
            ("a our-own-token b".to_owned(), "a [redacted] b"),
            (format!("`ghs_1_{filler}.{filler}`"), "`[redacted]`"),
            (format!("glpat-{filler} sk-ant-{filler}"), "[redacted] [redacted]"),
            (format!("AKIA{}", &filler[..16]), "[redacted]"),
            ("postgres://me:pw@db/x".to_owned(), "postgres://[redacted]@db/x"),
            (format!("-----BEGIN RSA {0}-----\n{filler}\n, cut", "PRIVATE KEY"), "[redacted], cut"),
            (format!("true of task-{filler}"), &format!("true of task-{filler}")),
        ] {
            assert_eq!(secrets.redact(&text), expected);
        }
    }
}
