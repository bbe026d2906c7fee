//! The coordinator over real journal files. Tests run on one thread, so the actor runs only while they wait.
#![expect(clippy::unwrap_used, reason = "tests")]

use std::{pin::pin, sync::Arc};

use fleet_budget::{Answer, Catalog, Closing, Command, HoldRequest, Limit};
use fleet_bus::{BusError, EmbeddedBus};
use fleet_coordinator::{Coordinator, Unavailable};
use fleet_protocol::{AgentId, HoldId, Money, ScopeId, Usage};
use futures::{FutureExt, future::join_all, poll};
use tempfile::TempDir;

const MODEL: &str = "claude-sonnet-4-6";
const GRANTED: Answer = Answer::Granted(32_000);

struct Office {
    bus: EmbeddedBus,
    _folder: TempDir,
}

impl Office {
    async fn open() -> (Self, Coordinator) {
        let folder = TempDir::new().unwrap();
        let office = Self { bus: EmbeddedBus::open(folder.path()).unwrap(), _folder: folder };
        let coordinator = office.start().await.unwrap();
        (office, coordinator)
    }

    async fn start(&self) -> Result<Coordinator, Unavailable> {
        Coordinator::start(&self.bus, "ledger", Arc::new(Catalog::built_in())).await
    }

    async fn restart(&self, old: Coordinator) -> Coordinator {
        old.stop();
        old.stopped().await;
        self.start().await.unwrap()
    }

    fn stored_entries(&self) -> usize {
        std::fs::read_to_string(self.bus.path("ledger").unwrap()).unwrap().lines().skip(1).count()
    }
}

fn fleet() -> ScopeId {
    ScopeId::new("fleet")
}

fn request(position: u64) -> HoldRequest {
    HoldRequest {
        id: HoldId { agent: AgentId::new("agent"), position },
        run: ScopeId::new("run:a/1"),
        shared_scopes: vec![fleet()],
        model: MODEL.into(),
        input_tokens: 0,
        can_tighten: false,
        allowance: Money::ZERO,
        max_tokens: 32_000,
        at_least: None,
        background: false,
    }
}

fn settle(position: u64) -> Command {
    Command::Close(request(position).id, Closing::Settled(Money::from_cents(1), Usage::default()))
}

#[tokio::test]
async fn requests_that_arrive_together_are_all_stored_before_any_is_answered() {
    let (office, coordinator) = Office::open().await;
    let ask = async |position| {
        (coordinator.hold(request(position)).await.unwrap(), office.stored_entries())
    };
    assert_eq!(join_all((0..20).map(ask)).await, vec![(GRANTED, 20); 20]);
}

#[tokio::test]
async fn a_hold_asked_for_again_keeps_its_place_and_answers_the_latest_asker() {
    let (_office, coordinator) = Office::open().await;
    let pace = |pace| coordinator.send(Command::Pace(MODEL.into(), Some(pace)));
    pace(0).await.unwrap();
    assert!(coordinator.hold(request(1)).now_or_never().is_none(), "this asker goes away");
    let [mut rival, mut earlier, mut latest] =
        [2, 1, 1].map(|position| Box::pin(coordinator.hold(request(position))));
    for asker in [&mut rival, &mut earlier, &mut latest] {
        assert!(poll!(asker).is_pending());
    }
    pace(1).await.unwrap();
    assert!(matches!(earlier.await, Err(Unavailable::Superseded)));
    assert_eq!(latest.now_or_never().unwrap().unwrap(), GRANTED);
    assert_eq!(coordinator.statement().await.unwrap().waiting, 1);
}

#[tokio::test]
async fn it_wakes_by_itself_for_paced_waiters() {
    let (_office, coordinator) = Office::open().await;
    // The alarm that this sets must give way to nearer ones.
    coordinator.send(Command::Pause("other".into(), 3_600_000)).await.unwrap();
    coordinator.send(Command::Pace(MODEL.into(), Some(6_000))).await.unwrap();
    for answer in join_all((0..4).map(|position| coordinator.hold(request(position)))).await {
        assert_eq!(answer.unwrap(), GRANTED);
    }
}

