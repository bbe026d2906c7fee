//! Orders of events that are hard to bring about from outside.
