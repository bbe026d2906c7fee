//! WebFetch against servers on loopback that each test starts.

mod content;
mod guard;
mod site;
