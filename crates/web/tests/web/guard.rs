//! Where the tool goes, and where it does not.

use axum::response::{IntoResponse, Redirect};
use fleet_protocol::ToolStatus::{Denied, Failed, Ok};
use fleet_web::{Proxies, limits::MAX_REDIRECTS};

use crate::site::{Site, assert_says, fetch, tool};

async fn redirecting_to(url: String) -> Site {
    Site::start(move |_| Redirect::temporary(&url).into_response()).await
}

#[tokio::test]
async fn loopback_is_denied_by_address_and_by_name_until_it_is_listed() {
    let site = Site::serving("text/plain", "hello").await;
    for host in ["127.0.0.1", "0x7f.1", "localhost"] {
        let output = fetch(&tool(&[]), &format!("http://{host}:{}/", site.port)).await;
        assert_says(&output, Denied, "not a public address");
    }
    assert!(site.requests().is_empty());

    let host = format!("localhost:{}", site.port);
    assert_says(&fetch(&tool(&[&host]), &format!("http://{host}/")).await, Ok, "hello");
    assert_says(&fetch(&tool(&["127.0.0.0/8"]), &site.url("/")).await, Ok, "hello");
}

#[tokio::test]
async fn the_client_connects_to_the_judged_address_without_a_look_up_of_its_own() {
    let site = Site::serving("text/plain", "hello").await;
    let url = format!("http://localhost:{}/", site.port).parse().unwrap();
    let get =
        |addresses: &[_]| Proxies::none().route(&url).client(addresses).unwrap().get(url.clone());
    assert!(get(&[]).send().await.unwrap_err().is_connect());
    assert!(site.requests().is_empty());
    assert_eq!(get(&[[127, 0, 0, 1].into()]).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_redirect_is_judged_again() {
    let hidden = Site::serving("text/plain", "secret").await;
    let by_address = redirecting_to(hidden.url("/")).await;
    assert_says(&by_address.get("/").await, Denied, "redirects");

    let by_name = redirecting_to(format!("http://localhost:{}/", hidden.port)).await;
    let host = format!("localhost:{}", by_name.port);
    assert_says(&fetch(&tool(&[&host]), &format!("http://{host}/")).await, Denied, "not a public");
    assert_eq!((by_name.requests().len(), hidden.requests().len()), (1, 0));
}

#[tokio::test]
async fn another_host_or_a_forbidden_url_is_handed_back() {
    let other = Site::serving("text/plain", "other").await;
    for url in [format!("http://localhost:{}/page", other.port), other.url("/forbidden")] {
        let site = redirecting_to(url.clone()).await;
        assert_says(&fetch(&tool(&["127.0.0.1", "localhost"]), &site.url("/")).await, Failed, &url);
    }
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn the_same_host_is_followed_without_cookies_and_not_for_ever() {
    let site = Site::start(|path| match path {
        "/old" => ([("set-cookie", "id=1")], Redirect::permanent("new")).into_response(),
        "/new" => "moved here".into_response(),
        _ => Redirect::to("/loop").into_response(),
    })
    .await;
    let output = site.get("/old").await;
    assert_says(&output, Ok, "moved here");
    assert_eq!(output.data["url"], site.url("/new"));
    assert!(!site.requests()[1].headers.contains_key("cookie"));

    assert_says(&site.get("/loop").await, Failed, "more than 10 times");
    assert_eq!(site.requests().len(), 2 + 1 + MAX_REDIRECTS);
}

#[tokio::test]
async fn other_schemes_and_userinfo_are_refused_also_in_a_redirect() {
    let site = Site::serving("text/plain", "hello").await;
    let tool = tool(&["127.0.0.1"]);
    for (url, words) in [
        (format!("ftp://{}/", site.host()), "Only http and https"),
        (format!("http://me:word@{}/", site.host()), "user name or password"),
        (site.url(&"/a".repeat(5_000)), "longer than"),
        ("http://[".to_owned(), "Invalid URL"),
    ] {
        assert_says(&fetch(&tool, &url).await, Failed, words);
        assert_says(&fetch(&tool, &redirecting_to(url).await.url("/")).await, Failed, words);
    }
    assert!(site.requests().is_empty());
}

#[tokio::test]
async fn a_bad_entry_stops_every_fetch() {
    let site = Site::serving("text/plain", "hello").await;
    assert_says(&fetch(&tool(&["127.0.0.1", "*.corp"]), &site.url("/")).await, Failed, "*.corp");
}

#[tokio::test]
async fn a_proxy_is_used_and_does_not_lift_the_guard() {
    let (proxy, site) =
        (Site::serving("text/plain", "proxied").await, Site::serving("text/plain", "direct").await);
    let proxies = || Proxies::all(&format!("http://me:word@localhost:{}", proxy.port)).unwrap();
    for url in [site.url("/"), format!("http://localhost:{}/", site.port)] {
        assert_says(&fetch(&tool(&[]).with_proxies(proxies()), &url).await, Denied, "not a public");
    }
    assert!(proxy.requests().is_empty());

    let listed = tool(&[&site.host()]).with_proxies(proxies());
    assert_says(&fetch(&listed, &site.url("/page")).await, Ok, "proxied");
    let request = &proxy.requests()[0];
    assert_eq!(request.uri.to_string(), site.url("/page"));
    assert_eq!(request.headers["proxy-authorization"], "Basic bWU6d29yZA==");
}
