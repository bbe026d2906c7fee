//! Ids, money, conversations and journal events.

mod tool;

pub use tool::*;
