//! Subagents, on their parent's copy or on their own.

use fleet_protocol::{AgentId, Sandboxing};

use crate::fixture::{Session, assert_holds};

#[tokio::test]
async fn a_subagent_has_its_own_container_and_its_parents_files() {
    let session = Session::new();
    session.write(".gitignore", "build\n");
    let (parent, child) =
        (session.agent("one", None).await, session.agent("two", Some("one")).await);
    parent.bash("echo built >build; touch /tmp/private").await;
    assert_eq!(
        child.bash("cat build; ls /tmp/private 2>/dev/null; echo child >report").await,
        "built"
    );
    assert_eq!(session.containers().len(), 2);
    session.sandboxes().end(&AgentId::new("two"), true).await;
    assert_eq!((&*parent.bash("cat report").await, session.containers().len()), ("child", 1));
    assert_holds(&child.fails("true").await, "its agent has ended");
    session.close().await;
}

#[tokio::test]
async fn an_isolated_subagent_returns_a_patch_that_its_parent_can_apply() {
    let session = Session::new();
    session.sh("echo old | tee edited gone");
    session.commit();
    let parent = session.agent("one", None).await;
    parent.bash("echo parent >>edited").await;
    let child = session.admit("two", Some("one"), Sandboxing::Worktree).await.unwrap();
    child
        .bash(
            "echo child >>edited; rm gone; mkdir sub; printf '\\0\\1' >sub/binary; touch .mcp.json",
        )
        .await;
    assert_eq!(parent.bash("git status -s; cat edited").await, " M edited\nold\nparent");

    let report = session.sandboxes().end(&AgentId::new("two"), true).await.patch.unwrap();
    assert_holds(&report, " parent\n+child\n");
    assert_eq!(
        session.sh("git status -s; ls ../state/sandboxes/session/two"),
        " M edited\nchanges.patch\nomissions"
    );
    assert_holds(report.split_once("Notes on its other changes").unwrap().1, ".mcp.json");
    parent.bash(report.lines().next().unwrap().rsplit_once(": ").unwrap().1).await;
    assert_eq!(
        session.sh("git status -s; wc -c sub/binary"),
        " M edited\n D gone\n?? sub/\n2 sub/binary"
    );

    // As after a crash of its parent, which then asks again.
    session.admit("two", Some("one"), Sandboxing::Worktree).await.unwrap();
    assert_eq!(session.sandboxes().end(&AgentId::new("two"), true).await.patch.unwrap(), report);
    session.close().await;
}

#[tokio::test]
async fn an_isolated_subagents_parent_hears_of_its_commits_and_of_links_that_came_late() {
    let session = Session::new();
    session.write("file", "old\n");
    session.commit();
    let child = session.admit("two", None, Sandboxing::Worktree).await.unwrap();
    child.bash("git switch -qc feature; echo new >file; git commit -qam New; git switch -q main; ln -s later link").await;
    child.bash("touch later").await;
    let report = session.sandboxes().end(&AgentId::new("two"), true).await.patch.unwrap();
    for piece in ["/feature.", "as their targets have come: link."] {
        assert_holds(&report, piece);
    }
    session.close().await;
}

#[tokio::test]
async fn a_siblings_background_writes_come_back_even_through_a_link_that_has_gone() {
    let session = Session::new();
    session.write(".gitignore", "build\n");
    session.write("log", "");
    let (parent, child) =
        (session.agent("one", None).await, session.agent("two", Some("one")).await);
    parent.bash("mkdir build; mkfifo build/said build/done").await;
    let command = "ln log build/name; exec 3>>build/name; rm build/name; touch build/name
        while :; do echo >build/done; cat build/said >&3; done";
    child.ok("Bash", serde_json::json!({"command": command, "run_in_background": true})).await;
    child.bash("cat build/done").await;
    for (word, log) in [("one", "one"), ("two", "one\ntwo")] {
        child.bash(&format!("echo {word} >build/said; cat build/done")).await;
        assert_eq!(session.sh("cat log"), log);
    }
    session.close().await;
}

#[tokio::test]
async fn a_subagent_that_outlives_its_parent_knows_what_was_agreed() {
    let session = Session::new();
    session.sh("touch gone kept");
    let (parent, child) =
        (session.agent("one", None).await, session.agent("two", Some("one")).await);
    parent.bash("true").await;
    child.bash("true").await;
    session.sandboxes().end(&AgentId::new("one"), true).await;
    child.bash("mv gone new").await;
    assert_eq!(session.sh("ls"), "kept\nnew");
    session.close().await;
}
