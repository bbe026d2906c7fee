# A whole fleet on one machine. docs/deploying.md has the steps, and env.example the variables.
x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]

x-fleet: &fleet
  <<: *confined
  image: ${FLEET_IMAGE:-fleet:0.1.0}
  depends_on: [nats]
  volumes: [/var/lib/fleet]
  networks: [default, bus]

x-variables: &variables
  FLEET_NATS_URL: nats://fleet:${FLEET_NATS_PASSWORD:?set it in .env}@nats:4222
  FLEET_METRICS_TOKEN:
  GITHUB_SERVER_URL:
  GITLAB_URL:
  GITEA_URL:
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

services:
  nats:
    <<: *confined
    image: ${NATS_IMAGE:-nats:2.15.3-alpine}
    command: [--config, /etc/nats/fleet.conf]
    environment:
      # NATS parses the value, and would take a bare password that starts with a digit for a number.
      PASSWORD: '"${FLEET_NATS_PASSWORD}"'
    volumes: ["./nats.conf:/etc/nats/fleet.conf:ro", "data:/data"]
    networks: [bus]

  server:
    <<: *fleet
    command: [serve]
    environment:
      <<: *variables
      FLEET_TOKEN: ${FLEET_TOKEN:?set it in .env}
      # For the health check, and for commands that are run with `docker compose exec`.
      FLEET_URL: http://127.0.0.1:8080
      FLEET_BUDGET_USD: ${FLEET_BUDGET_USD:-100}
      FLEET_BUDGET_PERIOD: ${FLEET_BUDGET_PERIOD:-month}
      FLEET_RUN_BUDGET_USD: ${FLEET_RUN_BUDGET_USD:-5}
      FLEET_JAEGER_URL: http://127.0.0.1:${JAEGER_PORT:-16686}
      FLEET_REVIEW_REPOSITORIES:
      FLEET_ALLOW_REPOSITORIES:
      GITHUB_WEBHOOK_SECRET:
      GITLAB_WEBHOOK_SECRET:
      GITEA_WEBHOOK_SECRET:
    ports: ["127.0.0.1:${FLEET_PORT:-8080}:8080"]
    healthcheck: {test: [CMD, fleet, workers], interval: 10s, timeout: 30s, start_period: 30s}

  worker:
    <<: *fleet
    command: [worker]
    deploy: {replicas: 2}
    # The drain of 120 s, and then time to hand on what outlasted it.
    stop_grace_period: 150s
    environment:
      <<: *variables
      FLEET_WORKER_LISTEN: 0.0.0.0:9090
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:?set it in .env}
      ANTHROPIC_BASE_URL:
      GITHUB_TOKEN:
      GITHUB_APP_ID:
      GITHUB_APP_PRIVATE_KEY:
      GITLAB_TOKEN:
      GITEA_TOKEN:

  jaeger:
    <<: *confined
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.15.0}
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]

networks:
  bus: {internal: true}

volumes:
  data:
