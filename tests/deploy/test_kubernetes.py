"""The chart on a real node. The tests share one release, and follow its life in order."""

import json
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from chart import EVERYTHING, helm, merged
from cluster import NODE, Release
from harness import PROGRAMS, ROOT
from outside import Fleet, Gitea, assert_reviewed, attempt, expose, free_port, run, start, until

ARITHMETIC = "---\nname: arithmetic\ndescription: Checks sums.\n---\nCheck every sum.\n"
BACKUP = ROOT / "deploy/backup"


@pytest.fixture(scope="module")
def model_secret(model, cleanup):
    return {
        "ANTHROPIC_API_KEY": model.address["key"],
        "ANTHROPIC_BASE_URL": expose(model.address["url"], NODE, cleanup),
    }


@pytest.fixture(scope="module")
def gitea(cleanup):
    return Gitea(NODE, cleanup)


@pytest.fixture(scope="module")
def release(model_secret, gitea):
    run("ctr", "images", "import", PROGRAMS.parent / "deployment-images.tar")
    release = Release("fleet", "restricted")
    release.put_secret("fleet-model", **model_secret)
    release.put_secret("fleet-forge", GITEA_TOKEN=gitea.new_token(), GITEA_WEBHOOK_SECRET="first")
    repository = {"match": f"{gitea.url}/owner/*", "team": "web", "reviewers": ["arithmetic"]}
    values = {
        "forge": {"giteaUrl": gitea.url},
        "reviews": {"repositories": [repository], "reviewers": {"arithmetic": ARITHMETIC}, "pollSeconds": 0},
        "budget": {"teams": {"web": {"day": 20}}},
        "jaeger": {"enabled": True},
    }
    release.deploy("install", values)
    return release


def calls(model, prompt):
    return [call for call in model.calls if prompt in call["prompt"]]


def worker_of(release, run):
    name = release.fleet(f"/v1/runs/{run}")["worker"]
    return next(pod for pod in release.pods("worker") if name.startswith(pod))


@contextmanager
def load(fleet):
    """Submits runs all the while, and tries no request twice."""
    stop, runs = threading.Event(), []

    def submit():
        while not stop.wait(0.5):
            runs.append(fleet.submit("Work"))

    with ThreadPoolExecutor() as pool:
        submitting = pool.submit(submit)
        try:
            yield runs
        finally:
            stop.set()
        submitting.result()
    assert {fleet.result(run)["subtype"] for run in runs} == {"success"}
    print(f"{len(runs)} runs were submitted meanwhile")


def test_it_installs_under_restricted_with_its_limits_and_passes_helm_test(release):
    tested = release.helm("test", "--logs")
    assert tested.returncode == 0, tested.stdout
    for component, count in [("server", 2), ("worker", 2), ("nats", 3)]:
        restarts = [pod["status"]["containerStatuses"][0]["restartCount"] for pod in release.pods(component).values()]
        assert restarts == [0] * count
    assert release.fleet.standing("fleet", "month")["limit_usd"] == 100
    assert release.fleet.standing("team:web", "day")["limit_usd"] == 20


def test_the_api_server_takes_every_other_option(release):
    rendered = helm("template", EVERYTHING, "--namespace", "fleet", "--skip-tests", release="other").stdout
    release.kubectl("create", "--dry-run=server", "--warnings-as-errors", "--filename", "-", given=rendered)


def test_a_run_goes_through_the_service_and_leaves_metrics(release, model):
    release.fleet.complete("Work")
    assert release.fleet.standing()["spent_usd"] == pytest.approx(model.bill) and model.bill > 0
    token = release.secret("fleet-generated", "FLEET_METRICS_TOKEN")
    metrics = Fleet(release.fleet.url, token).send("/metrics")
    for name in ["queued_runs", "busy_slots", "running_reviews"]:
        assert f"\nfleet_{name} " in metrics, "scaling needs it"
    for pod in release.pods("worker").values():
        assert Fleet(f"http://{pod['status']['podIP']}:9090", token).status("/metrics") == 200


def test_a_webhook_brings_a_review_by_the_reviewer_in_the_values(release, gitea):
    gitea.send_webhooks(release.fleet, "first")
    review = assert_reviewed(release.fleet, gitea, "first", "Cannot count")
    assert release.fleet.standing("team:web")["spent_usd"] == pytest.approx(review["cost_usd"])


