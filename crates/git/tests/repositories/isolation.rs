//! The repository is left as it was, and its settings do not reach the result.

use std::fs;

use fleet_diff::parse_patch;

use crate::fixture::{Fixture, checked_out, contents, numbered, summary};

const PATCH: &[u8] =
    b"--- a/dir/caf\xc3\xa9\n+++ b/dir/caf\xc3\xa9\n@@ -1,2 +1,3 @@\n 1\n+trailing \n 2\n";

fn busy_repository() -> Fixture {
    let repo = Fixture::with(&[
        ("dir/caf\u{e9}", &numbered(20)),
        ("old", &"same\n".repeat(9)),
        ("z", "\na\n"),
    ]);
    repo.git(&["mv", "old", "new"]);
    repo.write("z", "\nb\n");
    repo.commit();
    repo.write("dir/caf\u{e9}", numbered(21));
    repo.write("untracked", "u\r\n");
    repo
}

/// The results of every operation, from a subfolder.
fn everything(repo: &Fixture) -> String {
    let repository = repo.discover(&repo.root.join("dir")).expect("the repository opens");
    let patched = repository.compare_patch(PATCH, &parse_patch(PATCH).expect("the patch is valid"));
    let patched = patched.transpose().expect("the patch applies");
    let comparisons = [
        repository.compare_range("main", "HEAD"),
        repository.compare_uncommitted(Some("main")),
        patched,
    ];
    let results = comparisons.map(|comparison| {
        let comparison = comparison.expect("the comparison works");
        let files = contents(checked_out(&comparison).path());
        format!(
            "{:?}",
            (
                &comparison,
                files,
                comparison.base_files(&["z"], 9),
                comparison.generated_at_base(&["z"])
            )
        )
    });
    results.join("\n")
}

#[test]
fn nothing_in_the_repository_changes() {
    let repo = busy_repository();
    let before = contents(repo.home.path());
    everything(&repo);
    assert_eq!(contents(repo.home.path()), before);
}

#[test]
fn settings_alter_nothing_and_run_nothing() {
    let mut repo = busy_repository();
    let expected = everything(&repo);

    let (trap, sprung) = (repo.home.path().join("trap"), repo.home.path().join("sprung"));
    repo.write_script(&trap, &format!("touch '{}'", sprung.display()));
    repo.write_script(".git/hooks/post-index-change", &trap.to_string_lossy());
    repo.write("../order", "z\n");
    repo.write("../.config/git/attributes", "* -diff\n");
    repo.write(".git/info/attributes", "* diff=trap filter=trap linguist-generated\n");
    repo.git(&[
        "replace",
        repo.git(&["rev-parse", "HEAD:z"]).trim(),
        repo.git(&["rev-parse", "main:z"]).trim(),
    ]);
    repo.write(".git/info/grafts", repo.git(&["rev-parse", "HEAD"]));
    let settings = "color.ui=always diff.noprefix=true diff.mnemonicPrefix=true diff.orderFile=../order \
        diff.relative=true diff.ignoreSubmodules=all diff.submodule=log diff.suppressBlankEmpty=true \
        diff.renames=false diff.context=0 core.quotePath=false core.autocrlf=true core.bigFileThreshold=1 \
        apply.whitespace=error";
    let programs = "diff.external diff.trap.textconv filter.trap.clean filter.trap.smudge core.pager core.fsmonitor";
    let settings = settings.split(' ').filter_map(|setting| setting.split_once('='));
    for (name, value) in
        settings.chain(programs.split(' ').map(|name| (name, trap.to_str().unwrap())))
    {
        repo.git(&["config", "--global", name, value]);
        repo.git(&["config", name, value]);
    }
    repo.set_variable("GIT_EXTERNAL_DIFF", &trap);
    repo.set_variable("GIT_DIFF_OPTS", "--unified=0");
    repo.set_variable("LANGUAGE", "de");

    assert_eq!(everything(&repo), expected);
    assert!(!sprung.exists());
}

#[test]
fn a_file_that_needs_a_filter_is_named_and_not_read() {
    let repo = Fixture::with(&[(".gitattributes", "vault filter=crypt\n"), ("vault", "cipher\n")]);
    repo.git(&["config", "filter.crypt.clean", "false"]);
    repo.write("vault", "plain text\n");
    let comparison = repo.uncommitted();
    assert_eq!(summary(&comparison), ["missed vault"]);
    assert_eq!(fs::read(checked_out(&comparison).path().join("vault")).unwrap(), b"cipher\n");
}

/// Puts a script in front of git that logs each run's variables, and gives a reader of that log.
fn watch_git(repo: &mut Fixture) -> impl Fn() -> String + use<> {
    let (bin, log) = (repo.home.path().join("bin"), repo.home.path().join("log"));
    let script = format!("PATH=$REAL_PATH\nenv >> '{}'\nexec git \"$@\"", log.display());
    repo.write_script(bin.join("git"), &script);
    repo.set_variable("REAL_PATH", std::env::var_os("PATH").expect("PATH is set"));
    repo.set_variable("PATH", bin);
    move || {
        let text = fs::read_to_string(&log).expect("git has run");
        fs::remove_file(&log).expect("the log is ours");
        text
    }
}

#[test]
fn git_gets_none_of_our_credentials_and_leaves_no_folder() {
    let mut repo = busy_repository();
    let take_log = watch_git(&mut repo);
    repo.set_variable("ANTHROPIC_API_KEY", "made-up-value");
    repo.set_variable("FLEET_TOKEN", "made-up-value");
    everything(&repo);
    let log = take_log();
    assert!(!log.contains("made-up-value"));
    let scratches: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("GIT_DIR=")).collect();
    assert!(!scratches.is_empty() && scratches.iter().all(|dir| !fs::exists(dir).unwrap()));
}

#[test]
fn more_files_need_no_more_processes() {
    let runs = [1, 40].map(|count| {
        let mut repo = Fixture::with(&[(".gitattributes", "* text\n")]);
        (0..count)
            .for_each(|number| repo.write(format!("{number}/x"), format!("{number} # stray \0\n")));
        let take_log = watch_git(&mut repo);
        let comparison = repo.both_ways();
        let paths: Vec<_> = comparison.files.iter().map(|file| file.path.as_str()).collect();
        assert_eq!(comparison.generated_at_base(&paths).unwrap().len(), count);
        take_log().matches("REAL_PATH=").count()
    });
    assert_eq!(runs[0], runs[1]);
}
