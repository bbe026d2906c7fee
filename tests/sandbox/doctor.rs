//! `fleet doctor`.

use fleet_testkit::NatsServer;

use super::{IMAGE, assert_says};
use crate::support::{Machine, Ran, run, scripts::stepping};

/// Each line's verdict and subject.
fn verdicts(ran: &Ran) -> String {
    let start = |line: &str| line.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
    ran.stdout.lines().map(start).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_sound_machine_passes_and_nothing_is_spent_or_left() {
    let (model, machine, nats) = (stepping([]), Machine::new(), NatsServer::start(""));
    let ran = run(machine.fleet(&model).args(["doctor", IMAGE, "--nats", &nats.url()]));
    assert_eq!(
        verdicts(&ran),
        "ok key, ok model, ok git, ok NATS, ok Docker, ok image",
        "{}",
        ran.stdout
    );
    assert_eq!((ran.code, model.calls().len(), machine.leftovers()), (Some(0), 0, vec![]));
}

#[test]
fn each_fault_is_named_with_its_remedy() {
    let (model, machine, mut nats) = (stepping([]), Machine::new(), NatsServer::start(""));
    nats.kill();
    let mut bare = machine.fleet(&model);
    bare.args(["doctor", "--nats", &nats.url()])
        .env_remove("ANTHROPIC_API_KEY")
        .env("PATH", machine.path("tmp"));
    let ran = run(machine.without_engine(&mut bare));
    assert_eq!(
        verdicts(&ran),
        "FAIL key, skip model, FAIL git, FAIL NATS, FAIL Docker, skip image"
    );
    for remedy in ["ANTHROPIC_API_KEY", "install git", "--nats", "DOCKER_HOST"] {
        assert_says(&ran.stdout, remedy);
    }

    let mut wrong = machine.fleet(&model);
    let ran = run(wrong
        .args(["doctor", "--sandbox-image=fleet-test:none"])
        .env("ANTHROPIC_API_KEY", "wrong"));
    assert_eq!(verdicts(&ran), "ok key, FAIL model, ok git, skip NATS, ok Docker, FAIL image");
    assert_says(&ran.stdout, "make image");
    assert_eq!(ran.code, Some(1));
}
