use std::future::pending;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use fleet_process::{Ending, Environment, GuardedChild};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{ChildStdout, Command};

/// Prints the ids of five descendants: in the group, out of it, out of the session, and two with no marker.
const SCATTER: &str = "
    sleep 300 & ids=$!
    nohup setsid sleep 300 & ids+=\" $!\"
    env -i sleep 300 & ids+=\" $!\"
    timeout 300 sleep 300 & ids+=\" $!\"
    set -m; env -i sleep 300 & echo ids $ids $!
";

fn start(script: &str) -> (GuardedChild, ChildStdout) {
    let mut command = Environment::new([("PATH".into(), "/usr/bin:/bin".into())]).command("bash");
    command
        .args(["-c", script])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = GuardedChild::spawn(command).expect("bash starts");
    let (_, output, _) = child.take_pipes().expect("pipes");
    (child, output)
}

async fn read_ids(output: impl AsyncRead + Unpin) -> Vec<String> {
    let mut lines = BufReader::new(output).lines();
    loop {
        let line = lines.next_line().await.expect("text").expect("a line of ids");
        if let Some((_, ids)) = line.split_once("ids ") {
            return ids.split(' ').map(str::to_owned).collect();
        }
    }
}

/// A process that is giving up its memory or waiting to be reaped has no program.
fn is_running(id: &String) -> bool {
    fs::read_link(format!("/proc/{id}/exe")).is_ok()
}

async fn until(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.expect("the condition comes true");
}

async fn output_of(script: &str) -> (Ending, String) {
    let (child, mut output) = start(script);
    let mut text = String::new();
    let streams = async { output.read_to_string(&mut text).await.map(drop) };
    (child.run(streams, pending()).await.expect("it ends"), text)
}

#[tokio::test]
async fn a_command_gives_its_output_and_code() {
    let (ending, text) = output_of("echo hello; exit 3").await;
    assert_eq!(text, "hello\n");
    assert!(
        matches!(ending, Ending::Exited { status, had_leftovers: false } if status.code() == Some(3))
    );
}

#[tokio::test]
async fn a_command_leads_its_own_session_with_no_terminal() {
    let (_, text) = output_of("read -ra f < /proc/$$/stat; echo $((f[5] == $$)) ${f[6]}").await;
    assert_eq!(text, "1 0\n");
}

#[tokio::test]
async fn leftovers_are_killed_when_the_command_exits() {
    let (ending, text) = output_of(SCATTER).await;
    assert!(matches!(ending, Ending::Exited { had_leftovers: true, .. }));
    assert!(!read_ids(text.as_bytes()).await.iter().any(is_running));
}

#[tokio::test]
async fn a_daemon_that_is_only_just_starting_is_found() {
    for _ in 0..100 {
        let (_, text) =
            output_of("exec 3>&1 >&-; setsid env env sleep 300 3>&- & echo ids $! >&3").await;
        assert!(!read_ids(text.as_bytes()).await.iter().any(is_running));
    }
}

#[tokio::test]
async fn dropping_kills_and_reaps_its_own_family_only() {
    let script = format!("{SCATTER} wait").replace("echo ids", "echo ids $$");
    let (child, mut output) = start(&script);
    let (_neighbour, mut neighbour_output) = start(&script);
    let (ids, others) = (read_ids(&mut output).await, read_ids(&mut neighbour_output).await);
    drop(child);
    assert!(!ids.iter().any(is_running));
    assert!(others.iter().all(is_running));
    until(|| fs::metadata(format!("/proc/{}", ids[0])).is_err()).await;
}

#[tokio::test]
async fn stopping_kills_what_ignores_the_request() {
    let (child, mut output) = start(&format!("trap '' TERM; {SCATTER} wait"));
    let ids = read_ids(&mut output).await;
    assert_eq!(child.run(async { Ok(()) }, async {}).await.expect("it ends"), Ending::Stopped);
    assert!(!ids.iter().any(is_running));
}

#[tokio::test]
async fn a_failure_of_the_streams_kills_the_command() {
    let (child, mut output) = start("echo ids $$; sleep 300");
    let ids = read_ids(&mut output).await;
    let error = child.run(async { Err(io::Error::other("too much")) }, pending()).await;
    assert_eq!(error.expect_err("it fails").to_string(), "too much");
    assert!(!ids.iter().any(is_running));
}

#[tokio::test]
async fn a_missing_program_is_an_error() {
    let error = GuardedChild::spawn(Environment::default().command("/no/such/program")).err();
    assert_eq!(error.map(|error| error.kind()), Some(io::ErrorKind::NotFound));
}

/// The test runs itself again as the host that gets killed.
#[tokio::test]
async fn nothing_outlives_a_killed_host_even_after_a_signal_to_the_group() {
    const AS_HOST: &str = "FLEET_TEST_AS_HOST";
    if std::env::var_os(AS_HOST).is_some() {
        let (_child, mut output) = start(&format!("trap '' USR1; kill -USR1 0; {SCATTER} wait"));
        println!("ids {}", read_ids(&mut output).await.join(" "));
        tokio::io::stdin().read_u8().await.expect_err("nothing is sent");
        return;
    }
    let mut host = Command::new(std::env::current_exe().expect("the test program"))
        .args(["nothing_outlives_a_killed_host", "--nocapture"])
        .env(AS_HOST, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("the host starts");
    let ids = read_ids(host.stdout.as_mut().expect("a pipe")).await;
    assert_eq!(ids.iter().filter(|id| is_running(id)).count(), 5);
    host.kill().await.expect("the host dies");
    until(|| !ids.iter().any(is_running)).await;
}
