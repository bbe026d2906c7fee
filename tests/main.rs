//! The `fleet` program and library from outside, with real git, real files and a scripted model over real HTTP.
#![expect(clippy::unwrap_used, reason = "tests")]

mod agent {
    mod budget;
    mod failures;
    mod output;
    mod stop_reasons;
    mod subagents;
    mod supervision;
    mod tools;
}
mod cluster {
    mod access;
    mod agents;
    mod api;
    mod audit;
    mod budget;
    mod commands;
    mod joining;
    mod workers;
}
mod endurance {
    mod clock;
    mod disk;
    mod wire;
}
mod installed;
mod pulls {
    pub(crate) mod case;
    mod faults;
    mod life;
    mod posting;
    mod safety;
    mod service {
        mod budget;
        mod faults;
        mod gitea;
        mod intake;
        mod life;
        mod polling;
    }
    mod settings;
}
mod review {
    mod coverage;
    mod findings;
    mod hiding;
    mod inputs;
    mod outputs;
    mod planning;
    mod recovery;
    mod refusals;
}
mod session {
    mod compaction;
    mod crashes;
    mod examples;
    mod guards;
    mod hooks;
    mod library;
    mod mcp;
    mod permissions;
    mod resuming;
    mod settings;
    mod subagents;
    mod teams;
    mod tools;
    mod web;
}
mod telemetry {
    mod fleet;
    mod metrics;
    mod reviews;
    mod traces;
}
mod architecture;
mod sandbox;
mod stored_formats;
mod support;
