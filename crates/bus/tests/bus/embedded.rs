//! What the embedded bus does with its files.

use std::fs;

use crate::{embedded_bus as bus, open};

const HEADER: &str = "{\"format\":\"numbers\",\"version\":1}\n";

#[tokio::test]
async fn a_torn_last_line_is_dropped_wherever_it_tore() {
    let (bus, folder) = bus();
    let whole = format!("{HEADER}10\n20\n");
    for length in 0..=whole.len() {
        fs::write(folder.path().join("journals/j.jsonl"), &whole[..length]).unwrap();
        open(&*bus).await.unwrap().0.append(&[30]).await.unwrap();
        let survivors = whole[..length].matches("0\n").count();
        assert_eq!(open(&*bus).await.unwrap().1, [&[10, 20][..survivors], &[30]].concat());
    }
}

#[tokio::test]
async fn a_damaged_or_newer_journal_is_refused_and_left_alone() {
    let (bus, folder) = bus();
    let path = folder.path().join("journals/j.jsonl");
    for (content, cause) in [
        (format!("{HEADER}1\nx\n2\n"), "damaged at line 3"),
        (HEADER.replace('1', "2"), "version 1"),
    ] {
        fs::write(&path, &content).unwrap();
        let error = open(&*bus).await.err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), content);
    }
}
