//! Runs that are submitted to a fleet whose operator allows no commands on its hosts.

use fleet_testkit::{Gate, NatsServer, Process, Reply, ScriptedModel};
use serde_json::json;

use super::{WHERE, assert_says};
use crate::support::{Machine, cluster::alone, scripts::*, wait_until};

#[test]
fn a_sandboxed_run_has_commands_and_moves_with_its_changes_when_its_worker_dies() {
    let (machine, nats, moved) =
        (Machine::with_repository(&[("a.txt", "one\n")]), NatsServer::start(""), Gate::default());
    machine.write("../fleet.toml", "version = 1\n[sandbox]\nimage = 'fleet-test:tools'\n");
    let gate = moved.clone();
    let model = ScriptedModel::start(move |request| match request.turn() {
        0 => calling([bash(&format!("{WHERE} >>a.txt; git commit -qam Mine; echo $DOCKER_HOST"))]),
        1 => calling([bash(&format!("cat a.txt; git log --format=%s; {WHERE}"))]).held_by(&gate),
        _ => Reply::text("Done."),
    });
    let link = format!("--nats={}", nats.url());
    let joining = [&*link, crate::support::cluster::SHORT_LEASE];
    let (api, _server) = alone(&model, &[&joining[..], &[&machine.allow_repository()]].concat());
    // That a worker calls itself disposable is no leave to run commands on it.
    let worker = || {
        Process::start_with(
            env!("CARGO_BIN_EXE_fleet").as_ref(),
            &model,
            &[&["worker"], &joining[..]].concat(),
            |it| {
                it.env("FLEET_CONFIG", machine.path("fleet.toml"))
                    .env("IS_SANDBOX", "1")
                    .env("FLEET_STATE_DIR", machine.state_dir())
            },
        )
    };
    let folder = machine.state_dir().join("workers/1");
    let filter = format!("--filter=label=fleet.sandbox.fleet={}", folder.display());
    let containers = || machine.docker(&["ps", "--all", "--quiet", &filter]).len();

    let mut first = worker();
    // A submitter's variables are for the container, and mean nothing to the worker.
    let options = json!({"permissionMode": "bypassPermissions", "env": {"DOCKER_HOST": "none"}});
    let id = api.submit("Go", machine.on_repository(options));
    model.wait_until("the first command has run", |calls| calls.len() == 2);
    assert_eq!(containers(), 1);
    first.kill();
    moved.open();
    let _second = worker();
    assert_eq!(api.result(&id)["subtype"], "success");
    let results = results(&model);
    let [before, after] =
        [&results[0], results.last().unwrap()].map(|it| it.text.split_once("\n\n").unwrap());
    assert_eq!([before.0.trim(), after.0.trim()], ["none", "one\ninside\nChange\ninside"]);
    assert_says(after.1, "newest first: refs/fleet/");
    assert_says(&api.send(&format!("GET /v1/runs/{id}/patch"), &[], "").1, " one\n+inside\n");

    let id = api.submit(
        "Go",
        machine.on_repository(json!({"sandbox": "docker", "allowedTools": ["Bash"]})),
    );
    assert_eq!(api.result(&id)["permission_denials"], json!([]));
    assert_says(&api.send(&format!("GET /v1/runs/{id}/patch"), &[], "").1, "+inside\n");
    wait_until("the worker has removed its containers", || containers() == 0);
}
