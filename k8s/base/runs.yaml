# Run directories. The heads of different jobs mount it from different nodes. It has to rename
# atomically, as NFS, CephFS and Lustre do and mounted buckets do not.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: farreach-runs
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
---
# For `kubectl cp` and `exec` while no cluster is up: runs out, data sets in, old runs removed.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: farreach-results
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: farreach-results
  template:
    metadata:
      labels:
        app.kubernetes.io/name: farreach-results
    spec:
      serviceAccountName: farreach-run
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: results
          image: busybox:1.37
          command: [sleep, infinity]
          workingDir: /runs
          # `farreach submit` refuses while this fails, since a run could not write either.
          startupProbe:
            exec:
              command: [sh, -c, 'probe=$(mktemp .probe-XXXXXX) && rm "$probe"']
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 1000000
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: runs, mountPath: /runs}
      volumes:
        - name: runs
          persistentVolumeClaim:
            claimName: farreach-runs
