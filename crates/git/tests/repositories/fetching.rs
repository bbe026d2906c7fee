//! Fetches from a server on loopback, and through a stand-in for ssh.
#![expect(clippy::unwrap_used, reason = "a server that cannot be made fails its test")]

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{fs, thread};

use bstr::ByteSlice;
use fleet_git::{CacheLimits, GitError};

use crate::fixture::{Fixture, contents};
use crate::worker::Worker;

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// Answers each request, for as long as the tests run, with a status and headers, and a body.
fn serve(answer: impl Fn(&str) -> (String, Vec<u8>) + Send + 'static) -> String {
    let (listener, address) = listen();
    let reply = move |mut stream: TcpStream| {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let (head, body) = answer(&request.join("\n"));
        let length = body.len();
        write!(stream, "HTTP/1.1 {head}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n")?;
        stream.write_all(&body)
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(reply(stream))));
    address
}

#[test]
fn a_stalled_fetch_is_stopped_with_its_helpers() {
    let (operator, (listener, address)) = (Fixture::unborn(), listen());
    let limits = CacheLimits { fetch_time: Duration::from_secs(1), ..CacheLimits::default() };
    let worker = Worker::in_folder(&operator, tempfile::tempdir().unwrap(), limits);
    let error = worker.cache.resolve(&format!("http://{address}/a"), None).unwrap_err();
    assert!(error.to_string().contains("time limit of 1s"), "{error}");
    assert!(worker.inside("mirrors").is_empty());

    // The request ends only once the helper that made it has gone.
    listener.set_nonblocking(true).unwrap();
    if let Ok((mut stream, _)) = listener.accept() {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let (operator, (elsewhere, target)) = (Fixture::unborn(), listen());
    operator.configure("http.followRedirects", "true");
    let address = serve(move |_| {
        (
            format!("302 Found\r\nLocation: http://{target}/a/info/refs?service=git-upload-pack"),
            vec![],
        )
    });
    let url = format!("http://{address}/a");
    let error = Worker::new(&operator).cache.resolve(&url, None).unwrap_err();
    assert!(error.to_string().contains("302"), "{error}");
    elsewhere.set_nonblocking(true).unwrap();
    assert_eq!(elsewhere.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn the_operators_credentials_serve_the_fetch_and_go_no_further() {
    let mut repo = Fixture::with(&[("a", "1")]);
    repo.git(&["update-server-info"]);
    let (files, commit) = (repo.root.join(".git"), repo.id("HEAD"));
    let address = serve(move |request| {
        let path = request.split([' ', '?']).nth(1).unwrap().trim_start_matches('/');
        // This is `hush:hush`.
        if !request.contains("Authorization: Basic aHVzaDpodXNo") {
            return ("401 No\r\nWWW-Authenticate: Basic realm=\"a\"".into(), vec![]);
        }
        fs::read(files.join(path)).map_or(("404 No".into(), vec![]), |body| ("200 OK".into(), body))
    });
    let url = format!("http://hush@{address}/");
    let refusal = |url: &str| Worker::new(&repo).cache.resolve(url, None).unwrap_err().to_string();
    for (url, cause) in [(&url, "prompts disabled"), (&url.replace('@', ":hush@"), "password")] {
        let error = refusal(url);
        assert!(error.contains(cause) && !error.contains("hush"), "{error}");
    }

    repo.configure("credential.helper", "!f() { echo password=hush; }; f");
    repo.configure("core.autocrlf", "true");
    repo.set_variable("GIT_OBJECT_DIRECTORY", repo.home.path().join("absent"));
    let worker = Worker::new(&repo);
    let copy = worker.copy(Some((&url, &commit)));
    assert_eq!(fs::read(copy.folder().join("a")).unwrap(), b"1");
    for (path, content) in contents(worker.dir.path()) {
        assert!(!content.contains_str("hush"), "{path:?}");
    }
}

#[test]
fn settings_cannot_turn_a_url_into_a_command() {
    let operator = Fixture::unborn();
    let sprung = operator.home.path().join("sprung");
    operator.configure("protocol.allow", "always");
    operator.configure(&format!("url.ext::touch {} .insteadOf", sprung.display()), "/rewritten");
    let worker = Worker::new(&operator);
    let error = worker.cache.resolve("/rewritten", None).unwrap_err();
    assert!(error.to_string().contains("not allowed"), "{error}");
    let direct = worker.cache.resolve(&format!("ext::touch {}", sprung.display()), None);
    assert!(matches!(direct, Err(GitError::BadUrl { .. })));
    assert!(!sprung.exists());
}

/// Has ssh URLs run `script`, whose second argument is the remote command.
fn stand_in_for_ssh(operator: &Fixture, script: &str) {
    operator.write_script("../ssh", script);
    operator.configure("core.sshCommand", operator.home.path().join("ssh").to_str().unwrap());
    operator.configure("ssh.variant", "simple");
}

#[test]
fn the_cause_of_an_ssh_failure_is_named() {
    let operator = Fixture::unborn();
    stand_in_for_ssh(&operator, "echo 'Host key verification failed.' >&2; exit 255");
    let error = Worker::new(&operator).cache.resolve("git@host.test:a", None).unwrap_err();
    assert!(error.to_string().ends_with("Host key verification failed."), "{error}");
}

#[test]
fn threads_share_a_fetch_and_no_two_fetches_overlap() {
    let repo = Fixture::with(&[("a", "1")]);
    stand_in_for_ssh(&repo, "echo in >>~/log; sh -c \"$2\"; echo out >>~/log");
    let (worker, url) = (Worker::new(&repo), format!("git@host.test:{}", repo.url()));
    let (commit, start) = (repo.id("HEAD"), std::sync::Barrier::new(16));
    thread::scope(|scope| {
        for name in [None, Some("main")].repeat(8) {
            let (worker, url, commit, start) = (&worker, &url, &commit, &start);
            scope.spawn(move || {
                start.wait();
                assert_eq!(&worker.cache.resolve(url, name).unwrap(), commit);
            });
        }
    });
    let log = fs::read_to_string(repo.home.path().join("log")).unwrap();
    let fetches = log.lines().count() / 2;
    assert_eq!(log, "in\nout\n".repeat(fetches));
    assert!((2..16).contains(&fetches), "{fetches}");
}
