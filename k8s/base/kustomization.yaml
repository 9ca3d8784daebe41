# What every job in the namespace shares. The two Secrets are yours to make: see docs/how-to/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: farreach
resources:
  - namespace.yaml
  - accounts.yaml
  - runs.yaml
  - redis.yaml
  - network.yaml
  - monitoring.yaml
  - alerts.yaml
