//! Why a patch was refused.

use crate::{MAX_LINES, MAX_PATCH_BYTES};

/// Why a patch was refused. It displays as one line that says what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    /// It is over [`MAX_PATCH_BYTES`] or [`MAX_LINES`].
    #[error("the patch is over {} MiB or {MAX_LINES} lines; split it, or leave generated files out of it", MAX_PATCH_BYTES >> 20)]
    TooLarge,
    /// It is text, but no line of it starts a diff.
    #[error("no diff was found from line 1 to the end; give the output of `git diff` or `diff -u`")]
    NoDiff,
    /// It is a mail that cannot be decoded.
    #[error("the mail cannot be decoded ({0}); save the patch in it as a file")]
    BadMail(String),
    /// One line cannot be read as it stands.
    #[error("line {line} of the patch: {flaw}")]
    Malformed {
        /// The 1-based number of that line.
        line: usize,
        /// What is wrong with it.
        flaw: Flaw,
    },
}

/// What is wrong with a line of a patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    /// An `@@` line has no valid ranges.
    #[error("this hunk header is not of the form `@@ -1,2 +1,3 @@`; make the patch again")]
    BadHunkHeader,
    /// A hunk's lines do not add up to its header's counts.
    #[error(
        "the hunk that starts at line {header} does not have the lines that its header counts, \
         so it was cut short or edited; make the patch again"
    )]
    WrongCounts {
        /// The line of the hunk's header.
        header: usize,
    },
    /// A hunk's counts take in what looks like the next file's header.
    #[error(
        "a hunk of this file runs over the next file's header, so it was edited; make the patch again"
    )]
    MiscountedFile,
    /// A hunk comes before any file header.
    #[error("this hunk has no `---` and `+++` lines to name its file; make the patch again")]
    HunkWithoutFile,
    /// A file header is followed by nothing.
    #[error("this file header has no hunk, so the patch was cut short or edited; make it again")]
    FileWithoutHunk,
    /// A line that looks like a hunk's lies outside any.
    #[error(
        "this line is outside any hunk, so a header is missing or miscounts; make the patch again"
    )]
    Stranded,
    /// A file header has no readable name, or names two files.
    #[error("this file header does not name one file clearly; make the patch again")]
    BadName,
    /// `diff -r` without `-N` named a file and left out its content.
    #[error("`Only in` names a file without its content; make the patch again with `diff -ruN`")]
    OnlyIn,
    /// A notice says that files differ, but not how.
    #[error(
        "this notice names a change without showing it; make the patch again with `git diff --no-index`"
    )]
    ChangeNotShown,
    /// A merge's diff against several parents, or an unresolved conflict.
    #[error(
        "this is a combined diff of a merge; diff against one side, as in `git diff MERGE^ MERGE`"
    )]
    Combined,
    /// The output of `diff -c` or of plain `diff`.
    #[error("this is a context or normal diff, not a unified one; make it again with `diff -u`")]
    NotUnified,
    /// Terminal colour codes.
    #[error("the patch holds terminal colour codes; make it again with `--color=never`")]
    Coloured,
}

impl Flaw {
    pub(crate) fn at(self, line: usize) -> PatchError {
        PatchError::Malformed { line, flaw: self }
    }
}
