//! Unified diffs.

use fleet_diff::{FileDiff, LineKind, parse_git_output, parse_patch, render_patch};

use crate::Target;

const SEEDS: &[&[u8]] = &[
    b"diff --git a/a.rs b/a.rs\nindex 1a2b3c4..5d6e7f8 100644\n--- a/a.rs\n+++ b/a.rs\n\
      @@ -1,2 +1,2 @@ fn a\n one\n-two\r\n+three\n\\ No newline at end of file\n@@ -9,0 +10 @@\n+x\n",
    b"diff --git a/a b \"b/\\303\\251\"\nold mode 100644\nnew mode 100755\nsimilarity index 100%\n\
      rename from a b\nrename to \"\\303\\251\"\ndiff --git a/c b/d\ncopy from c\ncopy to d\n",
    b"From 1a2b\nSubject: x\n\n---\ndiff --git a/i b/i\nnew file mode 100644\nGIT binary patch\n\
      literal 1\nIcmZPo000310RR91\n\ndiff --git a/l b/l\ndeleted file mode 120000\n-- \n2.40\n",
    b"diff -ru v1/a v2/a\n--- v1/a\t2020-01-01 00:00:00\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n\
      Binary files v1/b and v2/b differ\nSubmodule lib 0123abc..4567def:\n  > x\n",
    b"Content-Type: multipart/mixed; boundary=x\n\n--x\nContent-Transfer-Encoding: quoted-printable\n\n\
      --- a\n+++ a\n@@ -1 +1 @@\n-a=3D=\n1\n+b\n--x\nContent-Type: message/rfc822\n\nTo: a\n\nb\n--x--\n",
    b"Index: a\n=====\n--- a\t(revision 1)\n+++ a\t(working copy)\n@@ -1 +1 @@\n-a\n+b\n\n\
      Property changes on: a\n____\nAdded: svn:executable\n## -0,0 +1 ##\n+*\n",
];

pub(super) const PATCH: Target = Target {
    name: "patch",
    run: |input| check(&parse_patch(input).unwrap_or_default()),
    seeds: SEEDS,
};

pub(super) const GIT_OUTPUT: Target = Target {
    name: "git_output",
    run: |input| check(&parse_git_output(input).unwrap_or_default()),
    seeds: SEEDS,
};

/// Lines are numbered without gaps, and each file survives being written and read again.
fn check(files: &[FileDiff]) {
    for file in files {
        for pair in file.hunks.iter().flat_map(|hunk| hunk.lines.windows(2)) {
            assert_eq!(pair[1].old, pair[0].old + u32::from(pair[0].kind != LineKind::Added));
            assert_eq!(pair[1].new, pair[0].new + u32::from(pair[0].kind != LineKind::Removed));
        }
        // Other tools' patches can say what git's format cannot.
        let is_bare = file.hunks.is_empty() && !file.binary;
        if is_bare || !file.paths().all(|path| super::is_plain(path.as_bytes())) {
            continue;
        }
        let patch = render_patch(std::slice::from_ref(file));
        let again = parse_git_output(patch.as_bytes());
        let Ok([again]) = again.as_deref() else { panic!("{patch:?} gave {again:?}") };
        assert_eq!((&again.path, again.binary), (&file.path, file.binary), "{patch:?}");
        assert!(file.binary || again.hunks == file.hunks, "{patch:?}");
    }
}
