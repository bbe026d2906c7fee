//! Finds `@path` in Markdown.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// The paths that a text imports, in order. Code, comments and e-mail addresses hold none.
pub(crate) fn imports(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    if !text.contains('@') {
        return paths;
    }
    let mut quoted = quoted_ranges(text).peekable();
    let mut read_to = 0;
    for (at, _) in text.match_indices('@') {
        while quoted.next_if(|range| range.end <= at).is_some() {}
        let before = text[..at].trim_end_matches(['(', '*', '_']).chars().next_back();
        if at >= read_to
            && before.is_none_or(char::is_whitespace)
            && !quoted.peek().is_some_and(|range| range.contains(&at))
        {
            let word = first_word(&text[at + 1..]);
            read_to = at + word.len();
            let path = word.split('#').next().unwrap_or(word);
            let path = path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '_']);
            paths.extend((!path.is_empty()).then(|| path.replace("\\ ", " ")));
        }
    }
    paths
}

fn quoted_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    Parser::new(text).into_offset_iter().filter_map(|(event, range)| match event {
        Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => Some(range),
        Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => {
            text[range.clone()].trim_start().starts_with("<!--").then_some(range)
        }
        _ => None,
    })
}

/// Up to the first space that no backslash escapes.
fn first_word(text: &str) -> &str {
    let ends = |(at, space): &(usize, &str)| *space != " " || !text[..*at].ends_with('\\');
    &text[..text.match_indices(char::is_whitespace).find(ends).map_or(text.len(), |(at, _)| at)]
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn finds_paths_in_prose_only() {
        for (text, expected) in [
            ("@a.md", &["a.md"][..]),
            (
                "See @docs/a_b.md, then (@../c.md). **@~/d.md**",
                &["docs/a_b.md", "../c.md", "~/d.md"],
            ),
            ("- @my\\ notes.md#top\n- @pkg/@scope/x.md", &["my notes.md", "pkg/@scope/x.md"]),
            ("<docs>\n@a.md\n</docs>", &["a.md"]),
            ("me@example.com, me_@example.com, \\@a.md and @ alone", &[]),
            ("` @a.md` and `` ` @b.md ``", &[]),
            ("```\n@a.md\n```\n~~~\n@b.md\n~~~\n\n    @c.md\n\n@d.md", &["d.md"]),
            ("<!--\n@a.md\n-->\n\nText <!-- @b.md -->", &[]),
        ] {
            assert_eq!(imports(text), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_fence_hides_whatever_it_holds(code in "[@a-cé.\\\\ \n`<!*-]{0,60}") {
            let fence = "~~~";
            prop_assert_eq!(imports(&format!("@one\n{fence}\n{code}\n{fence}\n@two")), ["one", "two"]);
        }
    }
}
