# docs/deploying.md explains these. An unknown key is an error.

image:
  # No registry has it under this name: give yours. A released chart names the release's image.
  repository: fleet
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

model:
  # Each key becomes a variable of the workers: ANTHROPIC_API_KEY, or what Bedrock, Vertex or a gateway needs.
  # Empty if the service account is the credential.
  existingSecret: fleet-model
  # The text of a FLEET_MODELS file, which adds models or changes their prices.
  prices: ""

forge:
  # Workers get its GITHUB_TOKEN (or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY), GITLAB_TOKEN and GITEA_TOKEN.
  # Servers get its GITHUB_WEBHOOK_SECRET, GITLAB_WEBHOOK_SECRET and GITEA_WEBHOOK_SECRET. It is read if there are reviews.
  existingSecret: fleet-forge
  # For a forge of your own.
  githubUrl: ""
  gitlabUrl: ""
  giteaUrl: ""

admin:
  # Has the first admin token as FLEET_TOKEN. If empty, the chart makes one. Argo CD and `helm template` cannot keep what
  # the chart made, so they need this, nats.existingSecret and metrics.existingSecret.
  existingSecret: ""

# US dollars. `--set` takes whole numbers only; use `--set-json` or a file for cents.
budget:
  usd: 100
  # day, month or forever.
  period: month
  # The limit of a run that names none, and the most that one may name.
  runUsd: 5
  # Limits by team and by repository, for any of the three periods. Each install and upgrade sets those of the listed names.
  teams: {}
  #   web: {day: 20, month: 300}
  repositories: {}
  #   https://github.com/acme/shop: {month: 50}

reviews:
  # The entries of the reviews file, with its keys.
  repositories: []
  #   - match: https://github.com/acme/*
  #     team: web
  #     max_budget_usd: 2
  # How often to look for pull requests whose webhook was missed. 0 turns that off.
  pollSeconds: 300
  # Reviewers' Markdown files, by name. They add to or replace the built-in ones.
  reviewers: {}
  #   sql: |
  #     ---
  #     name: sql
  #     description: Finds migrations that lock or lose data.
  #     ---
  #     Find schema changes that would lock a large table.

# Runs that are submitted over the API.
runs:
  # Repositories that they may name.
  repositories: []
  # Any of commands, hooks and mcp. Each lets every submitter run programs in a worker's pod, and so control the fleet.
  allow: []
  maxQueue: 10000
  keepDays: 30

# The tables of the workers' fleet.toml.
settings: {}
#   permissions: {deny: ["Read(.env)"]}
#   sandbox: {memory: 2g}

server:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Each of these is in Kubernetes's own form.
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

worker:
  replicas: 2
  # Agents of runs, and whole reviews, at work on each.
  slots: 64
  reviewSlots: 8
  # How long a worker that is told to stop waits for calls and tools.
  drainSeconds: 120
  # For mirrors of repositories, and workspaces. A pod that needs more is evicted.
  cacheSize: 20Gi
  # For a cloud's workload identity.
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

nats:
  # Has the bundled servers' password as FLEET_NATS_PASSWORD: letters, digits, `-` and `_`. If empty, the chart makes one.
  existingSecret: ""
  image: nats:2.15.3-alpine
  # 1, 3 or 5. It cannot be changed later.
  replicas: 3
  # With `always`, a write is on disk before it is acknowledged. Empty leaves the setting out, for servers before 2.10.
  syncInterval: always
  storage:
    size: 20Gi
    # The cluster's default if empty.
    className: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  external:
    # Naming this Secret leaves the bundled servers out. It has the address, with any password, as FLEET_NATS_URL.
    existingSecret: ""
    # Its keys that hold a .creds file and a private CA's certificate, if it has them.
    credsKey: ""
    caKey: ""
    prefix: fleet

sandbox:
  # none     no sandboxes
  # sidecar  a Docker engine in each worker's pod. It is PRIVILEGED, so root on its node, and `restricted` refuses it
  # remote   an engine on another machine, on which the workers are as good as root
  engine: none
  # The agents' image. A sidecar pulls it, and a remote engine must have it.
  image: ""
  sidecar:
    image: docker:29-dind
    # A Secret of the type kubernetes.io/dockerconfigjson, for pulling the agents' image.
    pullSecret: ""
    # More arguments for dockerd.
    args: []
    storageSize: 30Gi
    # The sandboxes' memory and processors come on top of these.
    resources:
      requests: {cpu: 250m, memory: 512Mi}
  remote:
    # tcp://HOST:2376
    host: ""
    # Has ca.pem, cert.pem and key.pem.
    existingSecret: ""

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # Has the host's certificate. Leave it empty only if TLS ends before the Ingress.
  tlsSecret: ""
  # `/` opens the API and the dashboard too.
  paths: [/webhooks]
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the servers and the workers' metrics, as a policy's `from`. Empty is anyone.
  from: []
  # Where servers and workers may connect, besides DNS and the chart's own pods. This is anywhere but link-local addresses and private IPv6,
  # where clouds hand out the node's credentials.
  egress:
    - to:
        - namespaceSelector: {}
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
        - ipBlock: {cidr: "2000::/3"}
        - ipBlock: {cidr: "64:ff9b::/96", except: ["64:ff9b::a9fe:0/112"]}

# Scales the workers by the work that is queued and running. It needs KEDA, and a Prometheus that scrapes the servers.
autoscaling:
  enabled: false
  prometheusUrl: ""
  minReplicas: 2
  maxReplicas: 10
  # How many runs and reviews, queued or at work, call for one worker.
  workPerWorker: 8

metrics:
  # Has the bearer token for /metrics as FLEET_METRICS_TOKEN. If empty, the chart makes one.
  existingSecret: ""
  # It needs the Prometheus operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}

# json or text.
logFormat: json

tracing:
  # A collector's OTLP/HTTP address, such as http://collector:4318.
  endpoint: ""
  # Each key becomes a variable, such as OTEL_EXPORTER_OTLP_HEADERS.
  existingSecret: ""
  # Where browsers find Jaeger, so that runs link to their traces.
  jaegerUrl: ""

# A Jaeger to try tracing with. It keeps traces in memory, and has no login.
jaeger:
  enabled: false
  image: jaegertracing/jaeger:2.15.0
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# The user and group of every pod. Null leaves the choice to the cluster, as OpenShift wants.
runAsUser: 10001
