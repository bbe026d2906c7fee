//! Thinking signatures. They need no state, so a conversation can move from one server to another.

use super::content::hash;
use super::prompt::Prefix;

pub(super) enum Verdict {
    Valid,
    /// The text or the signature is not what was sent.
    Forged,
    /// The block is intact, but what comes before it has changed.
    Moved,
}

pub(super) fn sign(thinking: &str, model: &str, before: Prefix) -> String {
    seal(thinking, &format!("{:016x}", hash(model)), &format!("{:016x}", hash(before)))
}

pub(super) fn verify(signature: &str, thinking: &str, model: &str, before: Prefix) -> Verdict {
    let [signer, place, _] = signature.split('/').collect::<Vec<_>>()[..] else {
        return Verdict::Forged;
    };
    if signature != seal(thinking, signer, place) {
        return Verdict::Forged;
    }
    // The API drops another model's thinking without complaint.
    let is_ours = signer == format!("{:016x}", hash(model));
    if is_ours && signature != sign(thinking, model, before) {
        Verdict::Moved
    } else {
        Verdict::Valid
    }
}

fn seal(thinking: &str, signer: &str, place: &str) -> String {
    format!("{signer}/{place}/{:016x}", hash((thinking, signer, place)))
}
