//! Looks from inside at what the engine says that it has applied.

use std::{fs, io};

use rustix::fs::{StatVfsMountFlags, statvfs};

/// Fails unless this process is held back as a sandbox's must be.
pub(super) fn check() -> io::Result<()> {
    let status = fs::read_to_string("/proc/self/status")?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let is_zero = |value: &str| value.bytes().all(|digit| digit == b'0');
    let faults = [
        (field("Uid:").is_none_or(|ids| ids.split_whitespace().any(is_zero)), "runs as root"),
        (!field("CapBnd:").is_some_and(is_zero), "has capabilities"),
        // gVisor does not report this one.
        (field("NoNewPrivs:").is_some_and(is_zero), "can gain privileges"),
        (!statvfs("/")?.f_flag.contains(StatVfsMountFlags::RDONLY), "has a writable root"),
    ];
    match faults.into_iter().find(|(is_so, _)| *is_so) {
        Some((_, fault)) => Err(io::Error::other(format!("the container {fault}"))),
        None => Ok(()),
    }
}
