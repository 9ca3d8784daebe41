# For `promtool test rules`. Each alert fires for the run `bad`, and for none of its neighbours.
rule_files: [../../../deploy/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a learner stalls, which a run that is slow, or resumed and only evaluating, does not
    interval: 1m
    input_series:
      - {series: 'farreach_updates_total{run="bad"}', values: 0+100x5 500x30}
      - {series: 'farreach_run_updates{run="bad"}', values: 0+100x5 500x30}
      - {series: 'farreach_updates_total{run="done"}', values: 40x35}
      - {series: 'farreach_run_updates{run="done"}', values: 9000x35}
      - {series: 'farreach_updates_total{run="slow"}', values: 0+1x35}
      - {series: 'farreach_run_updates{run="slow"}', values: 0+1x35}
      - {series: 'farreach_budget_updates{run="bad"}', values: 9000x35}
      - {series: 'farreach_budget_updates{run="done"}', values: 9000x35}
      - {series: 'farreach_budget_updates{run="slow"}', values: 9000x35}
    promql_expr_test:
      - {expr: &firing 'ALERTS{alertstate="firing"}', eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - value: 1
            labels: 'ALERTS{alertname="FarreachLearnerStalled", alertstate="firing", run="bad", severity="critical"}'

  - name: a learner stalls beside a healthy run of the same name
    interval: 1m
    input_series:
      - {series: 'farreach_updates_total{run="bad", run_id="a"}', values: 0+100x5 500x30}
      - {series: 'farreach_run_updates{run="bad", run_id="a"}', values: 0+100x5 500x30}
      - {series: 'farreach_updates_total{run="bad", run_id="b"}', values: 0+100x35}
      - {series: 'farreach_run_updates{run="bad", run_id="b"}', values: 0+100x35}
      - {series: 'farreach_budget_updates{run="bad", run_id="a"}', values: 9000x35}
      - {series: 'farreach_budget_updates{run="bad", run_id="b"}', values: 9000x35}
    alert_rule_test:
      - alertname: FarreachLearnerStalled
        eval_time: 25m
        exp_alerts:
          - exp_labels: {run: bad, run_id: a, severity: critical}
            exp_annotations:
              summary: bad (a) has made no update for over 10 minutes.
              description: Read the job's log, and look for a worker that is pending or restarting.

  - name: learners starve, and actors that wait for them are no alarm
    interval: 1m
    input_series:
      - {series: 'farreach_waiting_seconds_total{run="bad", role="learner", reason="limiter"}', values: 0+30x30}
      - {series: 'farreach_waiting_seconds_total{run="bad", role="learner", reason="replay"}', values: 0+24x30}
      - {series: 'farreach_waiting_seconds_total{run="good", role="learner", reason="replay"}', values: 0+6x30}
      - {series: 'farreach_waiting_seconds_total{run="good", role="actor", reason="limiter"}', values: 0+59x30}
      - {series: 'farreach_run_updates{run="bad"}', values: 0+1x30}
      - {series: 'farreach_run_updates{run="good"}', values: 0+1x30}
      - {series: 'farreach_budget_updates{run="bad"}', values: 9000x30}
      - {series: 'farreach_budget_updates{run="good"}', values: 9000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - value: 1
            labels: 'ALERTS{alertname="FarreachReplayStarved", alertstate="firing", run="bad", severity="warning"}'

  - name: restarts keep coming, unlike those of one lost node
    interval: 1m
    input_series:
      - {series: 'farreach_restarts_total{run="bad", role="actor"}', values: 0+0.5x30}
      - {series: 'farreach_restarts_total{run="bad", role="shard"}', values: 0+0.5x30}
      - {series: 'farreach_restarts_total{run="good", role="actor"}', values: 0x10 4x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - value: 1
            labels: 'ALERTS{alertname="FarreachRestartStorm", alertstate="firing", run="bad", severity="warning"}'

  - name: the policy lags for long, and not for a moment
    interval: 1m
    input_series:
      - {series: 'farreach_policy_lag_updates{run="bad"}', values: 3000x30}
      - {series: 'farreach_policy_lag_updates{run="good"}', values: 100x12 3000x4 100x14}
      - {series: 'farreach_run_updates{run="bad"}', values: 0+1x30}
      - {series: 'farreach_run_updates{run="good"}', values: 0+1x30}
      - {series: 'farreach_budget_updates{run="bad"}', values: 9000x30}
      - {series: 'farreach_budget_updates{run="good"}', values: 9000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - value: 1
            labels: 'ALERTS{alertname="FarreachPolicyLag", alertstate="firing", run="bad", severity="warning"}'

  - name: far success falls, by more than noise
    interval: 1m
    input_series:
      - {series: 'farreach_eval_far_success_ratio{run="bad", split="unseen"}', values: 0.9x10 0.4x20}
      - {series: 'farreach_eval_far_success_ratio{run="good", split="unseen"}', values: 0.1x5 0.9x5 0.75x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - value: 1
            labels: 'ALERTS{alertname="FarreachFarSuccessFalling", alertstate="firing", run="bad", severity="warning", split="unseen"}'
