//! The files that running processes can change without a sign that a [`Watch`](super::Watch) could go by.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

/// The files that this container's processes have mapped for writing, or have open through a link that has gone.
pub fn held_files() -> Vec<OsString> {
    let mut held = BTreeSet::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let id = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        if id.is_some_and(|id| id != 1 && id != std::process::id()) {
            held.extend(mapped(&entry.path()).into_iter().chain(unlinked(&entry.path())));
        }
    }
    held.into_iter().collect()
}

fn mapped(process: &Path) -> Vec<OsString> {
    let shared_and_writable = |line: &[u8]| {
        let rights = line.split(|byte| *byte == b' ').nth(1)?;
        let path = &line[line.iter().position(|byte| *byte == b'/')?..];
        matches!(rights, [_, b'w', _, b's']).then(|| OsStr::from_bytes(path).to_owned())
    };
    let maps = fs::read(process.join("maps")).unwrap_or_default();
    maps.split(|byte| *byte == b'\n').filter_map(shared_and_writable).collect()
}

fn unlinked(process: &Path) -> impl Iterator<Item = OsString> + use<> {
    process.join("fd").read_dir().into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.path().read_link().ok()?.into_os_string();
        let has_others = || entry.path().metadata().is_ok_and(|file| file.nlink() > 0);
        (name.as_bytes().ends_with(b" (deleted)") && has_others()).then_some(name)
    })
}
