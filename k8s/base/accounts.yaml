# Every pod runs as this account, and gets no token. Ray's autoscaler alone mounts one, with the
# rights that KubeRay grants to resize a cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: farreach-run
automountServiceAccountToken: false
---
# For whoever, or whatever, runs `farreach submit` and `farreach jobs`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: farreach-submitter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: farreach-submitter
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [create, get, list, patch, delete]  # patch stops a job; delete replaces an ended one
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, delete, patch]  # patch makes a job one more owner of a shared piece
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, patch]  # patch stops a job that is in a queue
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # `kubectl cp`, from the one pod that exists for it.
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [farreach-results-0]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/exec]
    resourceNames: [farreach-results-0]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: farreach-submitter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: farreach-submitter
subjects:
  - kind: ServiceAccount
    name: farreach-submitter
