//! Engines that are missing, far away or careless, and what is left on one.

use std::time::Duration;

use fleet_sandbox::{Engine, SandboxError};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, UnixStream},
    task::JoinSet,
};

use crate::fixture::{BARE_IMAGE, SOCKET, Session, assert_holds, docker};

/// Points the session at a TCP port that leads to the engine. In requests, `from` is replaced with `to`.
async fn relay(session: &mut Session, from: &'static str, to: &'static str) -> JoinSet<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    session.set("DOCKER_HOST", &format!("tcp://{}", listener.local_addr().unwrap()));
    let carry = move |client: tokio::net::TcpStream| async move {
        let (mut requests, mut to_client) = client.into_split();
        let (mut answers, mut to_engine) = UnixStream::connect(SOCKET).await?.into_split();
        let forward = async move {
            let mut bytes = Vec::with_capacity(1 << 16);
            while requests.read_buf(&mut bytes).await? > 0 {
                if let Some(text) = str::from_utf8(&bytes).ok().filter(|text| text.contains(from)) {
                    bytes = text.replace(from, to).into_bytes();
                }
                to_engine.write_all(&bytes).await?;
                bytes.clear();
            }
            Ok(())
        };
        tokio::try_join!(
            forward,
            async move { tokio::io::copy(&mut answers, &mut to_client).await }
        )
    };
    let mut task = JoinSet::new();
    task.spawn(async move {
        let mut relays = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            relays.spawn(carry(client));
        }
    });
    task
}

#[tokio::test]
async fn what_is_missing_is_named_before_any_container_is_made() {
    type Change = fn(&mut Session);
    let refusal = async |change: Change| {
        let mut session = Session::new();
        change(&mut session);
        let error =
            session.admit("one", None, fleet_protocol::Sandboxing::Shared).await.err().unwrap();
        session.close().await;
        error.to_string()
    };
    let cases: [(Change, &str); 7] = [
        (
            |it| it.set("DOCKER_HOST", &format!("unix://{}", it.path("none").display())),
            "set DOCKER_HOST",
        ),
        (|it| it.set("DOCKER_HOST", "fd://"), "only unix:// and tcp://"),
        (|it| it.options.image = Some("fleet-test:none".into()), "no image `fleet-test:none`"),
        (|it| it.options.runtime = Some("none".into()), "the engine has no `none`"),
        (|it| it.set("FLEET_GUEST", "/bin/sh"), "not linked statically"),
        (|it| it.set("FLEET_GUEST", "/dev/null"), "not a 64-bit Linux program"),
        (|it| it.options.mounts = vec!["cache:/.fleet".into()], "overlaps"),
    ];
    for (change, cause) in cases {
        assert_holds(&refusal(change).await, cause);
    }
}

#[tokio::test]
async fn an_engine_over_tcp_is_given_no_path_and_its_container_goes_when_the_link_is_cut() {
    let mut session = Session::new();
    session.write("file", "there");
    session.options.runtime = Some("runc".into());
    let mut link = relay(&mut session, "\"bind\"", "\"none\"").await;
    let agent = session.agent("one", None).await;
    agent.bash("cp file back").await;
    assert_eq!(session.sh("cat back"), "there");
    let mounts =
        ["inspect", "--format={{range .Mounts}}{{.Type}} {{end}}", &session.containers()[0]];
    assert_eq!(docker(&mounts), "volume volume");

    link.shutdown().await;
    let gone = async {
        while !session.listed(&["volume", "ls"]).is_empty() || !session.containers().is_empty() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), gone).await.unwrap();
    assert_holds(&agent.fails("true").await, "could not create a container");
}

#[tokio::test]
async fn a_container_that_lacks_a_limit_is_never_started() {
    let mut session = Session::new();
    let _link = relay(&mut session, "\"PidsLimit\"", "\"NotHeeded\"").await;
    let agent = session.agent("one", None).await;
    assert_holds(
        &agent.fails("true").await,
        &SandboxError::NotApplied("the limit on processes").to_string(),
    );
    session.sandboxes().close().await;
    assert_eq!(session.containers(), [""; 0]);
}

#[tokio::test]
async fn the_reaper_takes_only_this_fleets_idle_leftovers_whose_lease_has_lapsed() {
    let (ours, theirs) = (Session::new(), Session::new());
    let leave = |session: &Session, expires: u64| {
        let fleet = format!("--label=fleet.sandbox.fleet={}", session.fleet);
        let lease = format!("--label=fleet.sandbox.expires={expires}");
        let volume = docker(&["volume", "create", &fleet, &lease]);
        (docker(&["create", "--network=none", &fleet, &lease, BARE_IMAGE, "sleep", "600"]), volume)
    };
    let [_, running, leased] = [1, 1, u64::MAX].map(|expires| leave(&ours, expires));
    let foreign = leave(&theirs, 1);
    docker(&["start", &running.0]);
    Engine::connect(&ours.environment).await.unwrap().reap(&ours.fleet).await.unwrap();
    let left = [&ours, &theirs].map(|it| (it.containers().len(), it.listed(&["volume", "ls"])));
    docker(&["rm", "--force", &running.0, &leased.0, &foreign.0]);
    docker(&["volume", "rm", &leased.1, &foreign.1]);
    assert_eq!(left, [(2, vec![leased.1]), (1, vec![foreign.1])]);
}
