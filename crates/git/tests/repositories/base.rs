//! Reading the base tree.

use crate::fixture::Fixture;

#[test]
fn files_come_from_the_base_through_its_own_symlinks() {
    let repo = Fixture::unborn();
    repo.write("docs/AGENTS.md", "base rules\n");
    repo.write("empty", "");
    repo.write("../outside", "private\n");
    let links = [
        ("CLAUDE.md", "docs/AGENTS.md"),
        ("alias", "docs"),
        ("escape", "../outside"),
        ("lost", "no"),
        ("ring", "ring"),
    ];
    links.iter().for_each(|(path, target)| repo.link(path, target));
    repo.fork();
    repo.write("docs/AGENTS.md", "new rules\n");
    repo.write("added", "x\n");
    let comparison = repo.both_ways();

    let nowhere = [
        "added",
        "docs",
        "alias",
        "alias/no 1",
        "alias/a\nb",
        "escape",
        "lost",
        "ring",
        "CLAUDE.md/x",
        "../outside",
        "",
    ];
    let files = comparison.base_files(
        &[&nowhere[..], &["docs/AGENTS.md", "CLAUDE.md", "alias/AGENTS.md", "empty"]].concat(),
        4,
    );
    let base = Some(b"base".to_vec());
    assert_eq!(
        files.unwrap(),
        [vec![None; nowhere.len()], vec![base; 3], vec![Some(vec![])]].concat()
    );
    assert_eq!(
        comparison.base_paths().unwrap(),
        ["CLAUDE.md", "alias", "docs/AGENTS.md", "empty", "escape", "lost", "ring"]
    );
}

#[test]
fn only_the_base_says_what_is_generated() {
    let repo = Fixture::with(&[
        (
            ".gitattributes",
            "*.gen linguist-generated\n*.pb gitlab-generated=true\nown.gen linguist-generated=false\n",
        ),
        ("src/.gitattributes", "*.gen -linguist-generated\n"),
    ]);
    repo.write(".gitattributes", "*.rs linguist-generated\n");
    let paths = ["../x.gen", "a b/new.gen", "x.pb", "own.gen", "src/x.gen", "x.rs"];
    assert_eq!(
        repo.both_ways().generated_at_base(&paths).unwrap(),
        [false, true, true, false, false, false]
    );
}
