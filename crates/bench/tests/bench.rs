//! The benchmark must not give figures for a program that skips the work.

use std::fs;
use std::process::Command;

use serde_json::json;

#[test]
fn a_program_that_skips_the_work_fails_the_benchmark() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("agent");
    let result = |text| json!({"subtype": "success", "is_error": false, "result": text});
    for (script, complaint) in [
        (
            "echo \"home is ${HOME:+set}, secret is ${SECRET:-unset}\" >&2; exit 3".into(),
            "is set, secret is unset",
        ),
        ("echo hello".into(), "not JSON"),
        (format!("echo '{}'", result("A guess.")), "not the model's answer"),
        (format!("echo '{}'", result("Every function adds up weights.")), "never asked the model"),
    ] {
        fs::write(&program, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        let mut bench = Command::new(env!("CARGO_BIN_EXE_fleet-bench"));
        let output = bench
            .arg("--fleet")
            .arg(&program)
            .arg("--claude")
            .arg(&program)
            .arg("peer")
            .env("SECRET", "set")
            .output();

        let output = output.unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(stderr.contains(complaint), "{stderr}");
    }
}
