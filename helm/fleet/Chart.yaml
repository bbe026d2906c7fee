apiVersion: v2
name: fleet
description: Reviews pull requests and runs coding agents side by side, under a budget that holds
type: application
version: 0.1.0
appVersion: "0.1.0"
# Pods' sleep action, and sidecars that outlive the container beside them.
kubeVersion: ">=1.30.0-0"
keywords: [agents, code-review, nats]
