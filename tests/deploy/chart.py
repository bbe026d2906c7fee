"""Runs Helm on the chart."""

import json

from harness import ROOT
from outside import SERVICES, attempt

CHART = ROOT / "helm/fleet"
HELM = SERVICES / "helm"


def helm(verb, values, *flags, release="fleet"):
    return attempt(HELM, verb, release, CHART, "--values", "-", *flags, given=json.dumps(values, ensure_ascii=False))


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


REVIEWER = "---\nname: sql\ndescription: Reads migrations.\n---\nLook."

# Every option that needs neither a custom resource nor privileges.
EVERYTHING = {
    "imagePullSecrets": [{"name": "pull"}],
    "model": {"prices": "[models.own]\nprice = { input = 1, output = 2 }\n"},
    "budget": {"teams": {"web": {"day": 0.5}}, "repositories": {"https://github.com/acme/shop": {"month": 9}}},
    "reviews": {"repositories": [{"match": "https://github.com/acme/*"}], "reviewers": {"sql": REVIEWER}},
    "worker": {"nodeSelector": {"pool": "agents"}, "tolerations": [{"operator": "Exists"}], "podLabels": {"a": "b"}},
    "sandbox": {"engine": "remote", "image": "box", "remote": {"host": "tcp://engine:2376", "existingSecret": "tls"}},
    "ingress": {"enabled": True, "host": "fleet.example.test", "tlsSecret": "site", "className": "web"},
    "networkPolicy": {"from": [{"namespaceSelector": {"matchLabels": {"role": "ingress"}}}]},
    "tracing": {"existingSecret": "collector"},
    "jaeger": {"enabled": True},
}
