apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: farreach
  labels:
    release: prometheus  # kube-prometheus-stack reads only the objects that name its Helm release
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: farreach
  podMetricsEndpoints:
    - port: farreach
      interval: 15s
      metricRelabelings:
        # `run_id` tells runs apart, and a retry should continue its series from a new pod.
        - action: labeldrop
          regex: instance|pod
    # Ray's own metrics, which are behind its token.
    - port: metrics
      authorization: &token
        credentials: {name: farreach-ray-token, key: auth_token}
      relabelings: &cluster
        - sourceLabels: [__meta_kubernetes_pod_label_ray_io_cluster]
          targetLabel: ray_io_cluster
    - port: as-metrics
      authorization: *token
      relabelings: *cluster
    - port: dash-metrics
      authorization: *token
      relabelings: *cluster
---
# Every head takes these variables. They put Grafana's panels into Ray's dashboard.
apiVersion: v1
kind: ConfigMap
metadata:
  name: farreach-ray-dashboard
data:
  RAY_PROMETHEUS_HOST: http://prometheus-operated.monitoring.svc:9090
  RAY_PROMETHEUS_NAME: farreach  # the data source that `farreach grafana push` makes
  RAY_GRAFANA_HOST: http://prometheus-grafana.monitoring.svc:80
  RAY_GRAFANA_IFRAME_HOST: http://127.0.0.1:3000  # Grafana as your browser reaches it
