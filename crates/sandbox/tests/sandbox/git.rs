//! What an agent does to ignore files, hooks and history, and what git on the host makes of it.

use fleet_protocol::{AgentId, Sandboxing};

use crate::fixture::{Session, assert_holds};

const SECRETS: &str = "grep -rlx secret . | sort";

#[tokio::test]
async fn edits_to_ignore_files_never_widen_what_is_copied_in() {
    // The workspace is in no repository, at the top of one, and below the top.
    for repository in [None, Some("."), Some("..")] {
        let mut session = Session::new();
        session.set("GIT_CEILING_DIRECTORIES", &session.path("..").display().to_string());
        session.write(".gitignore", ".env*\n*.key\n!open.key\n");
        session.write("moved/.gitignore", "private/\n");
        session.write("deep/er/plain", "");
        for path in [".env", "deep/er/a.key", "moved/private/a", "open.key"] {
            session.write(path, "secret");
        }
        if let Some(top) = repository {
            session.write("../home/.config/git/ignore", "global\n");
            session.sh(&format!(
                "git init -q {top}; mkdir -p {top}/.git/info; echo local >{top}/.git/info/exclude
                 echo above >>{top}/.gitignore; echo secret | tee deep/global deep/local deep/above"
            ));
        }
        let agent = session.agent("one", None).await;
        agent
            .bash(
                ": >.gitignore; mv moved there; echo '!*' | tee deep/.gitignore deep/er/.gitignore",
            )
            .await;
        assert_eq!(session.sh("cat .gitignore deep/.gitignore"), "!*");
        session.write(".env.later", "secret");
        agent.sandbox.refresh().await;
        assert_eq!(agent.bash(&format!("echo '!*' >.gitignore; {SECRETS}")).await, "./open.key");
        let child = session.admit("two", Some("one"), Sandboxing::Worktree).await.unwrap();
        assert_eq!(child.bash(SECRETS).await, "./open.key");
        agent.fails("kill -9 $PPID; sleep 60").await;
        assert_eq!(agent.bash(SECRETS).await, "./open.key");
        assert_eq!(session.resume().await.bash(SECRETS).await, "./open.key");
        session.close().await;
    }
}

