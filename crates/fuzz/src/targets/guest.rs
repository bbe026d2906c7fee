//! The frames and the changes that a container sends.

use std::os::unix::ffi::OsStrExt;

use fleet_guest::{Connection, End, tree::Change};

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

pub(super) const FRAMES: Target = Target {
    name: "frames",
    run: frames,
    seeds: &[b"\0\0\0\0\0\0\0\x03\0\0\0\0\0\
        \0\0\0\0\0\0\0\x02\x01\0\0\0\x02hi\
        \0\0\0\0\0\0\0\x02\x02\0\0\0\0\
        \0\0\0\0\0\0\0\x02\x03\0\0\0\0"],
};

/// Whatever comes, the connection ends with its input, and leaves no reader waiting.
fn frames(input: &[u8]) {
    let (connection, _opened, carry) = Connection::new(End::Host, input, tokio::io::sink());
    let mut channel = connection.open().unwrap();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let _ = carry.await;
        let mut received = 0;
        while let Ok(frame) = channel.receiver.frame().await {
            received += frame.len();
        }
        assert!(connection.has_ended() && received <= input.len());
    });
}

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