def test_a_runs_trace_reaches_jaeger(release):
    trace = release.fleet(f"/v1/runs/{release.fleet.complete('Work')}")["trace_id"]
    jaeger = Fleet(f"http://{release.get('service', 'fleet-jaeger')['spec']['clusterIP']}:16686", "")
    until(lambda: "Glob" in jaeger.send(f"/api/traces/{trace}"))


def test_no_program_in_a_workers_pod_can_read_the_key_of_another(release):
    listing = "for file in /proc/[0-9]*/environ; do [ $file = /proc/$$/environ ] || ! [ -r $file ] || echo $file; done"
    assert release.kubectl("exec", "deployment/fleet-worker", "--", "sh", "-c", listing) == ""


def test_a_worker_that_is_deleted_drains_and_nothing_is_repeated(release, model):
    fleet = release.fleet
    run = fleet.submit("Outlast a drain")
    until(lambda: calls(model, "Outlast a drain"))
    release.kubectl("delete", "pod", worker_of(release, run), "--wait=false")
    until(lambda: any(worker["draining"] for worker in fleet("/v1/workers")["workers"]))
    model.open("drain")
    assert fleet.result(run)["subtype"] == "success"
    assert [call["turn"] for call in calls(model, "Outlast a drain")] == [0, 1]
    release.settle()


def test_an_upgrade_under_load_loses_no_run_and_keeps_the_spend(release, model):
    fleet, old = release.fleet, {*release.pods("server"), *release.pods("worker")}
    changes = {"budget": {"usd": 150, "teams": {"web": {"month": 30}}}, "settings": {"agent": {"max_turns": 50}}}
    del release.values["budget"]["teams"]["web"]
    held = fleet.submit("Outlast an upgrade")
    until(lambda: calls(model, "Outlast an upgrade"))
    holder, spent, earlier = worker_of(release, held), fleet.standing()["spent_usd"], len(calls(model, "Work"))
    with load(fleet) as runs, ThreadPoolExecutor() as pool:
        upgrade = pool.submit(release.deploy, "upgrade", changes)
        until(lambda: "deletionTimestamp" in release.pods("worker")[holder]["metadata"] or upgrade.done())
        model.open("upgrade")
        upgrade.result()
        release.settle()
    assert not old & {*release.pods("server"), *release.pods("worker")}
    assert fleet.result(held)["subtype"] == "success"
    assert len(calls(model, "Work")) - earlier == 3 * len(runs) > 0
    standing = fleet.standing("fleet", "month")
    assert (standing["limit_usd"], standing["unconfirmed_usd"]) == (150, 0)
    assert fleet.standing()["spent_usd"] == pytest.approx(model.bill) and model.bill > spent > 0
    assert [fleet.standing("team:web", it)["limit_usd"] for it in ["day", "month"]] == [None, 30]


def test_a_worker_that_is_killed_costs_only_its_call(release, model):
    fleet = release.fleet
    run = fleet.submit("Outlast a death")
    until(lambda: len(calls(model, "Outlast a death")) == 2)
    release.kubectl("delete", "pod", worker_of(release, run), "--grace-period=1")
    assert fleet.result(run)["subtype"] == "success"
    assert [call["turn"] for call in calls(model, "Outlast a death")] == [0, 1, 1]
    assert len(fleet("/v1/budget")["unconfirmed"]) == 1
    release.settle()


def test_nats_is_replaced_server_by_server_under_load(release, model):
    fleet, old = release.fleet, {pod["metadata"]["uid"] for pod in release.pods("nats").values()}
    with load(fleet):
        release.deploy("upgrade", {"nats": {"podAnnotations": {"round": "2"}}})
        release.settle()
    assert not old & {pod["metadata"]["uid"] for pod in release.pods("nats").values()}
    standing = fleet.standing()
    assert standing["spent_usd"] <= model.bill + 1e-9 <= standing["spent_usd"] + standing["unconfirmed_usd"]


def test_the_models_key_is_rotated(release, model_secret):
    release.put_secret("fleet-model", **model_secret | {"ANTHROPIC_API_KEY": "revoked"})
    assert release.helm("test").returncode != 0
    assert "cannot call the model" in release.kubectl("logs", "fleet-test")
    release.fleet.complete("Work")
    release.restart("worker")
    refused = release.fleet.result(release.fleet.submit("Work"))
    assert refused["subtype"] == "error_during_execution", refused
    release.put_secret("fleet-model", **model_secret)
    release.restart("worker")
    release.fleet.complete("Work")


