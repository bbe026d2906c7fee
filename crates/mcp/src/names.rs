//! Names for tools that the API accepts.

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

// Deny rules know a renamed tool by these two: see `rule.rs` in fleet-policy.
const MAX_NAME_BYTES: usize = 64;
const HASH_BYTES: usize = 4;

/// A different name for each pair of server and tool, in the same order.
///
/// That is `mcp__server__tool`, with `_` for each character that the API refuses. A name that is too long, or
/// that others would share, ends in a hash of the pair, so it does not depend on the order of the list.
pub(crate) fn assign(pairs: &[(&str, &str)]) -> Vec<String> {
    let written: Vec<_> =
        pairs.iter().map(|(server, tool)| format!("mcp__{server}__{tool}")).collect();
    let plain: Vec<_> = written.iter().map(|name| name.replace(is_refused, "_")).collect();
    let (written_counts, plain_counts) = (counts(&written), counts(&plain));
    let keeps = |index: usize| {
        let name = plain[index].as_str();
        let needed_no_change = written[index] == name && written_counts[name] == 1;
        name.len() <= MAX_NAME_BYTES && (needed_no_change || plain_counts[name] == 1)
    };
    let mut taken: HashSet<String> = plain.iter().cloned().collect();
    let name_at = |index: usize| {
        if keeps(index) {
            return plain[index].clone();
        }
        let mut hash = Sha256::digest(format!("{}\0{}", pairs[index].0, pairs[index].1));
        loop {
            let room = MAX_NAME_BYTES - 1 - 2 * HASH_BYTES;
            let name = format!("{:.room$}_{}", plain[index], hex::encode(&hash[..HASH_BYTES]));
            if taken.insert(name.clone()) {
                return name;
            }
            hash = Sha256::digest(hash);
        }
    };
    (0..pairs.len()).map(name_at).collect()
}

/// Whether the first `__` after `mcp__` is where this server's name ends, as permission rules take it to be.
pub(crate) fn is_told_from_its_tools(server: &str) -> bool {
    !format!("{server}_").replace(is_refused, "_").contains("__")
}

fn is_refused(character: char) -> bool {
    !(character.is_ascii_alphanumeric() || matches!(character, '_' | '-'))
}

fn counts(names: &[String]) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for name in names {
        *counts.entry(name.as_str()).or_default() += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn names_are_valid_unique_and_keep_their_server(
            pairs in vec(("[a_.]{1,3}|a{48}", "[a_.é]{1,4}|a{60,70}"), 0..30)
        ) {
            let pairs: Vec<_> = pairs.iter().map(|(server, tool)| (server.as_str(), tool.as_str())).collect();
            let names = assign(&pairs);
            prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), pairs.len());
            for (name, (server, _)) in names.iter().zip(pairs) {
                let prefix = format!("mcp__{}__", server.replace('.', "_"));
                prop_assert!(name.len() <= MAX_NAME_BYTES && !name.contains(is_refused));
                prop_assert!(name.starts_with(&prefix));
            }
        }
    }
}
