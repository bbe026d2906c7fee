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

#[tokio::test]
async fn what_was_read_before_a_claim_is_not_parsed_again_unless_it_has_gone() {
    let folder = tempfile::tempdir().unwrap();
    let bus = fleet_bus::EmbeddedBus::open(folder.path()).unwrap();
    let open = async |known| {
        fleet_bus::Journal::open_after(&bus, "j", crate::FORMAT, known).await.unwrap()
    };
    open(vec![9]).await.0.append(&[1, 2]).await.unwrap();
    assert_eq!(open(vec![9]).await.1, [9, 2]);
    assert_eq!(open(vec![9, 9]).await.1, [9, 9]);
    assert_eq!(open(vec![9, 9, 9]).await.1, [1, 2]);
}