def test_the_admin_token_and_the_forges_credentials_are_rotated(release, gitea):
    old = release.fleet
    member = Fleet(old.url, old("/v1/tokens", {"name": "ci", "role": "member", "team": "web"})["token"])
    release.put_secret("fleet-admin", FLEET_TOKEN="a-second-token-that-is-long")
    release.put_secret("fleet-forge", GITEA_TOKEN=gitea.new_token(), GITEA_WEBHOOK_SECRET="second")
    release.deploy("upgrade", {"admin": {"existingSecret": "fleet-admin"}})
    release.restart("worker")
    assert [it.status("/v1/runs") for it in [old, release.fleet, member]] == [401, 200, 200]
    gitea.send_webhooks(release.fleet, "second")
    assert_reviewed(release.fleet, gitea, "second", "Cannot count")


def test_the_password_of_nats_is_rotated(release):
    fleet = release.fleet
    fleet("/v1/pause", {"paused": True}, "PUT")
    waiting, spent = fleet.submit("Work"), fleet.standing()["spent_usd"]
    password = json.dumps({"stringData": {"FLEET_NATS_PASSWORD": "1k-starts-like-a-number"}})
    release.kubectl("patch", "secret", "fleet-generated", "--patch", password)
    release.kubectl("delete", "pods", "--selector", "app.kubernetes.io/instance=fleet")
    release.settle()
    assert until(fleet.standing)["spent_usd"] == spent
    fleet("/v1/pause", {"paused": False}, "PUT")
    assert fleet.result(waiting)["subtype"] == "success"


def test_a_rollback_keeps_rotated_credentials_and_nats_keeps_its_size(release):
    before = release.get("secret", "fleet-generated")["data"]
    release.deploy("upgrade", {})
    revision = json.loads(release.helm("history", "--output", "json").stdout)[-2]["revision"]
    rolled = release.helm("rollback", str(revision), "--wait")
    assert rolled.returncode == 0, rolled.stderr
    assert release.get("secret", "fleet-generated")["data"] == before
    shrunk = helm("upgrade", merged(release.values, {"nats": {"replicas": 1}}), "--namespace", release.namespace)
    assert shrunk.returncode != 0 and "nats.replicas is 3" in shrunk.stderr


def test_a_backup_is_restored_after_the_loss_of_every_volume(release, gitea, tmp_path):
    fleet, folder = release.fleet, tmp_path / "backup"
    finished = fleet.complete("Work")
    member = Fleet(fleet.url, fleet("/v1/tokens", {"name": "kept", "role": "member", "team": "web"})["token"])
    fleet("/v1/pause", {"paused": True}, "PUT")
    waiting = fleet.submit("Work")

    def stored():
        # Each reading gives the messages new ids.
        messages = re.sub('"uuid":"[^"]*"', "", fleet.send(f"/v1/runs/{finished}/events?follow=false"))
        assert "Glob" in messages
        return fleet("/v1/budget"), fleet("/v1/runs?limit=1000"), fleet("/v1/reviews"), messages

    before, began = stored(), time.monotonic()
    run(BACKUP, "save", "fleet", "fleet", folder)
    release.settle()
    assert until(stored) == before
    print(f"stopped for {time.monotonic() - began:.0f} s")

    assert release.helm("uninstall", "--wait").returncode == 0
    release.kubectl("delete", "persistentvolumeclaims", "--all")
    release.deploy("install", {})
    fleet = release.fleet
    assert fleet("/v1/runs")["runs"] == []

    damaged = tmp_path / "damaged"
    run("cp", "--recursive", folder, damaged)
    run("truncate", "--size=-1", damaged / "fleet-nats-1.tar.gz")
    assert "nothing was changed" in attempt(BACKUP, "restore", "fleet", "fleet", damaged).stderr
    assert fleet.status("/readyz") == 200

    run(BACKUP, "restore", "fleet", "fleet", folder)
    release.settle()
    assert until(stored) == before
    assert Fleet(fleet.url, member.token).status("/v1/runs") == 200
    fleet("/v1/pause", {"paused": False}, "PUT")
    assert fleet.result(waiting)["subtype"] == "success"
    release.deploy("upgrade", {"server": {"replicas": 1}, "worker": {"replicas": 1}})


