//! The connection and the copying of folders, with no container.
#![expect(clippy::unwrap_used, reason = "tests")]

mod connection;
mod tree;
#[cfg(target_os = "linux")]
mod watch;

#[test]
fn outside_a_sandbox_the_program_only_says_what_it_is_for() {
    let ran =
        std::process::Command::new(env!("CARGO_BIN_EXE_fleet-guest")).env_clear().output().unwrap();
    assert_eq!(ran.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ran.stderr).contains("inside its sandboxes"));
}
