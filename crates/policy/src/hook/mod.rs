//! Which hooks run, and what their replies mean.

mod matcher;
mod verdict;

pub use matcher::{check_matcher, matching};
pub use verdict::HookVerdict;
