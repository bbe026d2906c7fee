//! The decision alone: no address here is ever connected to.

use std::net::{Ipv4Addr, Ipv6Addr};

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn listing(entries: &[&str]) -> PrivateHosts {
    PrivateHosts::parse(&entries.iter().map(|&entry| entry.into()).collect::<Vec<_>>()).unwrap()
}

fn is_refused(host: &str) -> bool {
    match listing(&[]).check_url(&format!("http://{host}/").parse().unwrap()) {
        Ok(()) => false,
        Err(FetchError::PrivateAddress(_)) => true,
        Err(other) => panic!("{host}: {other}"),
    }
}

#[test]
fn special_addresses_are_refused_in_every_spelling() {
    let hosts = "0 0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1
        169.254.169.254 168.63.129.16 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1
        192.168.0.1 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
        127.1 127.0.0.1. 2130706433 0x7f000001 0177.0.0.1 0x7F.1 %31%32%37.0.0.1 １２７。０。０。１
        [::] [::1] [0:0:0:0:0:0:0:1] [::127.0.0.1] [::ffff:127.0.0.1] [::ffff:0:10.0.0.1] [64:ff9b::a00:1]
        [64:ff9b:1::1] [100::1] [2001::1] [2001:db8::1] [2002:a9fe:a9fe::] [3fff::1] [5f00::1] [fc00::1]
        [fd00:ec2::254] [FE80::1] [fec0::1] [ff02::1]";
    for host in hosts.split_whitespace() {
        assert!(is_refused(host), "{host}");
    }
}

#[test]
fn their_public_neighbours_pass() {
    let hosts =
        "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0
        169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255 192.169.0.0
        198.17.255.255 198.20.0.0 223.255.255.255 [2001:200::1] [2606:4700::1] [::ffff:8.8.8.8]
        [64:ff9b::808:808] [2002:808:808::]";
    for host in hosts.split_whitespace() {
        assert!(!is_refused(host), "{host}");
    }
}

#[test]
fn an_entry_opens_only_what_it_names() {
    for (entry, url, addresses, passes) in [
        ("Wiki.Corp", "http://wiki.corp.:81", "10.0.0.1", true),
        ("wiki.corp", "http://a.wiki.corp", "10.0.0.1", false),
        ("wiki.corp", "http://10.0.0.1", "10.0.0.1", false),
        ("wiki.corp:443", "https://wiki.corp", "10.0.0.1", true),
        ("wiki.corp:443", "http://wiki.corp", "10.0.0.1", false),
        ("10.1.0.0/16", "http://a.example", "10.1.2.3 8.8.8.8 ::ffff:10.1.0.1", true),
        ("10.1.0.0/16", "http://a.example", "8.8.8.8 10.1.2.3 10.2.0.0", false),
        ("10.0.0.1:81", "http://a.example:81", "10.0.0.1", true),
        ("10.0.0.1:81", "http://a.example:82", "10.0.0.1", false),
        ("::1", "http://[::1]", "::1", true),
        ("[::1]", "http://[::1]:81", "::1", true),
        ("[::1]:81", "http://[::1]:82", "::1", false),
        ("fd00::/8", "http://a.example", "fd12::1", true),
    ] {
        let addresses: Vec<_> = addresses.split(' ').map(|text| text.parse().unwrap()).collect();
        let verdict = listing(&[entry]).check_addresses(&url.parse().unwrap(), &addresses);
        assert_eq!(verdict.is_ok(), passes, "{entry} {url} {addresses:?}");
    }
}

#[test]
fn a_name_that_only_a_proxy_can_find_must_look_public() {
    let hosts = listing(&["wiki"]);
    let passes = |name| hosts.check_name(&format!("http://{name}").parse().unwrap()).is_ok();
    for name in ["metadata", "metadata.google.internal.", "a.localhost", "printer.local"] {
        assert!(!passes(name), "{name}");
    }
    assert!(passes("wiki") && passes("example.com"));
}

#[test]
fn entries_that_would_never_match_are_errors() {
    for entry in
        ["", "*.corp", ".corp", "a,b", "http://wiki", "wiki/a", "wiki:70000", "10.0.0.0/33"]
    {
        assert!(PrivateHosts::parse(&[entry.into()]).is_err(), "{entry}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_form_of_an_address_gets_one_verdict(bits: u32) {
        let plain = Ipv4Addr::from(bits);
        let refused = is_refused(&plain.to_string());
        let special = plain.is_private() || plain.is_loopback() || plain.is_link_local() || plain.is_multicast();
        prop_assert!(refused || !special);
        for form in [
            format!("{bits}"),
            format!("{bits:#x}"),
            format!("0{bits:o}"),
            format!("[::ffff:{plain}]"),
            format!("[64:ff9b::{plain}]"),
            format!("[2002:{:x}:{:x}::1]", bits >> 16, bits & 0xffff),
        ] {
            prop_assert_eq!(is_refused(&form), refused, "{}", form);
        }
    }

    #[test]
    fn local_and_multicast_ipv6_is_never_public(first in 0xfc00..=0xffff_u128, rest: u128) {
        prop_assert!(!is_public(Ipv6Addr::from(first << 112 | rest >> 16).into()));
    }
}
