# A copy of deploy/monitoring/alerts.yaml, which kustomize cannot wrap. After editing that file:
#   { sed '/^spec:/q' k8s/base/alerts.yaml; sed 's/^./  &/' deploy/monitoring/alerts.yaml; } > new
#   mv new k8s/base/alerts.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: farreach
  labels:
    release: prometheus  # kube-prometheus-stack reads only the objects that name its Helm release
spec:
  groups:
    - name: farreach
      rules:
        - alert: FarreachLearnerStalled
          expr: |
            changes(farreach_updates_total[5m]) == 0
              and farreach_run_updates < farreach_budget_updates
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.run }} ({{ $labels.run_id }}) has made no update for over 10 minutes."
            description: Read the job's log, and look for a worker that is pending or restarting.

        - alert: FarreachReplayStarved
          expr: |
            sum without (role, reason) (rate(farreach_waiting_seconds_total{role="learner"}[5m])) > 0.8
              and farreach_run_updates < farreach_budget_updates
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "The learners of {{ $labels.run }} ({{ $labels.run_id }}) wait for data {{ $value | humanizePercentage }} of the time."
            description: The label `key` of farreach_bottleneck names the key that would help.

        - alert: FarreachRestartStorm
          expr: sum without (role) (increase(farreach_restarts_total[10m])) > 5
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.run }} ({{ $labels.run_id }}) has replaced more than 5 workers in 10 minutes."
            description: The log names each one. Look for lost nodes and for pods out of memory.

        - alert: FarreachPolicyLag
          expr: |
            farreach_policy_lag_updates > 2000
              and farreach_run_updates < farreach_budget_updates
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.run }} ({{ $labels.run_id }}) acts on weights that are {{ $value }} updates old."
            description: Lower actors.simulations or actors.count, so that rollouts start more often.

        - alert: FarreachFarSuccessFalling
          expr: max_over_time(farreach_eval_far_success_ratio[1h]) - farreach_eval_far_success_ratio > 0.3
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "The success of {{ $labels.run }} ({{ $labels.run_id }}) at the farthest {{ $labels.split }} goals is over 0.3 below its best of the hour."
            description: Look for a loss that diverges. Interim evaluations are small, so expect some noise.
