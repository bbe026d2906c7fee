# For `promtool test rules`: no alert in a healthy fleet, and each in a sick one.
rule_files: [../../deploy/prometheus-rules.yml]
tests:
  - name: healthy
    interval: 1m
    input_series:
      - {series: 'fleet_coordinator_up{instance="a"}', values: 1+0x60}
      - {series: 'fleet_coordinator_up{instance="b"}', values: 0+0x60}
      - {series: fleet_workers, values: 2+0x60}
      - {series: fleet_paused, values: 0+0x60}
      - {series: fleet_queued_runs, values: 3+0x60}
      - {series: fleet_queue_wait_seconds_count, values: 0+1x60}
      - {series: 'fleet_budget_limit_dollars{scope="fleet",period="day"}', values: 100+0x60}
      - {series: 'fleet_budget_headroom_dollars{scope="fleet",period="day"}', values: 48+0x60}
      - {series: 'fleet_budget_spent_dollars{scope="fleet",period="day"}', values: 50+0x60}
      - {series: 'fleet_budget_unconfirmed_dollars{scope="fleet",period="day"}', values: 2+0x60}
      - {series: 'fleet_agents_ended_total{ending="unauthorized"}', values: 1+0x60}
      - {series: 'fleet_model_calls_total{model="m",outcome="ok"}', values: 0+20x60}
      - {series: 'fleet_model_calls_total{model="m",outcome="overloaded"}', values: 0+1x60}
      - {series: 'fleet_agent_restarts_total{cause="worker_lost"}', values: 0+0x30 64+0x30}
      - {series: 'fleet_reviews_ended_total{status="complete"}', values: 0+10x60}
      - {series: 'fleet_reviews_ended_total{status="failed"}', values: 0+1x60}
      - {series: 'fleet_spans_total{outcome="dropped"}', values: 5+0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}
  - name: sick
    interval: 1m
    input_series:
      - {series: fleet_workers, values: 0+0x60}
      - {series: fleet_paused, values: 0+0x60}
      - {series: fleet_queued_runs, values: 3+0x60}
      - {series: fleet_queue_wait_seconds_count, values: 7+0x60}
      - {series: 'fleet_budget_limit_dollars{scope="fleet",period="day"}', values: 100+0x60}
      - {series: 'fleet_budget_headroom_dollars{scope="fleet",period="day"}', values: 5+0x60}
      - {series: 'fleet_budget_spent_dollars{scope="fleet",period="day"}', values: 65+0x60}
      - {series: 'fleet_budget_unconfirmed_dollars{scope="fleet",period="day"}', values: 30+0x60}
      - {series: 'fleet_agents_ended_total{ending="unauthorized"}', values: 0+1x60}
      - {series: 'fleet_model_calls_total{model="m",outcome="ok"}', values: 0+2x60}
      - {series: 'fleet_model_calls_total{model="m",outcome="overloaded"}', values: 0+1x60}
      - {series: 'fleet_agent_restarts_total{cause="failure"}', values: 0+2x60}
      - {series: 'fleet_reviews_ended_total{status="complete"}', values: 0+1x60}
      - {series: 'fleet_reviews_ended_total{status="failed"}', values: 0+1x60}
      - {series: 'fleet_spans_total{outcome="dropped"}', values: 0+9x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 60m, exp_samples: [{labels: '{}', value: 10}]}
