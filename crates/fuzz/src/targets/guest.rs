//! The changes that a container sends.

use std::os::unix::ffi::OsStrExt;

use fleet_guest::tree::Change;

use super::is_plain;
use crate::Target;

const MAX_BYTES: u64 = 1 << 16;

pub(super) const CHANGES: Target = Target {
    name: "changes",
    run: changes,
    seeds: &[
        b"\x01\x07\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x03a/b\0\0\0\0\0\0\0\x02hi\x04",
        b"\x06\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x04../a\0\0\0\0\0\0\0\0",
        b"\x05\0\0\0\0\0\0\0\x04full",
    ],
};

/// A path stays plain, content keeps to its limit, and a change survives being sent on.
fn changes(mut input: &[u8]) {
    while let Ok(Some(change)) = Change::read(&mut input, MAX_BYTES) {
        let (Change::Set(path, _) | Change::LeftOut(path)) = &change;
        assert!(is_plain(path.as_bytes()), "{path:?}");
        if let Change::Set(_, Some(content)) = &change {
            assert!(content.bytes.len() as u64 <= MAX_BYTES);
        }
        let mut sent = Vec::new();
        change.write(&mut sent).unwrap();
        let again = Change::read(&mut &sent[..], MAX_BYTES).unwrap().unwrap();
        assert_eq!(format!("{again:?}"), format!("{change:?}"));
    }
}
