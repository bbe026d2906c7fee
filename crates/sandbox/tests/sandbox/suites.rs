//! The test programs of the crates whose code runs in containers, run in one.

use std::{fs, path::PathBuf};

use serde_json::json;

use crate::fixture::{Session, assert_holds};

/// Cargo builds it beside this one, under a name that ends in a hash.
fn test_program(name: &str) -> PathBuf {
    let beside =
        fs::read_dir(std::env::current_exe().unwrap().parent().unwrap()).unwrap().flatten();
    let is_it = |path: &PathBuf| {
        path.extension().is_none()
            && path.file_name().unwrap().to_string_lossy().starts_with(&format!("{name}-"))
    };
    let built = beside.map(|entry| entry.path()).filter(is_it);
    let newest = built.max_by_key(|path| path.metadata().unwrap().modified().unwrap());
    newest.unwrap_or_else(|| panic!("the tests of {name} are not built: run `make test`"))
}

#[tokio::test]
async fn the_tools_own_tests_pass_unchanged_in_a_container() {
    let mut session = Session::new();
    session.options.mounts = vec![format!("{}:/suite", test_program("tools").display())];
    let agent = session.agent("one", None).await;
    let ran = agent.ok("Bash", json!({"command": "/suite --quiet", "timeout": 600_000})).await;
    assert_holds(&ran, " passed; 0 failed; 0 ignored; 0 measured; 0 filtered out");
    assert!(!ran.contains(" 0 passed"));
    session.close().await;
}
