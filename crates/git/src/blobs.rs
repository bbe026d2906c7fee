//! Reads many blobs through one process.

use crate::command::terminated;
use crate::error::could_not;
use crate::scratch::Scratch;
use crate::{GitError, listings};

/// For fewer blobs, a further process costs more time than it saves.
pub(crate) const FEWEST_PER_PROCESS: usize = 500;

pub(crate) enum Request<'a> {
    /// A blob that must exist.
    Id(&'a str),
    /// The start of an id, which may name nothing here.
    Abbreviation(&'a str),
    /// A path that may pass through symlinks, and may lead nowhere.
    Path { tree: &'a str, path: &'a str },
}

/// Calls `visit` with the position and the first `max_bytes` of each request that finds a blob.
pub(crate) fn each(
    scratch: &Scratch,
    requests: &[Request],
    max_bytes: u64,
    mut visit: impl FnMut(usize, &[u8]) -> Result<(), GitError>,
) -> Result<(), GitError> {
    if requests.is_empty() {
        return Ok(());
    }
    let names = requests.iter().map(|request| match request {
        Request::Id(id) | Request::Abbreviation(id) => (*id).to_owned(),
        Request::Path { tree, path } => format!("{tree}:{path}"),
    });
    let input = terminated(names, b'\n');
    let git =
        scratch.git("cat-file").args(["--batch", "--buffer", "--follow-symlinks"]).input(&input);
    git.stream(|stdout| {
        let mut content = Vec::new();
        for (at, request) in requests.iter().enumerate() {
            if listings::read_blob(stdout, max_bytes, &mut content)
                .map_err(could_not("read a file from git"))?
            {
                visit(at, &content)?;
            } else if let Request::Id(id) = request {
                return Err(GitError::MissingObject { id: (*id).to_owned() });
            }
        }
        Ok(())
    })
    .map(drop)
}

/// The size of each blob, found without loading it.
pub(crate) fn sizes(scratch: &Scratch, ids: &[&str]) -> Result<Vec<u64>, GitError> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let input = terminated(ids, b'\n');
    let output = scratch
        .git("cat-file")
        .args(["--batch-check=%(objectsize)", "--buffer"])
        .input(&input)
        .bytes()?;
    let text = String::from_utf8_lossy(&output);
    let mut sizes = text.lines().map(|line| line.parse().ok());
    ids.iter()
        .map(|&id| {
            sizes.next().flatten().ok_or_else(|| GitError::MissingObject { id: id.to_owned() })
        })
        .collect()
}
