use std::fs;
use std::os::unix::fs::PermissionsExt;

use fleet_shell::limits::{MAX_OUTPUT_BYTES, MAX_SAVED_BYTES, MAX_SAVED_FILES};
use serde_json::json;

use crate::fixture::Agent;

fn word_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.split_once(label)?.1.split([' ', '.', ',']).next()
}

#[tokio::test]
async fn long_output_keeps_its_ends_and_can_be_paged_whole() {
    let mut agent = Agent::new();
    let expected: String = (1..=20_000).map(|number| format!("{number}é,")).collect();
    let output = agent.bash("printf '%sé,' $(seq 20000)").await;
    assert!(output.text.len() <= MAX_OUTPUT_BYTES);
    assert!(output.text.starts_with("1é,2é,") && output.text.ends_with("20000é,"));

    let path = output.data["persistedOutputPath"].as_str().expect("a path");
    assert!(fs::read_to_string(path).expect("the file") == expected);
    let mode = |path: &str| fs::metadata(path).expect("it exists").permissions().mode() & 0o777;
    assert_eq!((mode(path), mode(&agent.output_dir.to_string_lossy())), (0o600, 0o700));

    let id = word_after(&output.text, "bash_id ").expect("an id");
    let mut read = output.text.lines().next().expect("the start").to_owned();
    let mut text = output.text.clone();
    while let Some(offset) = word_after(&text, "offset ") {
        let offset: u64 = offset.parse().expect("a number");
        text = agent.call("BashOutput", json!({ "bash_id": id, "offset": offset })).await.text;
        assert!(text.len() <= MAX_OUTPUT_BYTES);
        read.push_str(text.lines().nth(1).expect("a page"));
    }
    assert!(read == expected);
}

#[tokio::test]
async fn bytes_that_are_not_text_stay_within_the_limit() {
    let output = Agent::new().bash("head -c 20000 /dev/zero | tr '\\0' '\\377'").await;
    assert!(output.text.len() <= MAX_OUTPUT_BYTES && output.text.contains("bytes left out"));
}

fn peak_memory_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("the status");
    let line = status.lines().find(|line| line.starts_with("VmHWM:")).expect("the peak");
    line.split_whitespace().nth(1).and_then(|number| number.parse().ok()).expect("a number")
}

#[tokio::test]
async fn fifty_commands_of_100_mb_leave_memory_and_disk_bounded() {
    let mut agent = Agent::new();
    let mut text = String::new();
    for _ in 0..50 {
        text = agent.bash("dd if=/dev/zero bs=1M count=100 status=none; echo end").await.text;
        assert!(text.len() <= MAX_OUTPUT_BYTES && text.ends_with("end"));
    }
    assert!(peak_memory_kib() < 80_000, "{} KiB", peak_memory_kib());
    let files = fs::read_dir(&agent.output_dir).expect("the folder").flatten();
    let sizes: Vec<_> = files.map(|file| file.metadata().expect("its size").len()).collect();
    assert_eq!(sizes, [MAX_SAVED_BYTES as u64; MAX_SAVED_FILES]);

    let id = word_after(&text, "bash_id ");
    let middle = agent.call("BashOutput", json!({ "bash_id": id, "offset": 50_000_000 })).await;
    assert!(middle.text.contains("were not kept") && middle.text.len() <= MAX_OUTPUT_BYTES);
    let past = agent.call("BashOutput", json!({ "bash_id": id, "offset": u64::MAX })).await;
    assert!(past.text.contains("past the end"));
}

#[tokio::test]
async fn endless_output_runs_until_its_timeout() {
    let output = Agent::new().call("Bash", json!({ "command": "yes", "timeout": 1_000 })).await;
    assert!(output.text.starts_with("Command timed out") && output.text.len() <= MAX_OUTPUT_BYTES);
}

#[tokio::test]
async fn a_folder_that_cannot_be_written_costs_only_the_saved_copy() {
    let mut agent = Agent::new();
    fs::write(&agent.output_dir, "a file in the way").expect("a file");
    let output = agent.bash("seq 100000").await;
    assert!(output.text.starts_with("1\n") && output.text.ends_with("\n100000"));
    assert_eq!(output.data, json!({ "interrupted": false, "exitCode": 0 }));
}
