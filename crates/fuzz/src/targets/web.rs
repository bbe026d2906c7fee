//! Web pages, and lists of hosts.

use fleet_web::{PrivateHosts, host_and_port};
use url::Url;

use super::{text, two};
use crate::{Target, domains::Domains, html::Converter};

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

pub(super) const HOSTS: Target = Target {
    name: "hosts",
    run: hosts,
    seeds: &[
        b"*.Example.org.:8443\nhttps://a.example.org:8443/",
        b"b\xc3\xbccher.test\nhttp://xn--bcher-kva.test./",
        b"[2001:db8::1]:80\nhttp://[2001:db8:0::1]/",
        b"192.0.2.0/24\nhttp://0xc0000201/",
    ],
};

/// An entry covers only the host that it names, or with `*.` those below it. No private host is a pattern.
fn hosts(input: &[u8]) {
    let input = text(input);
    let (entry, url) = two(&input);
    let list = [entry.to_owned()];
    assert!(PrivateHosts::parse(&list).is_err() || !entry.contains('*'));
    let (Ok(domains), Ok(url)) = (Domains::parse(&list), Url::parse(url)) else { return };
    if domains.find(&url).is_some() {
        let (parent, host) = (entry.trim().strip_prefix("*."), url.host_str().unwrap());
        let (named, port) = host_and_port(parent.unwrap_or(entry.trim())).unwrap();
        let above = host.trim_end_matches('.').strip_suffix(&named.to_string()).unwrap();
        assert!(if parent.is_some() { above.ends_with('.') } else { above.is_empty() }, "{url}");
        let reached = url.port_or_known_default().unwrap();
        assert!(port.map_or([80, 443].contains(&reached), |port| port == reached));
    }
}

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
