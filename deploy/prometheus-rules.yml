# Alerts for one fleet. Every server reports the whole fleet's gauges, hence max and min.
groups:
  - name: fleet
    rules:
      - alert: FleetHasNoCoordinator
        expr: max(fleet_coordinator_up) == 0 or absent(fleet_coordinator_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No server reports a coordinator, so no call is granted. Check the servers and NATS.
      - alert: FleetHasNoWorkers
        expr: max(fleet_workers) == 0 and max(fleet_queued_runs) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Work is queued and there is no worker.
      - alert: FleetQueueIsStuck
        expr: max(fleet_queued_runs) > 0 and max(fleet_paused) == 0 and sum(increase(fleet_queue_wait_seconds_count[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work is queued and none has reached a worker for 15 minutes.
      - alert: FleetBudgetIsLow
        expr: min by (scope, period) (fleet_budget_headroom_dollars / (fleet_budget_limit_dollars > 0)) < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.scope }} has less than a tenth of its limit ({{ $labels.period }}) left."
      - alert: FleetSpendIsUnconfirmed
        expr: max(fleet_budget_unconfirmed_dollars{scope="fleet",period="day"}) > 5 + 0.1 * max(fleet_budget_spent_dollars{scope="fleet",period="day"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Much of today's spend is for calls whose cost was never learnt. Reconcile them with `fleet budget`.
      - alert: FleetKeyIsRefused
        expr: sum(increase(fleet_agents_ended_total{ending="unauthorized"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The model API refuses a worker's key.
      - alert: FleetModelCallsFail
        expr: sum by (model) (rate(fleet_model_calls_total{outcome!="ok"}[10m])) / sum by (model) (rate(fleet_model_calls_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than a fifth of the calls to {{ $labels.model }} fail."
      - alert: FleetAgentsRestart
        expr: sum by (cause) (increase(fleet_agent_restarts_total[15m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Agents keep being restarted ({{ $labels.cause }})."
      - alert: FleetReviewsAreIncomplete
        expr: sum(increase(fleet_reviews_ended_total{status=~"partial|failed"}[1h])) > 2 + 0.2 * sum(increase(fleet_reviews_ended_total{status="complete"}[1h]))
        labels: {severity: warning}
        annotations:
          summary: Many of the last hour's reviews were partial or failed.
      - alert: FleetDropsSpans
        expr: sum(increase(fleet_spans_total{outcome="dropped"}[10m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Spans do not reach the collector, so traces have gaps.
