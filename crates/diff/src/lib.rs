//! Reads unified diffs.
