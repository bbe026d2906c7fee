//! What a comparison holds.

use fleet_diff::Mode;
use fleet_git::{Comparison, MAX_FILE_BYTES, Repository};

use crate::fixture::{Fixture, PICTURE, checked_out, contents, numbered, summary};

#[test]
fn a_range_starts_at_the_merge_base() {
    let repo = Fixture::with(&[("shared", &numbered(30))]);
    repo.write("shared", numbered(30).replace("15\n", "fifteen\n"));
    repo.commit();
    repo.git(&["switch", "main"]);
    repo.write("later", "x\n");
    repo.commit();

    let comparison = repo.open().compare_range("main", "topic").unwrap();
    assert_eq!(summary(&comparison), ["M shared +1 -1"]);
    let lines = &comparison.files[0].hunks[0].lines;
    assert_eq!((lines[0].new, lines[lines.len() - 1].new), (10, 20));
}

#[test]
fn no_change_is_an_empty_comparison() {
    assert!(summary(&Fixture::with(&[("x", "x\n")]).both_ways()).is_empty());
}

#[test]
fn every_kind_of_change_is_listed_once_with_its_modes() {
    let long = numbered(40);
    let repo = Fixture::with(&[
        ("gone", "a\n"),
        ("old", &long),
        ("run", "#!/bin/sh\ntrue\n"),
        ("was-file", "b\nc\n"),
    ]);
    repo.remove("gone");
    repo.remove("old");
    repo.write("new", long + "more\n");
    repo.write_script("run", "true");
    repo.remove("was-file");
    repo.link("was-file", "run");
    repo.write("empty", "");
    repo.write("logo.png", PICTURE);

    let comparison = repo.both_ways();
    assert_eq!(
        summary(&comparison),
        [
            "A empty +0 -0",
            "D gone +0 -1",
            "A logo.png binary",
            "R old > new +1 -0",
            "M run +0 -0",
            "M was-file +1 -2"
        ]
    );
    let modes: Vec<_> =
        comparison.files.iter().map(|file| (file.old_mode, file.new_mode)).collect();
    let file = Some(Mode::File);
    assert_eq!(modes[..4], [(None, file), (file, None), (None, file), (file, file)]);
    assert_eq!(modes[4..], [(file, Some(Mode::Executable)), (file, Some(Mode::Symlink))]);
}

#[test]
fn each_of_many_files_gets_its_own_hunk() {
    let repo = Fixture::with(&[]);
    let names: Vec<_> = (100..401).map(|number| number.to_string()).collect();
    names.iter().for_each(|name| repo.write(name, name));
    let files = repo.both_ways().files;
    let pairs: Vec<_> =
        files.iter().map(|file| (&file.path, &file.hunks[0].lines[0].text)).collect();
    assert_eq!(pairs, names.iter().zip(&names).collect::<Vec<_>>());
}

#[test]
fn odd_names_are_labelled_as_they_are() {
    let names = [
        " lead",
        "--output=x",
        ":(glob)*",
        "a b/c d",
        "back\\slash",
        "new\nline",
        "say \"hi\"",
        "\u{65e5}\u{672c}",
    ];
    let repo = Fixture::with(&[]);
    names.iter().for_each(|name| repo.write(name, "x\n"));
    assert_eq!(summary(&repo.both_ways()), names.map(|name| format!("A {name} +1 -0")));
}

#[test]
fn lines_keep_their_numbers_in_any_encoding() {
    let repo = Fixture::with(&[]);
    repo.write("x", b"\xef\xbb\xbfbom\r\nlatin \xe9\nsjis \x83\x5c\nform\x0cfeed\rreturn\nend");
    let comparison = repo.both_ways();
    let lines = comparison.files[0].hunks[0].lines.iter();
    assert_eq!(
        lines
            .map(|line| (line.new, line.text.as_str(), line.crlf, line.no_newline))
            .collect::<Vec<_>>(),
        [
            (1, "\u{feff}bom", true, false),
            (2, "latin \u{fffd}", false, false),
            (3, "sjis \u{fffd}\\", false, false),
            (4, "form\x0cfeed\rreturn", false, false),
            (5, "end", false, true),
        ]
    );
}

#[test]
fn large_text_is_missed_and_large_data_is_binary() {
    let text = "line\n".repeat(MAX_FILE_BYTES as usize / 5 + 1);
    let repo = Fixture::with(&[("grown", "line\n"), ("gone", &text.replace("line", "LINE"))]);
    repo.remove("gone");
    repo.write("grown", &text);
    repo.write("dump.sql", &text);
    repo.write("film", PICTURE.repeat(text.len() / PICTURE.len() + 1));
    repo.write("small", "x\n");

    let comparison = repo.both_ways();
    assert_eq!(
        summary(&comparison),
        ["A film binary", "A small +1 -0", "missed dump.sql", "skipped gone", "missed grown"]
    );
    assert_eq!(contents(checked_out(&comparison).path()).len(), 1);
}

#[test]
fn subfolders_and_linked_work_trees_share_an_identity() {
    let repo = Fixture::with(&[("deep/x", "x\n")]);
    repo.git(&["worktree", "add", "../linked"]);
    repo.write("../linked/top", "y\n");
    let linked = repo.discover(&repo.home.path().join("linked/deep")).unwrap();
    assert_eq!(linked.identity(), repo.root.join(".git").canonicalize().unwrap());
    assert_eq!(repo.discover(&repo.root.join("deep")).unwrap().identity(), linked.identity());
    assert_eq!(summary(&linked.compare_uncommitted(None).unwrap()), ["A top +1 -0"]);
}

#[test]
fn sha256_repositories_work() {
    let repo = Fixture::made_by(&["init", "-b", "main", "--object-format=sha256"]);
    repo.write("x", "x\n");
    assert_eq!(summary(&repo.uncommitted()), ["A x +1 -0"]);
    repo.fork();
    repo.remove("x");
    assert_eq!(summary(&repo.both_ways()), ["D x +0 -1"]);
}

#[test]
fn a_partial_clone_is_completed_without_being_changed() {
    let origin = Fixture::with(&[("x", "old\n"), ("rules", "be kind\n")]);
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    origin.write("x", "new\n");
    origin.commit();
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let clone = Fixture::cloned_from(&origin, &[filter]);
        let before = contents(&clone.root);
        assert_eq!(
            summary(&clone.open().compare_range("origin/main", "HEAD").unwrap()),
            ["M x +1 -1"]
        );
        assert_eq!(contents(&clone.root), before);
    }
}

#[test]
fn results_can_be_shared_between_threads() {
    fn shared<T: Send + Sync>(value: T) -> T {
        value
    }
    let repo = Fixture::with(&[("x", "x\n")]);
    let repository: Repository = shared(repo.open());
    let comparison: Comparison = shared(repository.compare_range("main", "HEAD").unwrap());
    let paths = std::thread::spawn(move || comparison.base_paths()).join().unwrap();
    assert_eq!(paths.unwrap(), ["x"]);
}
