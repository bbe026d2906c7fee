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
    let own = [1, std::process::id().cast_signed()];
    let others = fleet_process::process_ids().filter(|id| !own.contains(id));
    let folders = others.map(|id| Path::new("/proc").join(id.to_string()));
    let held = folders.flat_map(|it| mapped(&it).into_iter().chain(unlinked(&it)));
    BTreeSet::from_iter(held).into_iter().collect()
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
