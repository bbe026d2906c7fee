"""What the chart renders. test_kubernetes.py runs it."""

import tomllib

import pytest
import yaml
from chart import CHART, EVERYTHING, HELM, REVIEWER, helm, merged
from harness import ROOT
from outside import run

SIDECAR = {"sandbox": {"engine": "sidecar", "image": "box"}}
EXTERNAL = {"nats": {"external": {"existingSecret": "bus", "credsKey": "user.creds", "caKey": "ca.pem"}}}
MONITORED = {
    "metrics": {"serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}}},
    "autoscaling": {"enabled": True, "prometheusUrl": "http://prometheus:9090"},
}


def render(values=None, **more):
    rendered = helm("template", values or {}, **more)
    assert rendered.returncode == 0, rendered.stderr
    return {f"{it['kind']}/{it['metadata']['name']}": it for it in yaml.safe_load_all(rendered.stdout) if it}


def pods(objects):
    specs = {name: it.get("spec", {}) for name, it in objects.items()}
    specs = {name: spec.get("template", {}).get("spec", spec) for name, spec in specs.items()}
    return {name: spec for name, spec in specs.items() if "containers" in spec}


def containers(pod):
    return pod.get("initContainers", []) + pod["containers"]


def variables(objects, component):
    container = pods(objects)[f"Deployment/fleet-{component}"]["containers"][0]
    return {it["name"]: it.get("value") or it["valueFrom"]["secretKeyRef"]["name"] for it in container["env"]}


@pytest.mark.parametrize("values", [{}, EVERYTHING, SIDECAR, EXTERNAL, MONITORED])
def test_it_lints_and_every_mount_has_its_volume(values):
    run(HELM, "lint", "--strict", CHART, "--values", "-", given=yaml.dump(values))
    for name, pod in pods(render(values)).items():
        volumes = {it["name"] for it in pod.get("volumes", [])} | ({"data"} if "StatefulSet" in name else set())
        assert {mount["name"] for it in containers(pod) for mount in it.get("volumeMounts", [])} <= volumes, name


def test_versions_and_images_agree_everywhere():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    chart, values = (yaml.safe_load((CHART / name).read_text()) for name in ["Chart.yaml", "values.yaml"])
    assert (chart["version"], chart["appVersion"], chart.get("dependencies")) == (version, version, None)
    compose = (ROOT / "deploy/compose.yaml").read_text()
    for image in [f"fleet:{version}", values["nats"]["image"], values["jaeger"]["image"]]:
        assert f":-{image}}}" in compose


def test_the_default_has_a_budget_and_a_durable_store_with_a_password():
    objects = render()
    server = variables(objects, "server")
    assert [server[f"FLEET_{it}"] for it in ["BUDGET_USD", "BUDGET_PERIOD", "RUN_BUDGET_USD"]] == ["100", "month", "5"]
    assert "FLEET_ALLOW" not in server
    assert [objects[it]["spec"]["replicas"] for it in ["Deployment/fleet-server", "StatefulSet/fleet-nats"]] == [2, 3]
    configuration = objects["ConfigMap/fleet-nats"]["data"]["nats.conf"]
    assert 'sync_interval: "always"' in configuration
    assert configuration.count("password: $PASSWORD") == 2
    assert "sync_interval" not in str(render({"nats": {"syncInterval": ""}}))
    for kind in ["NetworkPolicy", "PodDisruptionBudget"]:
        assert {f"{kind}/fleet-{it}" for it in ["server", "worker", "nats"]} <= set(objects)


def test_every_pod_has_a_network_policy():
    objects = render(EVERYTHING)
    assert {f"NetworkPolicy/{name.split('/')[1]}" for name in pods(objects)} <= set(objects)


def test_only_the_sidecar_engine_has_privileges():
    for values, expected in [(EVERYTHING, []), (SIDECAR, ["engine"])]:
        unconfined = []
        for pod in pods(render(values)).values():
            assert pod["securityContext"]["runAsNonRoot"] and not pod["automountServiceAccountToken"]
            assert all(it["resources"]["requests"] for it in containers(pod))
            confined = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True}
            confined["capabilities"] = {"drop": ["ALL"]}
            unconfined += [it["name"] for it in containers(pod) if it["securityContext"] != confined]
        assert unconfined == expected


def test_each_process_gets_only_its_own_credentials():
    objects = render(EVERYTHING)
    server, worker = variables(objects, "server"), variables(objects, "worker")
    assert "fleet-model" not in str(objects["Deployment/fleet-server"])
    assert {"FLEET_TOKEN", "GITHUB_WEBHOOK_SECRET"} <= set(server) - set(worker)
    assert {"GITHUB_TOKEN", "GITHUB_APP_PRIVATE_KEY"} <= set(worker) - set(server)


