//! The tools that change text files, and what they share.

mod edit;
mod encoding;
mod lines;
mod target;
mod write;

pub(crate) use self::edit::Edit;
pub(crate) use self::target::Target;
pub(crate) use self::write::Write;
