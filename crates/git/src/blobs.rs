//! Reads many blobs through one process.

use std::io::{self, BufRead, Read};

use crate::GitError;
use crate::command::terminated;
use crate::error::could_not;
use crate::scratch::Scratch;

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
            if read_reply(stdout, max_bytes, &mut content)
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

/// Reads one reply into `content`, and says whether it was a blob.
fn read_reply(stdout: &mut dyn BufRead, max_bytes: u64, content: &mut Vec<u8>) -> io::Result<bool> {
    let mut header = String::new();
    if stdout.read_line(&mut header)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    // A reply with a body, be it an object or a broken link, ends its header with the body's size.
    let mut words = header.trim_end().rsplit(' ');
    let Some(size) = words.next().and_then(|size| size.parse::<u64>().ok()) else {
        return Ok(false);
    };
    let mut body = stdout.take(size + 1);
    content.clear();
    body.by_ref().take(size.min(max_bytes)).read_to_end(content)?;
    io::copy(&mut body, &mut io::sink())?;
    if body.limit() > 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(words.next() == Some("blob"))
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
