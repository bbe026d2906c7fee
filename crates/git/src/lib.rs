//! Diffs, snapshots and checkouts, through the git program.
