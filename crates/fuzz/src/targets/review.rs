//! What goes into a comment: a model's text, and the marker on its first line.

use base64::{Engine, prelude::BASE64_STANDARD};
use fleet_review::markdown::{code, inline, prose};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream};
use serde_json::Value;

use super::text;
use crate::{
    Target,
    marker::{self, FINDING, SUMMARY},
};

pub(super) const MARKDOWN: Target = Target {
    name: "markdown",
    run: markdown,
    seeds: &[
        b"Call `a<b>()` for @team: see #12, www.a.test and ![b](http://c.test).\n/merge\n1. d",
        b"# a\n```js\n/close `` \x1b[0m\n```\n<!-- b -->\n[c]: d\n| e |\n|---|\n\xe2\x80\xae",
    ],
};

pub(super) const MARKER: Target = Target {
    name: "marker",
    run: marker,
    seeds: &[
        b"<!-- fleet:finding 1 q64FAA== -->\ntext",
        b"\x01\x07\0\xf8\xff{\"a\":1}",
        b"--> @all",
    ],
};

/// No text becomes a link, a mention, a quick action or any markup but code and a numbered list.
fn markdown(input: &[u8]) {
    let input = text(input);
    for shown in [prose(&input), inline(&input), format!("In {}", code(&input))] {
        assert!(!shown.lines().any(|line| line.starts_with('/')), "{shown:?}");
        assert!(!shown.contains(|c: char| c.is_control() && !"\n\t".contains(c)), "{shown:?}");
        let mut is_code = false;
        for event in TextMergeStream::new(Parser::new_ext(&shown, Options::all())) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => is_code = true,
                Event::End(TagEnd::CodeBlock) => is_code = false,
                Event::Text(words) if !is_code => {
                    let mut after = words.split('@').skip(1);
                    assert!(
                        !after.any(|name| name.starts_with(char::is_alphanumeric)),
                        "{shown:?}"
                    );
                    assert!(!words.contains("://"), "{shown:?}");
                }
                Event::Start(Tag::Paragraph | Tag::List(Some(_)) | Tag::Item) | Event::End(_) => {}
                Event::Text(_) | Event::Code(_) | Event::SoftBreak | Event::HardBreak => {}
                _ => panic!("{event:?} in {shown:?}"),
            }
        }
    }
}

/// Any text comes back from a marker, and cannot end it early.
fn marker(input: &[u8]) {
    let body = text(input);
    let packed = format!("<!-- fleet:finding 1 {} -->", BASE64_STANDARD.encode(input));
    for body in [&*body, &packed] {
        assert!(marker::read::<Value>(FINDING, body).is_none() || marker::is(FINDING, body));
    }
    let written = marker::write(SUMMARY, &body);
    assert_eq!(written.find("-->"), Some(written.len() - 3));
    assert_eq!(marker::read(SUMMARY, &format!("{written}\n{body}")), Some(body.into_owned()));
}
