"""The node of scripts/kubernetes-node, and releases of the chart on it."""

import base64
import json
import os

from chart import HELM, helm, merged
from outside import Fleet, attempt, run, until

# It is missing outside that script, so no other cluster is ever used.
NODE = os.environ["NODE_IP"]
SMALL = {"resources": {"requests": {"cpu": "10m"}}}
LOCAL = {
    "image": {"repository": "fleet-test", "tag": "service", "pullPolicy": "Never"},
    "server": SMALL,
    "worker": SMALL,
    "nats": SMALL | {"image": "fleet-test:nats", "syncInterval": ""},
    "jaeger": SMALL | {"image": "fleet-test:jaeger"},
}


class Release:
    """The release `fleet`, in a namespace of its own that enforces a Pod Security Standard."""

    def __init__(self, namespace, standard):
        self.namespace, self.values = namespace, LOCAL
        self.kubectl("create", "namespace", namespace)
        labels = [f"pod-security.kubernetes.io/{mode}={standard}" for mode in ["enforce", "warn"]]
        self.kubectl("label", "namespace", namespace, *labels)

    def kubectl(self, *words, **settings):
        return run("kubectl", "--namespace", self.namespace, *words, **settings)

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "--output", "json"))

    def pods(self, component):
        pods = self.get("pods", "--selector", f"app.kubernetes.io/component={component}")["items"]
        return {pod["metadata"]["name"]: pod for pod in pods}

    def put_secret(self, name, **keys):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys}
        self.kubectl("apply", "--filename", "-", given=json.dumps(secret))

    def secret(self, name, key):
        return base64.b64decode(self.get("secret", name)["data"][key]).decode()

    def deploy(self, verb, changes):
        self.values = merged(self.values, changes)
        ran = helm(verb, self.values, "--namespace", self.namespace, "--wait", "--timeout", "10m")
        assert ran.returncode == 0, ran.stderr + self.kubectl("get", "pods,events")
        assert "PodSecurity" not in ran.stderr

    def helm(self, verb, *flags):
        return attempt(HELM, verb, "fleet", "--namespace", self.namespace, *flags)

    def restart(self, *components):
        self.kubectl("rollout", "restart", *(f"deployment/fleet-{it}" for it in components))
        self.settle()

    def settle(self):
        """Waits until every pod is of the latest kind and ready, and the old ones have gone."""
        self.kubectl("rollout", "status", "deployment,statefulset", "--timeout", "10m")
        until(lambda: not any("deletionTimestamp" in it["metadata"] for it in self.get("pods")["items"]))

    @property
    def fleet(self):
        """The API, through the Service."""
        address = self.get("service", "fleet-server")["spec"]["clusterIP"]
        secret = self.values.get("admin", {}).get("existingSecret", "fleet-generated")
        return Fleet(f"http://{address}:8080", self.secret(secret, "FLEET_TOKEN"))
