//! Names made from content.

use sha2::{Digest, Sha256};

/// 128 bits of a hash of the pieces, in hexadecimal. Where one piece ends and the next begins matters.
pub fn digest<T: AsRef<[u8]>>(pieces: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for piece in pieces {
        hash.update((piece.as_ref().len() as u64).to_le_bytes());
        hash.update(piece);
    }
    hex::encode(&hash.finalize()[..16])
}