@pytest.fixture(scope="module")
def registry(cleanup, tmp_path_factory):
    """Has the sandbox's image."""
    address, folder = f"{NODE}:{free_port(NODE)}", tmp_path_factory.mktemp("registry")
    settings = {"version": "0.1", "http": {"addr": address}, "storage": {"filesystem": {"rootdirectory": str(folder)}}}
    (folder / "settings").write_text(json.dumps(settings))
    start(cleanup, "docker-registry", "serve", folder / "settings", stderr=subprocess.DEVNULL)
    push = ["ctr", "images", "push", "--plain-http", f"{address}/sandbox:1", "docker.io/library/fleet-test:sandbox"]
    until(lambda: attempt(*push).returncode == 0)
    return address


@pytest.fixture
def assert_sandboxes(release, model, model_secret):
    """Installs another fleet, whose external NATS is the first one's, and runs a command in a sandbox there."""

    def check(other, sandbox):
        other.put_secret("fleet-model", **model_secret)
        password = release.secret("fleet-generated", "FLEET_NATS_PASSWORD")
        other.put_secret("bus", FLEET_NATS_URL=f"nats://fleet:{password}@fleet-nats.fleet.svc:4222")
        nats = {"external": {"existingSecret": "bus", "prefix": other.namespace}}
        other.deploy(
            "install", {"server": {"replicas": 1}, "worker": {"replicas": 1}, "nats": nats, "sandbox": sandbox}
        )
        # A new Service's route can come a moment after its pods are ready.
        until(lambda: other.fleet("/v1/workers"))
        other.fleet.complete(prompt := f"Say where you are: {other.namespace}", permissionMode="bypassPermissions")
        assert calls(model, prompt)[-1]["results"] == [{"text": "fleet-guest", "is_error": False}]
        assert len(other.fleet("/v1/runs")["runs"]) == 1
        assert other.helm("uninstall").returncode == 0

    return check


def test_a_sidecar_engine_runs_sandboxes(assert_sandboxes, registry):
    sidecar = {"image": "fleet-test:engine", "args": [f"--insecure-registry={registry}"]}
    sandbox = {"engine": "sidecar", "image": f"{registry}/sandbox:1", "sidecar": sidecar}
    assert_sandboxes(Release("sidecar", "privileged"), sandbox)


def test_a_remote_engine_runs_sandboxes_for_restricted_pods(assert_sandboxes, registry, tmp_path):
    host, image = "engine.machine.svc", f"{registry}/sandbox:1"
    new = "openssl req -x509 -newkey rsa:2048 -nodes"
    run(*f"{new} -subj /CN=ca -keyout ca-key.pem -out ca.pem".split(), cwd=tmp_path)
    leaf = f"-CA ca.pem -CAkey ca-key.pem -addext subjectAltName=DNS:{host} -addext basicConstraints=CA:FALSE"
    run(*f"{new} -subj /CN=engine -keyout key.pem -out cert.pem {leaf}".split(), cwd=tmp_path)
    files = {name: (tmp_path / name).read_text() for name in ["ca.pem", "cert.pem", "key.pem"]}

    machine = Release("machine", "privileged")
    machine.put_secret("tls", **files)
    flags = "--host=tcp://0.0.0.0:2376 --host=unix:///run/docker.sock --bridge=none --iptables=false --tlsverify"
    flags += f" --tlscacert=/tls/ca.pem --tlscert=/tls/cert.pem --tlskey=/tls/key.pem --insecure-registry={registry}"
    engine = {"name": "engine", "image": "fleet-test:engine", "command": ["dockerd", *flags.split()]}
    engine["securityContext"] = {"privileged": True}
    engine["volumeMounts"] = [{"name": "tls", "mountPath": "/tls"}, {"name": "data", "mountPath": "/var/lib/docker"}]
    volumes = [{"name": "tls", "secret": {"secretName": "tls"}}, {"name": "data", "emptyDir": {}}]
    overrides = json.dumps({"spec": {"containers": [engine], "volumes": volumes}})
    until(lambda: machine.get("serviceaccounts")["items"])
    machine.kubectl("run", "engine", "--image=fleet-test:engine", f"--overrides={overrides}")
    machine.kubectl("expose", "pod", "engine", "--port=2376")
    until(lambda: attempt(*f"kubectl --namespace machine exec engine -- docker pull {image}".split()).returncode == 0)

    other = Release("remote", "restricted")
    other.put_secret("tls", **files)
    remote = {"host": f"tcp://{host}:2376", "existingSecret": "tls"}
    assert_sandboxes(other, {"engine": "remote", "image": image, "remote": remote})
