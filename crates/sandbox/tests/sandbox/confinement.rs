//! What a command can reach from inside.

use std::{fs, net::TcpListener};

use serde_json::json;

use crate::fixture::{BARE_IMAGE, SOCKET, Session, assert_holds, docker};

#[tokio::test]
async fn the_hosts_files_listeners_and_keys_and_a_siblings_workspace_are_out_of_reach() {
    let (mut session, sibling) = (Session::new(), Session::new());
    session.set("ANTHROPIC_API_KEY", "canary-key");
    session.write(".gitignore", ".env\n");
    session.write(".env", "canary-ignored");
    session.write("../secret", "canary-beside");
    session.commit();
    session.sh("git config http.extraHeader canary-header; echo mine >.git/info/exclude; echo canary-mine >mine");
    sibling.write("theirs", "canary-sibling");
    let (agent, other) = tokio::join!(session.agent("one", None), sibling.agent("two", None));
    assert_eq!(other.bash("cat theirs").await, "canary-sibling");

    for path in [session.path("secret"), sibling.path("work/theirs"), SOCKET.into()] {
        assert_holds(&agent.fails(&format!("ls {}", path.display())).await, "No such file");
        assert_holds(&agent.call("Read", json!({"file_path": path})).await.text, "does not exist");
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    assert_holds(&agent.fails(&format!("echo >/dev/tcp/127.0.0.1/{port}")).await, "refused");
    assert!(listener.accept().is_err());
    assert_eq!(agent.bash("tail -n +2 /proc/net/route | wc -l").await, "0");

    let everything = agent.bash("env; cat /proc/[0-9]*/environ 2>/dev/null; find /tmp -type f | xargs grep -h 'canar[y]-'; true").await;
    let described = docker(&["inspect", &session.containers()[0]]);
    assert!(everything.contains("FROM_IMAGE=yes") && !(everything + &described).contains("canary"));
    tokio::join!(session.close(), sibling.close());
}

#[tokio::test]
async fn commands_have_no_privileges_and_cannot_touch_the_root_or_the_connection() {
    let session = Session::new();
    let agent = session.agent("one", None).await;
    assert_ne!(agent.bash("id -u").await, "0");
    let status =
        agent.bash("grep -E '^(Cap...|NoNewPrivs):' /proc/self/status | cut -f2 | sort -u").await;
    assert_eq!(status, "0000000000000000\n1");
    assert_holds(&agent.fails("touch /etc/x").await, "Read-only");
    for command in ["rm -f /.fleet/fleet-guest", "echo x >/proc/1/fd/1", "echo x >/proc/$PPID/fd/1"]
    {
        assert_holds(&agent.fails(command).await, "Permission denied");
    }
    // The image's own volume would be a folder of no fixed size on the engine's disk.
    assert_eq!(agent.bash("stat -f -c %T . /tmp /data ~ | uniq").await, "tmpfs");
    session.close().await;
}

#[tokio::test]
async fn an_image_needs_only_a_shell_and_gets_the_operators_mounts_and_variables() {
    let mut session = Session::new();
    session.write("../shared/data", "given");
    session.sh("chmod -R a+rwX ../shared");
    let shared = session.path("shared").display().to_string();
    session.options.image = Some(BARE_IMAGE.into());
    session.options.mounts = vec![format!("{shared}:/in"), format!("{shared}:/out:rw")];
    session.options.env.insert("GREETING".into(), "hello".into());
    let agent = session.agent("one", None).await;
    agent.bash("mkdir sub; cd sub; export KEPT=yes; cp /in/data /out/copy").await;
    assert_eq!(agent.bash("echo $GREETING $KEPT ${PWD##*/}").await, "hello yes sub");
    assert_holds(&agent.fails("touch /in/new").await, "Read-only");
    assert_eq!(fs::read_to_string(session.path("shared/copy")).unwrap(), "given");
    let hook =
        agent.sandbox.run_hook("cat; ls /.fleet >&2; exit 2", &json!({"a": 1})).await.unwrap();
    assert_eq!(
        (hook.exit_code, &*hook.stdout, &*hook.stderr),
        (Some(2), "{\"a\":1}\n", "fleet-guest\n")
    );
    session.close().await;
}
