//! Web pages.

use super::text;
use crate::{Target, html::Converter};

pub(super) const HTML: Target = Target {
    name: "html",
    run: html,
    seeds: &[
        b"<!doctype html><title>a</title><h1>b &amp; c</h1><p><b><i>d</b></i><a href=e title=f>g</a><img src=h alt=i>",
        b"<table><caption>a</caption><tr><th>b<td><ol start=9><li>c<li><ul><li>d</ul></ol></table>",
        b"<blockquote><pre><code class=language-a>`b`\n</code></pre><br><hr></blockquote><svg><g/></svg><math><mi>c",
        b"<template><select><option>a</select></template><script>b</script><textarea>c</textarea><!-- d -->",
    ],
};

/// A script's text is never shown.
fn html(input: &[u8]) {
    const SCRIPT: &str = "notForReading";
    let page = format!("<script>{SCRIPT}</script>{}", text(input));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    match runtime.block_on(Converter::new().markdown(page)) {
        Ok(shown) => assert!(!shown.contains(SCRIPT) || text(input).contains("notFor")),
        Err(error) => assert!(!matches!(error, crate::error::FetchError::Stopped), "it panicked"),
    }
}
