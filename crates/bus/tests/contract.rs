//! What every bus promises, and what the embedded one does with its files.
#![expect(clippy::unwrap_used, reason = "tests")]

use std::{fs, sync::Arc};

use fleet_bus::{Bus, BusError, EmbeddedBus, Journal, read_journal};
use fleet_protocol::{
    AgentId, Format, Halt, Mail, News, Prompt, Run, ScopeId, Ticket, WorkspaceSpec,
};
use tempfile::TempDir;

const FORMAT: Format = Format { name: "numbers", version: 1 };
const HEADER: &str = "{\"format\":\"numbers\",\"version\":1}\n";

fn bus() -> (Arc<dyn Bus>, TempDir) {
    let folder = TempDir::new().unwrap();
    (Arc::new(EmbeddedBus::open(folder.path()).unwrap()), folder)
}

async fn open(bus: &dyn Bus) -> Result<(Journal<u32>, Vec<u32>), BusError> {
    Journal::open(bus, "j", FORMAT).await
}

fn ticket() -> Ticket {
    let (agent, workspace) =
        (AgentId::new("a"), WorkspaceSpec { root: ".".into(), honour_ignore_files: true });
    let run = Run {
        id: ScopeId::new("r"),
        shared_scopes: vec![],
        root: agent.clone(),
        workspace,
        stream_events: false,
    };
    Ticket {
        agent,
        parent: None,
        run: run.into(),
        spec: Arc::default(),
        prompt: Prompt::only("Go"),
        background: false,
    }
}

#[tokio::test]
async fn a_journal_is_listed_until_it_is_removed_which_its_writer_prevents() {
    let (bus, _folder) = bus();
    let writer = open(&*bus).await.unwrap();
    assert!(matches!(bus.remove_journal("j").await, Err(BusError::Busy(_))));
    assert_eq!(bus.list_journals().await.unwrap()[0].name, "j");
    drop(writer);
    bus.remove_journal("j").await.unwrap();
    assert_eq!(bus.list_journals().await.unwrap(), []);
}

#[tokio::test]
async fn a_journal_has_one_writer_and_any_number_of_readers() {
    let (bus, _folder) = bus();
    let (mut journal, _) = open(&*bus).await.unwrap();
    journal.append(&[1, 2]).await.unwrap();
    assert!(matches!(open(&*bus).await, Err(BusError::Busy(_))));
    assert_eq!(read_journal::<u32>(&*bus, "j", FORMAT).await.unwrap(), [1, 2]);
    drop(journal);
    assert_eq!(open(&*bus).await.unwrap().1, [1, 2]);
}

#[tokio::test]
async fn a_running_agent_is_not_delivered_twice_and_misses_no_mail() {
    let (bus, _folder) = bus();
    let agent = AgentId::new("a");
    bus.submit(ticket()).await;
    bus.post(&agent, Mail::Halt(Halt::Interrupted)).await;
    bus.submit(Ticket { background: true, ..ticket() }).await;
    let mut delivery = bus.next_delivery().await.unwrap();
    bus.finish(&agent).await;
    assert_eq!(
        (delivery.mailbox.recv().await, delivery.mailbox.recv().await),
        (Some(Mail::Halt(Halt::Interrupted)), None)
    );
    bus.submit(ticket()).await;
    assert_eq!(bus.next_delivery().await.unwrap().ticket, ticket());
}

#[tokio::test]
async fn a_follower_that_left_holds_nothing_up() {
    let (bus, _folder) = bus();
    let (run, news) = (ScopeId::new("r"), News::ReplyBegan(AgentId::new("a")));
    let mut follower = bus.follow(&run).await;
    bus.publish(&run, news.clone()).await;
    assert_eq!(follower.recv().await.as_ref(), Some(&news));
    drop(follower);
    for _ in 0..1_000 {
        bus.publish(&run, news.clone()).await;
    }
}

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
