//! Finds the program that goes into each container, and makes sure that it can run there.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use fleet_process::Environment;
use futures::Stream;
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use crate::SandboxError;

pub(crate) const NAME: &str = "fleet-guest";

const MAX_BYTES: u64 = 256 << 20;
const TAR_BLOCK: u64 = 512;
const PIECE_BYTES: usize = 64 << 10;
/// Enough for an ELF file's header and its table of segments.
const HEAD_BYTES: u64 = 4_096;
/// The segment that names a dynamic loader.
const PT_INTERP: u64 = 3;
/// ELF's numbers for Docker's names of processors.
const MACHINES: [(&str, u64); 4] =
    [("amd64", 62), ("arm64", 183), ("ppc64le", 21), ("riscv64", 243)];

/// Where `fleet-guest` is: at `FLEET_GUEST`, beside this program, or on `PATH`.
pub(crate) fn find(variables: &Environment) -> Result<PathBuf, SandboxError> {
    if let Some(named) = variables.get("FLEET_GUEST").filter(|path| !path.is_empty()) {
        return Ok(named.into());
    }
    let mut beside = std::env::current_exe().unwrap_or_default();
    beside.pop();
    // Cargo puts tests and examples one folder below its programs.
    if beside.ends_with("deps") || beside.ends_with("examples") {
        beside.pop();
    }
    let path = std::env::split_paths(variables.get("PATH").unwrap_or_default());
    let mut places = std::iter::once(beside).chain(path).map(|folder| folder.join(NAME));
    places.find(|place| place.is_absolute() && place.is_file()).ok_or(SandboxError::NoGuest)
}

pub(crate) fn check(program: &Path, architecture: &str) -> Result<(), SandboxError> {
    let bad = |cause| SandboxError::BadGuest(program.to_owned(), cause);
    let mut head = Vec::new();
    let read = File::open(program).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    read.map_err(|error| bad(error.to_string()))?;
    let number = |at: u64, length: usize| {
        let bytes = head.get(usize::try_from(at).ok()?..)?.get(..length)?;
        Some(bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    };
    let layout = || Some((number(18, 2)?, number(32, 4)?, number(54, 2)?, number(56, 2)?));
    let Some((machine, table, entry, entries)) =
        layout().filter(|_| head.starts_with(b"\x7fELF\x02\x01"))
    else {
        return Err(bad("it is not a 64-bit Linux program".to_owned()));
    };
    if (0..entries).any(|index| number(table + index * entry, 4) == Some(PT_INTERP)) {
        return Err(bad("it is not linked statically".to_owned()));
    }
    if !MACHINES.contains(&(architecture, machine)) {
        return Err(bad(format!("it is not built for {architecture}")));
    }
    Ok(())
}

/// The program in a tar archive, owned by root. It comes in pieces, as a worker would keep the memory of whole ones.
pub(crate) async fn archive(
    program: &Path,
) -> io::Result<impl Stream<Item = io::Result<Bytes>> + use<>> {
    let file = tokio::fs::File::open(program).await?;
    let size = file.metadata().await?.len();
    if size > MAX_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut header = tar::Header::new_gnu();
    header.set_path(NAME)?;
    header.set_size(size);
    header.set_mode(0o555);
    header.set_cksum();
    let end = tokio::io::repeat(0).take(size.next_multiple_of(TAR_BLOCK) - size + 2 * TAR_BLOCK);
    let start = AsyncReadExt::chain(io::Cursor::new(*header.as_bytes()), file.take(size));
    Ok(ReaderStream::with_capacity(start.chain(end), PIECE_BYTES))
}
