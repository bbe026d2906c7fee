//! A command that takes too much, or loses its container, gets an error, and nothing else suffers.

use fleet_protocol::ToolStatus;
use serde_json::json;

use crate::fixture::{Session, assert_holds, docker};

fn small() -> Session {
    let mut session = Session::new();
    (session.options.memory, session.options.disk) = (Some(96 << 20), Some(8 << 20));
    session.options.processes = Some(64);
    session
}

#[tokio::test]
async fn a_hog_a_flood_and_endless_writers_become_errors_and_everyone_carries_on() {
    let session = small();
    let agent = session.agent("one", None).await;
    let sibling = session.agent("two", Some("one")).await;
    sibling.bash("touch /tmp/mine").await;
    for (command, cause) in [
        ("dd if=/dev/zero of=/dev/null bs=400M count=1", "137"),
        ("busybox sh -c 'for i in $(seq 300); do sleep 60 & done'", "can't fork"),
        ("yes >big; code=$?; rm big; exit $code", "Exit code 1"),
        ("cat /dev/zero >/tmp/big; code=$?; rm /tmp/big; exit $code", "No space left"),
    ] {
        assert_holds(&agent.fails(command).await, cause);
        assert_eq!(agent.bash("echo fine").await, "fine");
    }
    let endless = agent.call("Bash", json!({"command": "yes", "timeout": 500})).await;
    assert!(endless.status == ToolStatus::Failed && endless.text.len() < 40_000);
    // These take no room in the container.
    agent.bash("for name in a b c; do truncate -s 5M $name; done; truncate -s 1G huge").await;
    let notes = agent.notes();
    assert_holds(&notes, "over the sandbox's limit on disk");
    assert_holds(&notes, "over 128 MiB): huge.");
    assert_eq!(session.sh("ls | wc -l"), "1");
    assert_eq!(sibling.bash("ls /tmp/mine").await, "/tmp/mine");
    session.close().await;
}

#[tokio::test]
async fn a_container_that_is_killed_costs_one_call() {
    let session = small();
    session.write("given", "given\n");
    let agent = session.agent("one", None).await;
    let sibling = session.agent("two", Some("one")).await;
    agent.bash("echo first >made").await;
    let container = agent.container(&session).await;
    let kill = async {
        sibling.bash("until [ -e started ]; do sleep 0.01; done").await;
        docker(&["kill", &container]);
    };
    let (text, ()) = tokio::join!(agent.fails("touch started; sleep 600"), kill);
    assert_holds(&text, "container has stopped");
    sibling.bash("echo second >>made").await;
    assert_eq!(agent.bash("cat made").await, "first\nsecond");
    assert_holds(&agent.notes(), "a new one was started");

    // With the last container the copy goes too, and is made again.
    session.sandboxes().end(&fleet_protocol::AgentId::new("two"), true).await;
    assert_holds(&agent.fails("kill -STOP $PPID; sleep 600").await, "SIGSTOP");
    assert_eq!(agent.bash("cat given made").await, "given\nfirst\nsecond");
    session.close().await;
}

#[tokio::test]
async fn a_workspace_that_does_not_fit_is_an_error_and_stays_as_it_is() {
    let session = small();
    session.write("small", "kept");
    let agent = session.agent("one", None).await;
    agent.bash("true").await;
    session.write("large", vec![1; 9 << 20]);
    agent.sandbox.refresh().await;
    assert_holds(&agent.notes(), "--sandbox-disk");
    agent.bash("true").await;
    let late = session.agent("two", None).await;
    assert_holds(&late.fails("true").await, "--sandbox-disk");
    session.close().await;
    assert_eq!(session.sh("ls"), "large\nsmall");
}
