//! Small servers over each transport.

mod fixture;
mod hosted;
mod http;
mod results;
mod stdio;
mod tool_lists;
