//! What is at a path, and how a change to it travels.

use std::{
    ffi::OsString,
    io::{self, Read, Write},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Component, Path},
};

use fleet_tools::limits::{MAX_FOLDER_DEPTH, MAX_MESSAGE_BYTES, MAX_PATH_BYTES};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::connection::broken;

const END: u8 = 4;
const FAILED: u8 = 5;
const GONE: u8 = 6;
const LEFT_OUT: u8 = 7;

/// All that is copied of a file's type and mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Kind {
    Folder,
    File,
    Executable,
    Link,
}

/// What is at a path.
#[derive(Clone, Debug)]
pub struct Content {
    /// Its type.
    pub kind: Kind,
    /// A file's bytes, or a link's target.
    pub bytes: Vec<u8>,
    /// When it last changed, in seconds since 1970. Zero for now.
    pub modified: u64,
    /// The permission bits of the group, of others or of both, if these have none at all. The other side closes it to them too.
    pub closed: u8,
}

/// Tells one [`Content`] from another. It guards against accidents, not forgery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(pub Kind, pub u64);

impl Content {
    /// Its version.
    pub fn version(&self) -> Version {
        Version(self.kind, xxh3_64(&self.bytes))
    }
}

/// News of one path, which is relative and has no `.` or `..`.
#[derive(Debug)]
pub enum Change {
    /// It now holds this, or nothing.
    Set(OsString, Option<Content>),
    /// It is too large, or cannot be read.
    LeftOut(OsString),
}

impl Change {
    /// Writes a tag, who it is closed to, a time, a path and the bytes.
    pub fn write(&self, output: &mut impl Write) -> io::Result<()> {
        let (tag, path, content) = match self {
            Self::Set(path, Some(content)) => (content.kind as u8, path, Some(content)),
            Self::Set(path, None) => (GONE, path, None),
            Self::LeftOut(path) => (LEFT_OUT, path, None),
        };
        output.write_all(&[tag, content.map_or(0, |content| content.closed)])?;
        output.write_all(&content.map_or(0, |content| content.modified).to_be_bytes())?;
        write_bytes(path.as_bytes(), output)?;
        write_bytes(content.map_or(&[], |content| &content.bytes), output)
    }

    /// Ends a stream of changes.
    pub fn write_end(failure: Option<&io::Error>, output: &mut impl Write) -> io::Result<()> {
        let Some(failure) = failure else { return output.write_all(&[END]) };
        output.write_all(&[FAILED])?;
        write_bytes(format!("{:.400}", failure.to_string()).as_bytes(), output)
    }

    /// The next change, whose content may have `max_bytes`, or `None` after the last.
    pub fn read(input: &mut impl Read, max_bytes: u64) -> io::Result<Option<Self>> {
        let tag = match read_array(input)? {
            [END] => return Ok(None),
            [FAILED] => {
                let cause = read_bytes(input, MAX_MESSAGE_BYTES as u64)?;
                return Err(io::Error::other(String::from_utf8_lossy(&cause)));
            }
            [tag] => tag,
        };
        let [closed] = read_array(input)?;
        let modified = u64::from_be_bytes(read_array(input)?);
        let path = OsString::from_vec(read_bytes(input, MAX_PATH_BYTES as u64)?);
        if !is_plain(Path::new(&path)) {
            return Err(broken("a change's path is not a plain relative one"));
        }
        let bytes = read_bytes(input, max_bytes)?;
        let kinds = [Kind::Folder, Kind::File, Kind::Executable, Kind::Link];
        Ok(Some(match (tag, kinds.into_iter().find(|kind| *kind as u8 == tag)) {
            (_, Some(kind)) => {
                Self::Set(path, Some(Content { kind, bytes, modified, closed: closed & 0o077 }))
            }
            (GONE, None) => Self::Set(path, None),
            (LEFT_OUT, None) => Self::LeftOut(path),
            _ => return Err(broken("a change is of no known kind")),
        }))
    }
}

/// Whether this is the one spelling of a path below the root.
pub(super) fn is_plain(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    let names = bytes.split(|byte| *byte == b'/').count();
    let plain_names = path.components().filter(|part| matches!(part, Component::Normal(_))).count();
    names == plain_names && names <= MAX_FOLDER_DEPTH && bytes.len() <= MAX_PATH_BYTES
}

fn write_bytes(bytes: &[u8], output: &mut impl Write) -> io::Result<()> {
    output.write_all(&(bytes.len() as u64).to_be_bytes())?;
    output.write_all(bytes)
}

fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn read_bytes(input: &mut impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let length = u64::from_be_bytes(read_array(input)?);
    if length > limit {
        return Err(broken("a change is too large"));
    }
    let mut bytes = vec![0; usize::try_from(length).map_err(io::Error::other)?];
    input.read_exact(&mut bytes).map(|()| bytes)
}
