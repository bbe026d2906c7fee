//! What a package holds beside the `fleet` program. `make test-packages` installs the packages themselves.

use std::process::Command;

#[test]
fn outside_a_sandbox_the_guest_only_says_what_it_is_for() {
    let ran = Command::new(env!("CARGO_BIN_EXE_fleet-guest")).env_clear().output().unwrap();
    assert_eq!(ran.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ran.stderr).contains("inside its sandboxes"));
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let complete = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(fleet "$@"); COMP_CWORD=$#
        _fleet fleet "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [(&["doc"][..], "doctor\n"), (&["review", "--fail"], "--fail-on\n")] {
        let mut bash = Command::new("bash");
        bash.env_clear().args(["--norc", "-c", complete, env!("CARGO_BIN_EXE_fleet")]).args(typed);
        assert_eq!(String::from_utf8_lossy(&bash.output().unwrap().stdout), offered);
    }
}