def test_with_existing_secrets_it_renders_no_secret_and_always_the_same():
    values = {it: {"existingSecret": f"my-{it}"} for it in ["admin", "nats", "metrics"]}
    objects = render(values)
    assert objects == render(values) and "generated" not in str(objects)
    server = variables(objects, "server")
    names = [server[f"FLEET_{it}"] for it in ["TOKEN", "NATS_PASSWORD", "METRICS_TOKEN"]]
    assert names == ["my-admin", "my-nats", "my-metrics"]


def test_an_external_nats_takes_the_place_of_the_bundled_one():
    objects = render(EXTERNAL)
    assert "fleet-nats" not in str(objects)
    worker = variables(objects, "worker")
    files = [worker[f"FLEET_NATS_{it}"] for it in ["URL", "CREDS", "CA"]]
    assert files == ["bus", "/etc/fleet/nats/user.creds", "/etc/fleet/nats/ca.pem"]


def test_numbers_and_odd_text_reach_fleet_unchanged():
    entry = {"match": ["https://github.com/acme/*"], "max_comments": 7, "max_budget_usd": 0.25, "drafts": True}
    entry["skip_labels"] = ['say "no"\\', "é <b> 🙂", "{{ .Release.Name }}\n[x]"]
    settings = {"agent": {"max_turns": 1_000_000}, "sandbox": {"env": {"A.B": "c"}}}
    values = {"budget": {"usd": 2_000_000, "runUsd": 0}, "settings": settings}
    objects = render(values | {"reviews": {"repositories": [entry], "pollSeconds": 0}})
    reviews = tomllib.loads(objects["ConfigMap/fleet-server"]["data"]["reviews.toml"])
    assert reviews == {"version": 1, "poll_secs": 0, "repositories": [entry]}
    written = tomllib.loads(objects["ConfigMap/fleet-worker"]["data"]["fleet.toml"])
    assert written == {"version": 1, **settings} and isinstance(written["agent"]["max_turns"], int)
    server = variables(objects, "server")
    assert (server["FLEET_BUDGET_USD"], server["FLEET_RUN_BUDGET_USD"]) == ("2000000", "0")


@pytest.mark.parametrize(
    ("change", "rolled"),
    [
        ({"reviews": {"pollSeconds": 60}}, {"fleet-server"}),
        ({"reviews": {"reviewers": {"sql": REVIEWER + " Twice."}}}, {"fleet-worker"}),
        ({"settings": {"agent": {"max_turns": 5}}}, {"fleet-worker"}),
        ({"model": {"prices": "# None."}}, {"fleet-server", "fleet-worker"}),
        ({"nats": {"syncInterval": "1s"}}, {"fleet-nats"}),
    ],
)
def test_a_change_of_configuration_rolls_the_pods_that_read_it(change, rolled):
    before, after = render(EVERYTHING), render(merged(EVERYTHING, change))
    assert {name.split("/")[1] for name in pods(before) if before[name] != after[name]} == rolled


def test_the_ingress_opens_only_the_webhooks():
    (rule,) = render(EVERYTHING)["Ingress/fleet-server"]["spec"]["rules"]
    assert [it["path"] for it in rule["http"]["paths"]] == ["/webhooks"]


def test_scaling_owns_the_count_of_workers_and_scraping_has_its_token():
    objects = render(MONITORED)
    assert "replicas" not in objects["Deployment/fleet-worker"]["spec"]
    assert "fleet_queued_runs" in objects["ScaledObject/fleet-worker"]["spec"]["triggers"][0]["metadata"]["query"]
    monitor = objects["ServiceMonitor/fleet-metrics"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    credentials = monitor["spec"]["endpoints"][0]["authorization"]["credentials"]
    assert credentials["key"] in objects[f"Secret/{credentials['name']}"]["data"]


def test_the_longest_name_of_a_release_fits():
    assert max(len(it["metadata"]["name"]) for it in render(EVERYTHING, release="r" * 53).values()) <= 63


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"budgte": {}}, "budgte"),
        ({"budget": {"usd": None}}, "usd"),
        ({"budget": {"usd": -1}}, "usd"),
        ({"budget": {"teams": {"web": {"daily": 5}}}}, "daily"),
        ({"budget": {"teams": {"a b": {}}}}, "a b"),
        ({"budget": {"repositories": {"acme/shop": {"day": 1}}}}, "acme/shop"),
        ({"reviews": {"reviewers": {"sql": "No settings."}}}, "sql"),
        ({"settings": {"review": {}}}, "review"),
        (merged(MONITORED, {"autoscaling": {"minReplicas": 11}}), "maxReplicas"),
        ({"nats": {"replicas": 2}}, "replicas"),
        ({"reviews": {"repositories": [{"team": "web"}]}}, "match"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"autoscaling": {"enabled": True}}, "prometheusUrl"),
        ({"sandbox": {"engine": "sidecar"}}, "sandbox.image"),
        (merged(EVERYTHING, {"sandbox": {"remote": {"existingSecret": ""}}}), "sandbox.remote.existingSecret"),
    ],
)
def test_a_mistake_is_refused_by_name(values, named):
    rendered = helm("template", values)
    assert rendered.returncode != 0 and named in rendered.stderr
