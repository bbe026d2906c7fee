//! Ids, money, conversations and journal events: the words that every other crate shares. No I/O, no clock.

mod call;
mod conversation;
mod id;
mod journal;
mod mail;
mod money;
mod outcome;
mod spec;
mod tool;
mod usage;

pub use call::*;
pub use conversation::*;
pub use id::*;
pub use journal::*;
pub use mail::*;
pub use money::*;
pub use outcome::*;
pub use spec::*;
pub use tool::*;
pub use usage::*;
