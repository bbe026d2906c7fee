//! The house rules of `docs/architecture.md`, checked by machine.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

/// Each crate's floor and whether it is pure, from the document's table.
fn documented() -> BTreeMap<String, (u32, bool)> {
    let row = |line: &str| {
        let [_, floor, name, job, ..] = line.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some((name.trim_matches('`').to_owned(), (floor.parse().ok()?, job.starts_with("Pure"))))
    };
    read("docs/architecture.md").lines().filter_map(row).collect()
}

#[test]
fn a_crate_imports_only_from_lower_floors_and_pure_ones_do_no_io() {
    let crates = documented();
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
    for name in folders
        .map(|folder| folder.unwrap().file_name().into_string().unwrap())
        .filter(|name| name != "testkit")
    {
        let (floor, pure) = crates[&name];
        let manifest = read(&format!("crates/{name}/Cargo.toml"));
        let section = manifest
            .split_once("[dependencies]\n")
            .unwrap()
            .1
            .lines()
            .take_while(|line| !line.is_empty());
        for dependency in section.map(|line| line.split(['.', ' ']).next().unwrap()) {
            assert!(!pure || dependency != "tokio", "{name} is pure");
            if let Some(ours) = dependency.strip_prefix("fleet-").filter(|_| name != "bench") {
                assert!(
                    crates[ours].0 < floor && (crates[ours].1 || !pure),
                    "{name} may not import {ours}"
                );
            }
            assert!(
                dependency != "anthropic" || name == "model",
                "only the model crate knows the API's client"
            );
        }
    }
}

#[test]
fn the_default_build_has_no_large_c_library() {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--workspace", "--prefix=none"])
        .output()
        .unwrap()
        .stdout;
    let tree = String::from_utf8(tree).unwrap();
    assert_eq!(
        ["ring ", "aws-lc-sys ", "openssl-sys "]
            .map(|name| tree.lines().any(|line| line.starts_with(name))),
        [true, false, false]
    );
}
