use std::io;

use fleet_guest::{Channel, Connection, End, MAX_MESSAGE_BYTES};
use tokio::{io::AsyncWriteExt, sync::mpsc, task::JoinSet};

/// The host's side, the channels that reach the guest, and the tasks that carry them.
fn pair() -> (Connection, mpsc::Receiver<Channel>, JoinSet<io::Result<()>>) {
    let [(to_guest, from_host), (to_host, from_guest)] = [4_096; 2].map(tokio::io::duplex);
    let (host, _, carry_host) = Connection::new(End::Host, from_guest, to_guest);
    let (_, arrivals, carry_guest) = Connection::new(End::Guest, from_host, to_host);
    let mut tasks = JoinSet::new();
    tasks.spawn(carry_host);
    tasks.spawn(carry_guest);
    (host, arrivals, tasks)
}

#[tokio::test]
async fn messages_of_any_length_pass_a_channel_that_nobody_reads() {
    let (host, mut arrivals, mut tasks) = pair();
    let (stuck, _unread) = (host.open().unwrap(), arrivals.recv().await.unwrap());
    tasks.spawn(async move { stuck.sender.bytes(&vec![0; 8 << 20]).await });
    let (near, mut far) = (host.open().unwrap(), arrivals.recv().await.unwrap());
    // With its quotes, the second fills a frame exactly.
    for length in [0, (64 << 10) - 2, 64 << 10, 3 << 20] {
        let text = "x".repeat(length);
        let (sent, got) = tokio::join!(near.sender.send(&text), far.receiver.receive::<String>());
        assert_eq!((sent.unwrap(), got.unwrap().len()), ((), length));
    }
    assert!(tasks.try_join_next().is_none(), "the unread channel's writer did not wait");
}

#[tokio::test]
async fn a_list_may_be_longer_than_a_message() {
    let (host, mut arrivals, _tasks) = pair();
    let (near, mut far) = (host.open().unwrap(), arrivals.recv().await.unwrap());
    let path = "x".repeat(16 << 10);
    for length in [0, MAX_MESSAGE_BYTES / path.len() + 1] {
        let list = vec![&path; length];
        let (sent, got) =
            tokio::join!(near.sender.send_list(&list), far.receiver.receive_list::<String>());
        assert_eq!((sent.unwrap(), got.unwrap().len()), ((), length));
    }
}

#[tokio::test]
async fn dropping_a_channel_tells_the_other_side_and_frees_its_place() {
    let (host, mut arrivals, _tasks) = pair();
    let mut open = Vec::from_iter(std::iter::from_fn(|| host.open().ok()));
    assert_eq!(open.len(), 256);
    let mut far = arrivals.recv().await.unwrap();
    open[0].sender.send(&"last").await.unwrap();
    open.remove(0);
    far.sender.closed().await;
    assert_eq!(far.receiver.receive::<String>().await.unwrap(), "last");
    assert!(far.receiver.frame().await.is_err() && host.open().is_ok());
}

#[tokio::test]
async fn a_side_that_breaks_the_rules_is_cut_off() {
    let frame = |number: u64, kind: u8, length: u32| {
        [&number.to_be_bytes()[..], &[kind], &length.to_be_bytes()].concat()
    };
    for (bytes, problem) in [
        (frame(2, 1, u32::MAX), "too long"),
        (frame(2, 1, 0).repeat(17), "overrun"),
        (frame(2, 2, 0), "no sense"),
        (frame(4, 0, 0), "no sense"),
    ] {
        let (mut guest, input) = tokio::io::duplex(4_096);
        let (host, _arrivals, carry) = Connection::new(End::Host, input, tokio::io::sink());
        let _channel = host.open().unwrap();
        guest.write_all(&bytes).await.unwrap();
        assert!(carry.await.unwrap_err().to_string().contains(problem), "{problem}");
        assert!(host.has_ended());
    }
}
