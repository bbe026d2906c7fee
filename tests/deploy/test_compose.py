"""deploy/compose.yaml on the machine's engine."""

import json
import os
import shutil

import pytest
from harness import ROOT
from outside import TITLE, Fleet, Gitea, assert_reviewed, attempt, expose, free_port, run, until

TOKEN = "an-admin-token-that-is-long"


@pytest.fixture
def folder(tmp_path):
    for name in ["compose.yaml", "env.example"]:
        shutil.copy(ROOT / "deploy" / name, tmp_path)
    # The tests' NATS is older than this setting.
    (tmp_path / "nats.conf").write_text((ROOT / "deploy/nats.conf").read_text().replace("sync_interval: always", ""))
    return tmp_path


def test_it_does_not_start_without_its_secrets(folder):
    shutil.copy(folder / "env.example", folder / ".env")
    refused = attempt("docker-compose", "config", cwd=folder)
    assert refused.returncode != 0 and "set it in .env" in refused.stderr


def test_it_reviews_a_pull_request_and_a_backup_remembers_that(folder, model, cleanup):
    # This machine's address on Docker's own bridge, which containers on any network can reach.
    host = json.loads(run("ip", "-4", "-json", "address", "show", "docker0"))[0]["addr_info"][0]["local"]
    gitea = Gitea(host, cleanup)
    variables = {
        "COMPOSE_PROJECT_NAME": f"fleet-test-{os.getpid()}",
        "FLEET_IMAGE": "fleet-test:service",
        "NATS_IMAGE": "fleet-test:nats",
        "JAEGER_IMAGE": "fleet-test:jaeger",
        "FLEET_PORT": free_port("127.0.0.1"),
        "JAEGER_PORT": free_port("127.0.0.1"),
        "FLEET_TOKEN": TOKEN,
        "FLEET_NATS_PASSWORD": "1k-starts-like-a-number",
        "ANTHROPIC_API_KEY": model.address["key"],
        "ANTHROPIC_BASE_URL": expose(model.address["url"], host, cleanup),
        "FLEET_REVIEW_REPOSITORIES": f"{gitea.url}/owner/*",
        "GITEA_URL": gitea.url,
        "GITEA_TOKEN": gitea.new_token(),
        "GITEA_WEBHOOK_SECRET": "hook",
    }
    lines = "".join(f"{name}={value}\n" for name, value in variables.items())
    (folder / ".env").write_text((folder / "env.example").read_text() + lines)
    fleet, jaeger = (Fleet(f"http://127.0.0.1:{variables[it]}", TOKEN) for it in ["FLEET_PORT", "JAEGER_PORT"])

    def compose(*words):
        return run("docker-compose", *words, cwd=folder)

    cleanup.callback(compose, "down", "--volumes")
    try:
        compose("up", "--detach")
        until(lambda: len(fleet("/v1/workers")["workers"]) == 2)
        gitea.send_webhooks(fleet, "hook")
        review = assert_reviewed(fleet, gitea, "change", TITLE)
        traced = fleet(f"/v1/runs/{fleet.complete('Work')}")
        until(lambda: "Glob" in jaeger.send(f"/api/traces/{traced['trace_id']}"))
    finally:
        print(compose("logs", "--no-color"))

    compose("stop")
    run("sh", "-c", f"docker cp {compose('ps', '--all', '--quiet', 'nats').strip()}:/data - >backup.tar", cwd=folder)
    compose("down", "--volumes")
    compose("up", "--no-start")
    helper = (
        f"docker run --rm --interactive --user 0 --volumes-from {compose('ps', '--all', '--quiet', 'nats').strip()}"
    )
    run("sh", "-c", f"{helper} --entrypoint tar fleet-test:service -x -C / <backup.tar", cwd=folder)
    compose("start")
    standing = until(lambda: fleet.standing("fleet", "month"))
    assert standing["limit_usd"] == 100
    assert standing["spent_usd"] == pytest.approx(model.bill) == pytest.approx(review["cost_usd"] + traced["cost_usd"])
    assert review["id"] in compose("exec", "-T", "server", "fleet", "reviews")
