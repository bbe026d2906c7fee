//! The program that runs Fleet's tools inside a container, and what it shares with the Fleet outside: the connection,
//! the requests, and the copying of folders.
//!
//! Commands in the container could take this program's place, so the other side trusts nothing that it says.

mod channel;
mod connection;
mod request;
mod serve;
pub mod tree;

pub use channel::{Channel, MAX_MESSAGE_BYTES, Receiver, Sender, Sink, Source};
pub use connection::{Connection, End};
pub use request::{
    Aftermath, Call, Extent, Greeting, HookEnd, LEASE, PROXY_ADDRESS, Program, ProgramOutput,
    RENEWAL, Request, Resolved, SCRATCH, VERSION,
};
pub use serve::{serve, toolbox};
