# Nothing reaches a pod in this namespace unless a policy below lets it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: farreach-closed
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: farreach-ray
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/part-of: farreach
  policyTypes: [Ingress]
  ingress:
    # Ray and the learners choose their ports as they start.
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/part-of: farreach
    # KubeRay's operator asks the head how the job is doing.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kuberay
        - namespaceSelector:  # a label for its namespace, if that has another name
            matchLabels:
              farreach/kuberay: "true"
      ports:
        - port: dashboard
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
        - namespaceSelector:
            matchLabels:
              farreach/monitoring: "true"
      ports:
        - port: farreach
        - port: metrics
        - port: as-metrics
        - port: dash-metrics
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: farreach-redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: farreach-redis
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/part-of: farreach
      ports:
        - port: redis