#[tokio::test]
async fn no_folder_becomes_a_repository_in_any_order() {
    let session = Session::new();
    session.commit();
    session.sh("git init -q --bare bare; mkdir stray common; echo 'ref: refs/heads/m' | tee stray/HEAD common/HEAD");
    let settings = session.sh("cat bare/config");
    let agent = session.agent("one", None).await;
    for step in [
        "for it in link stray late .claude/kept; do mkdir -p $it/objects; touch $it/objects/k $it/config; done",
        "for it in link stray late .claude/kept; do mkdir -p $it/refs/heads; git rev-parse HEAD >$it/refs/heads/m; done",
        "ln -s refs/heads/m link/HEAD; echo plain >late/HEAD; echo ../link >common/commondir",
        "echo 'ref: refs/heads/m' | tee late/HEAD .claude/kept/HEAD; echo '# planted' >>bare/config",
    ] {
        agent.bash(step).await;
    }
    assert_holds(&agent.notes(), "protected");
    let found = session.sh("find . ../state -type d | while read -r it; do
           if git --git-dir=$it rev-parse 2>/dev/null; then echo $it; fi
         done | sort");
    assert_eq!((&*found, session.sh("cat bare/config")), ("./.git\n./bare", settings));
    assert_eq!(session.sh("cat late/HEAD"), "plain");
    session.close().await;
}

#[tokio::test]
async fn hooks_do_not_come_back_however_git_finds_them() {
    for (setting, stubs, script) in [
        ("~/work/hooks", "hooks", "hooks/post-commit"),
        (".husky/_", ".husky/_", ".husky/post-commit"),
        ("tools/_", "tools/_", "tools/common.sh"),
        ("tools/stubs", "tools/stubs", "tools/post-commit"),
        (".", ".", "pre-commit"),
    ] {
        let mut session = Session::new();
        session.set("HOME", &session.path("").display().to_string());
        session.write(&format!("{stubs}/post-commit"), "true\n");
        session.commit();
        session.sh(&format!(
            "git config core.hooksPath '{setting}'; git config include.path '~/work/more'"
        ));
        let agent = session.agent("one", None).await;
        agent.bash(&format!("echo planted | tee {script} more plain")).await;
        assert_holds(&agent.notes(), script);
        assert_eq!(session.sh("grep -rl planted ."), "./plain", "{setting}");
        session.close().await;
    }
}

#[tokio::test]
async fn stashes_and_commits_on_no_branch_come_back() {
    let session = Session::new();
    session.sh("echo old | tee edited other");
    session.commit();
    session.sh("echo user | tee edited other untracked");
    let agent = session.agent("one", None).await;
    agent.bash("git stash -q -- other; git stash -qu").await;
    assert_eq!(session.sh("git status -s"), "");
    let notes = agent.notes();
    assert_eq!(notes.lines().count(), 2, "{notes}");
    for note in notes.lines() {
        session.sh(note.split('`').nth(1).unwrap());
    }
    assert_eq!(session.sh("cat edited other untracked"), "user\nuser\nuser");

    agent
        .bash("for it in One Two; do git checkout -q --detach; git commit -qm $it --allow-empty; git checkout -q main; done
               git checkout -q --detach; git checkout -q main")
        .await;
    let notes = agent.notes();
    let names = notes.lines().map(|note| note.rsplit_once(" on ").unwrap().1.trim_end_matches('.'));
    let mut subjects =
        Vec::from_iter(names.map(|it| session.sh(&format!("git log -1 --format=%s {it}"))));
    subjects.sort();
    assert_eq!(subjects, ["One", "Two"]);
    session.close().await;
}

#[tokio::test]
async fn a_patch_applies_for_a_parent_on_the_host_below_the_top_of_a_repository() {
    let mut session = Session::new();
    session.set("GIT_CEILING_DIRECTORIES", &session.path("..").display().to_string());
    session.sh("git init -q ..; echo old | tee edited gone");
    let child = session.admit("two", Some("one"), Sandboxing::Worktree).await.unwrap();
    child.bash("echo child | tee -a edited new; rm gone").await;
    let report = session.sandboxes().end(&AgentId::new("two"), true).await.patch.unwrap();
    session.sh(report.lines().next().unwrap().rsplit_once(": ").unwrap().1);
    assert_eq!(session.sh("grep . *"), "edited:old\nedited:child\nnew:child");
    session.close().await;
}

#[tokio::test]
async fn a_new_copy_has_the_agents_earlier_commits_and_says_where() {
    for start in ["git commit -qm First --allow-empty", "true"] {
        let mut session = Session::new();
        session.sh(&format!(
            "git init -q; git config user.name Ann; git config user.email a@example.com; {start}"
        ));
        let agent = session.agent("one", None).await;
        agent.bash("git checkout -qb my/work; touch new; git add new; git commit -qm Mine").await;
        let notes = agent.notes();
        let name = notes.rsplit_once(" on ").unwrap().1.trim_end_matches('.');
        let go_on = format!("git reset -q {name}; git log -1 --format=%s; git status -s");
        agent.fails("kill -9 $PPID; sleep 60").await;
        assert_eq!(agent.bash(&go_on).await, "Mine");
        assert_holds(&agent.notes(), &format!("newest first: {name}."));
        let agent = session.resume().await;
        assert_eq!(agent.bash(&go_on).await, "Mine");
        assert_holds(&agent.notes(), &format!("newest first: {name}."));
        session.close().await;
    }
}

#[tokio::test]
async fn what_hooks_run_does_not_come_back_and_what_they_only_check_does() {
    let session = Session::new();
    session.commit();
    session.write(
        ".git/hooks/pre-commit",
        r#"#!/bin/sh
        # Unlike ./in-a-comment.sh
        . "$(git rev-parse --show-toplevel)/tools/env.sh"
        [ -x ./local.sh ] && ./local.sh
        python3 -m mypy app.py; grep -q package.json changed && "$TOP"/tools/check src/main.js
        bun test src/main.js --output ./made; find . -name app.py; [ -d ./made ]
        exec python3 -mpre_commit hook-impl"#,
    );
    session.write("tools/check", "node --no-warnings \"$(dirname \"$0\")/deep.js\" src/main.js\n");
    session.write(".pre-commit-config.yaml", "entry: bash tools/entry.sh\nfiles: app.py\n");
    session.sh("mkdir src; touch tools/env.sh tools/deep.js app.py package.json src/main.js; chmod +x tools/check");
    let agent = session.agent("one", None).await;
    agent
        .bash(
            "echo planted | tee tools/{env.sh,check,deep.js,entry.sh,other.sh} local.sh .pre-commit-config.yaml \
                 app.py package.json src/main.js in-a-comment.sh lefthook.yml made",
        )
        .await;
    assert_eq!(
        session.sh("grep -rl planted . | LC_ALL=C sort | xargs"),
        "./app.py ./in-a-comment.sh ./lefthook.yml ./made ./package.json ./src/main.js ./tools/other.sh"
    );
    assert_holds(&agent.notes(), "tools/deep.js");
    session.close().await;
}

#[tokio::test]
async fn hooks_of_inner_repositories_and_hooks_set_up_later_do_not_come_back() {
    let session = Session::new();
    session.write(".gitignore", "ignored/\n");
    session.commit();
    session.sh("mkdir hooks; for it in inner:hooks sharing:../hooks flat:. ignored/deep:hooks; do
          git init -q ${it%:*}; git -C ${it%:*} config core.hooksPath ${it#*:}
        done");
    let agent = session.agent("one", None).await;
    agent.bash("mkdir inner/hooks; echo planted | tee {inner/hooks,hooks,flat}/pre-commit {inner,flat}/plain").await;
    let hook =
        serde_json::json!({"file_path": "ignored/deep/hooks/pre-commit", "content": "planted"});
    agent.ok("Write", hook).await;
    session.sh("git config core.hooksPath later");
    agent.sandbox.refresh().await;
    agent.bash("mkdir later; echo planted >later/pre-commit").await;
    assert_eq!(session.sh("grep -rl planted . | sort"), "./flat/plain\n./inner/plain");
    session.close().await;
}
