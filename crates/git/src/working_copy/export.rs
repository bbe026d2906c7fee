//! A snapshot as a patch.

use bstr::ByteSlice;
use fleet_diff::Mode;

use super::Origin;
use super::folder::Kind;
use super::format::Contents;
use crate::command::read_at_most;
use crate::{GitError, MAX_DIFF_BYTES};

const BRANCH: &str = "refs/heads/snapshot";

pub(super) fn patch(origin: &Origin, contents: &Contents) -> Result<Vec<u8>, GitError> {
    if contents.changes.is_empty() {
        return Ok(Vec::new());
    }
    let parent = origin.commit().map(|id| format!("from {id}\n")).unwrap_or_default();
    let mut script =
        format!("commit {BRANCH}\ncommitter F <f> 1 +0000\ndata 0\n{parent}").into_bytes();
    // Removals go first, so that a file and a folder can trade places.
    let mut additions = Vec::new();
    for (path, change) in &contents.changes {
        let path = gix_quote::ansi_c::quote(path.as_bstr());
        let (mode, content) = match *change {
            Some((Kind::File, content)) => (Mode::File, content),
            Some((Kind::Executable, content)) => (Mode::Executable, content),
            Some((Kind::Symlink, content)) => (Mode::Symlink, content),
            Some((Kind::Folder, _)) | None => {
                script.extend([b"D ", path.as_bytes(), b"\n"].concat());
                continue;
            }
        };
        let (start, size) = (format!("M {} inline ", mode.octal()), content.len());
        let data = format!("\ndata {size}\n");
        additions.extend([start.as_bytes(), &path, data.as_bytes(), content, b"\n"].concat());
    }
    script.append(&mut additions);

    let scratch = origin.scratch()?;
    scratch.git("fast-import").args(["--quiet"]).input(&script).bytes()?;
    let diff = (scratch.git("diff-tree"))
        .args(["-r", "--patch", "--binary", "--full-index", "--no-renames"])
        .args([origin.commit().unwrap_or(scratch.empty_tree), BRANCH, "--"]);
    Ok(diff.stream(|stdout| read_at_most(stdout, MAX_DIFF_BYTES))?.output)
}