#[tokio::test]
async fn spends_come_in_order_and_an_exhaustion_is_told() {
    let (_office, coordinator) = Office::open().await;
    let mut exhaustions = coordinator.exhaustions();
    coordinator.hold(request(1)).await.unwrap();
    coordinator.send(settle(1)).await.unwrap();
    let spends = coordinator.spends(vec![ScopeId::new("unknown"), fleet()]).await.unwrap();
    assert!(spends.iter().map(|spend| spend.total()).eq([0, 1].map(Money::from_cents)));
    coordinator.send(Command::Limit(fleet(), Limit::forever(Money::from_cents(1)))).await.unwrap();
    assert_eq!(
        exhaustions.try_recv(),
        Ok((fleet(), "fleet has $0.00 of $0.01 in all left".into()))
    );
}

#[tokio::test]
async fn a_ledger_is_busy_until_its_coordinator_stops() {
    let (office, coordinator) = Office::open().await;
    let Err(Unavailable::Ledger(error)) = office.start().await else {
        panic!("a second one started")
    };
    assert!(matches!(*error, BusError::Busy(_)));
    let mut broken = pin!(coordinator.broken());
    assert!(poll!(&mut broken).is_pending());
    let _successor = office.restart(coordinator).await;
    assert!(poll!(broken).is_ready());
}

#[tokio::test]
async fn totals_survive_a_rewrite_and_a_restart() {
    let (office, coordinator) = Office::open().await;
    coordinator
        .send(Command::Limit(fleet(), Limit::forever(Money::from_cents(900_000))))
        .await
        .unwrap();
    let (open, unconfirmed) = (request(100_000), request(100_001));
    coordinator.hold(open.clone()).await.unwrap();
    coordinator.hold(unconfirmed.clone()).await.unwrap();
    coordinator.send(Command::Close(unconfirmed.id, Closing::Unconfirmed)).await.unwrap();
    for start in (0..26_000).step_by(1_000) {
        join_all((start..start + 1_000).map(async |position| {
            assert_eq!(coordinator.hold(request(position)).await.unwrap(), GRANTED);
            coordinator.send(settle(position)).await.unwrap();
        }))
        .await;
    }
    let before = coordinator.statement().await.unwrap();
    assert!(office.stored_entries() < 2_100, "52,000 entries were written");

    let coordinator = office.restart(coordinator).await;
    let after = coordinator.statement().await.unwrap();
    let (fleet_before, fleet_after) = (&before.scopes[0], &after.scopes[0]);
    assert_eq!(fleet_after.forever.confirmed, Money::from_cents(26_000));
    assert_eq!(
        (&fleet_after.forever, &fleet_after.limits),
        (&fleet_before.forever, &fleet_before.limits)
    );
    assert_eq!(after.unconfirmed, before.unconfirmed);
    assert_eq!(coordinator.hold(request(0)).await.unwrap(), Answer::Stale);
    coordinator.send(settle(open.id.position)).await.unwrap();
    assert_eq!(coordinator.spend(&fleet()).await.unwrap().held, Money::ZERO);
}

#[tokio::test]
async fn a_failed_rewrite_breaks_it_and_turns_waiters_away() {
    let (office, coordinator) = Office::open().await;
    coordinator.send(Command::Suspend(true)).await.unwrap();
    let mut waiter = pin!(coordinator.hold(request(100_000)));
    assert!(poll!(&mut waiter).is_pending());
    // Appends still reach the open file, but no new one can be made.
    std::fs::remove_dir_all(office.bus.path("ledger").unwrap().parent().unwrap()).unwrap();
    join_all((0..50_000).map(|position| coordinator.send(settle(position)))).await;
    coordinator.broken().await;
    assert!(matches!(waiter.await, Err(Unavailable::Ledger(_))));
    assert!(matches!(coordinator.hold(request(100_001)).await, Err(Unavailable::Ledger(_))));
}
