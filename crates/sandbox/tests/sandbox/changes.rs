//! What comes back from a container, and what does not.

use std::{fs, os::unix::fs::MetadataExt};

use serde_json::json;

use crate::fixture::{Session, assert_holds};

#[tokio::test]
async fn changes_come_back_after_each_call_as_the_users_own_and_originals_are_saved() {
    let mut session = Session::new();
    for path in ["edited", "gone/a", "swapped/a", "private", "../added/note"] {
        session.write(path, "old\n");
    }
    session.write(".gitignore", "build/\n");
    session.sh("chmod 600 private");
    session.directories = vec![session.path("added")];
    let agent = session.agent("one", None).await;
    agent
        .bash("echo new | tee edited private ../added/note; rm -r gone swapped; echo file >swapped; mkdir empty build
               echo true >run; chmod 4755 run; ln -s edited link; mkfifo pipe; touch build/output $'\\xff'")
        .await;
    agent.ok("Write", json!({"file_path": "build/asked-for", "content": "x"})).await;
    let listing =
        session.sh("LC_ALL=C find . -mindepth 1 -printf '%P:%y\\n' | LC_ALL=C sort | tr '\\n' ' '");
    assert_eq!(
        listing,
        ".gitignore:f build/asked-for:f build:d edited:f empty:d link:l private:f run:f swapped:f \u{fffd}:f"
    );
    assert_eq!(session.sh("cat link swapped ../added/note"), "new\nfile\nnew");
    let [run, private, work] =
        ["work/run", "work/private", "work"].map(|it| fs::metadata(session.path(it)).unwrap());
    assert_eq!(
        (run.mode() & 0o7100, private.mode() & 0o777, run.uid()),
        (0o100, 0o600, work.uid())
    );
    assert_eq!(session.sh("cat ../state/sandboxes/session/*/before/edited ../state/sandboxes/session/*/before/gone/a"), "old\nold");
    assert_eq!(agent.notes(), "");
    session.close().await;
}

#[tokio::test]
async fn a_file_that_the_user_changed_meanwhile_stays_and_the_agents_version_is_kept() {
    let session = Session::new();
    session.sh("echo old | tee both deleted same removed");
    let agent = session.agent("one", None).await;
    agent.bash("true").await;
    session.sh("echo user | tee both deleted created later; echo agent >same; rm removed");
    agent.bash("echo agent | tee both created same removed free; rm deleted").await;
    assert_eq!(
        session.sh("cat both deleted created free; ls removed || true"),
        "user\nuser\nuser\nagent"
    );
    let notes = agent.notes();
    let kept = notes.rsplit_once("kept in ").unwrap().1.trim_end_matches('.');
    assert_holds(&notes, "changed there meanwhile");
    assert_eq!(
        session.sh(&format!("cd {kept}; grep . *")),
        "both:agent\ncreated:agent\nremoved:agent"
    );

    agent.sandbox.refresh().await;
    assert_eq!(agent.bash("cat both later; echo again >>both").await, "user\nuser");
    assert_eq!((&*session.sh("cat both"), &*agent.notes()), ("user\nagain", ""));
    session.close().await;
}

#[tokio::test]
async fn planted_settings_hooks_and_links_have_no_effect_on_the_host() {
    let session = Session::new();
    for path in
        [".claude/settings.json", "guard.sh", "tools/pre-commit", "shared.gitconfig", "../secret"]
    {
        session.write(path, "# old\n");
    }
    session.write(".gitignore", ".env\n");
    session.write(".env", "secret");
    session.commit();
    session.sh("git config core.hooksPath .husky/_; git config include.path ../shared.gitconfig
                mkdir -p .git/hooks; ln -s ../../tools/pre-commit .git/hooks/pre-commit");
    let before = session.sh("cat .git/config");
    let agent = session.agent("one", None).await;
    let ran = session.path("ran").display().to_string();
    agent
        .bash(&format!(
            "git config core.fsmonitor 'touch {ran}'; git init -q nested; git init -q --bare bare
             mkdir -p .git/hooks .husky/_ sub/.Claude
             for file in .git/hooks/post-commit .husky/_/post-commit tools/pre-commit guard.sh shared.gitconfig \
                 .claude/settings.json sub/.Claude/settings.json .mcp.json fleet.toml; do
               echo 'touch {ran}' >$file; chmod +x $file
             done
             ln -s ../secret up; ln -s $PWD/../secret absolute; ln -s .env CLAUDE.md; ln -s .git/config config
             ln -s .. sub/top; ln -s sub/top/../secret chained"
        ))
        .await;
    assert_holds(&agent.notes(), "protected");
    let found = session.sh("git commit -qm Second --allow-empty; git status --porcelain -uall | grep -v ' bare/' || true");
    assert_eq!((&*found, session.sh("cat .git/config")), ("", before));
    assert_eq!(session.sh("find . -name HEAD -not -path './.git/*'; cat ../secret"), "# old");
    assert!(!session.path("ran").exists());
    assert_holds(&session.sh("cat ../state/sandboxes/session/*/kept/fleet.toml"), "touch");
    session.close().await;
}

#[tokio::test]
async fn commits_come_back_on_a_ref_of_their_own() {
    let session = Session::new();
    session.write("file", "one\n");
    session.commit();
    session.sh("git worktree add -q ../linked; mv ../work ../main; mv ../linked ../work; cd ../main; git worktree repair ../work");
    session.write("file", "two\n");
    let agent = session.agent("one", None).await;
    assert_eq!(
        agent.bash("git status -sb; git log --format=%s main").await,
        "## linked\n M file\nFirst"
    );
    agent.bash("git commit -qam Second").await;
    let notes = agent.notes();
    let name = notes.rsplit_once(" on ").unwrap().1.trim_end_matches('.');
    agent.bash("git commit -qm Third --allow-empty").await;
    assert_eq!(
        session.sh(&format!("git log --format='%s %an' {name}")),
        "Third Ann\nSecond Ann\nFirst Ann"
    );
    assert_eq!(
        session.sh("git fsck --no-progress; git log --format=%s; git status -s"),
        "First\n M file"
    );
    session.close().await;
}

#[tokio::test]
async fn a_workspace_that_holds_the_home_folder_keeps_its_hidden_files_out() {
    let mut session = Session::new();
    session.set("HOME", &session.path("work/ann").display().to_string());
    session.write("ann/.ssh/key", "secret");
    session.write("ann/notes", "open");
    let agent = session.agent("one", None).await;
    assert_eq!(agent.bash("find . -type f; echo x >ann/.bashrc").await, "./ann/notes");
    assert!(!session.path("work/ann/.bashrc").exists());
    session.close().await;
}

#[tokio::test]
async fn what_is_made_private_comes_back_private() {
    let session = Session::new();
    let agent = session.agent("one", None).await;
    agent.bash("touch open; umask 77; mkdir keys; touch key").await;
    agent.ok("Write", json!({"file_path": "written", "content": "x"})).await;
    session.sh("touch ours");
    let mode = |name: &str| fs::metadata(session.path("work").join(name)).unwrap().mode() & 0o777;
    assert_eq!(
        ["key", "keys", "open", "written"].map(mode),
        [0o600, 0o700, mode("ours"), mode("ours")]
    );
    session.close().await;
}

#[tokio::test]
async fn a_link_comes_back_once_its_target_has_unless_the_user_took_its_name() {
    let session = Session::new();
    let agent = session.agent("one", None).await;
    agent.bash("ln -s later early; ln -s later taken; ln -s later dropped").await;
    assert_holds(&agent.notes(), "a link that does not lead to a copied file");
    session.sh("echo user >taken");
    agent.bash("rm dropped").await;
    agent.sandbox.refresh().await;
    agent.bash("echo agent >later").await;
    assert_eq!(session.sh("grep . *"), "early:agent\nlater:agent\ntaken:user");
    session.close().await;
}

#[tokio::test]
async fn a_write_through_a_link_that_has_gone_comes_back_with_the_answer() {
    let session = Session::new();
    session.write("file", "old\n");
    let agent = session.agent("one", None).await;
    agent.bash("ln file other; echo new >other; rm other").await;
    agent.sandbox.bring_back_all().await;
    assert_eq!(session.sh("grep -H . *"), "file:new");
    session.close().await;
}

#[tokio::test]
async fn what_is_closed_later_or_renamed_is_no_more_open_outside_and_nothing_is_opened() {
    let session = Session::new();
    session.sh("touch team shared secret; mkdir folder; chmod 640 team; chmod 664 shared; chmod 600 secret; chmod 750 folder");
    let agent = session.agent("one", None).await;
    agent.bash("touch key; mkdir keys; mv team ours; mv folder moved; echo more >>shared").await;
    agent.bash("chmod 600 key; chmod 700 keys; chmod 644 secret; echo more >>secret").await;
    assert_eq!(
        session.sh("stat -c %a key keys ours moved shared secret | xargs"),
        "600 700 640 750 664 600"
    );
    assert_eq!(agent.notes(), "");
    session.close().await;
}

#[tokio::test]
async fn the_users_links_outlast_a_checkout_and_no_new_one_leads_out_through_them() {
    let session = Session::new();
    session.sh("mkdir lib; cd lib; touch x.1; ln -s x.1 x.0; ln -s x.0 x; ln -s /etc/passwd out");
    session.commit();
    let agent = session.agent("one", None).await;
    agent.bash("rm -r lib").await;
    agent.bash("git checkout -q .").await;
    assert_eq!((session.sh("git status -s"), agent.notes()), (String::new(), String::new()));
    agent.bash("ln -s $PWD/lib/x absolute; ln -s lib/out through; ln -s loop loop").await;
    assert_eq!(session.sh("git status -s"), "?? absolute");
    assert_holds(&agent.notes(), "loop, through");
    session.close().await;
}
