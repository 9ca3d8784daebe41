# Holds the durable replay log of every run in the namespace.
apiVersion: v1
kind: Service
metadata:
  name: farreach-redis
spec:
  selector:
    app.kubernetes.io/name: farreach-redis
  ports:
    - {name: redis, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: farreach-redis
spec:
  serviceName: farreach-redis
  selector:
    matchLabels:
      app.kubernetes.io/name: farreach-redis
  template:
    metadata:
      labels:
        app.kubernetes.io/name: farreach-redis
    spec:
      serviceAccountName: farreach-run
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: redis
          image: redis:8.2
          workingDir: /data
          # The settings go in on standard input, which keeps the password out of `ps`. Redis reads
          # them as quoted text, so the password is written byte by byte as \xNN.
          command:
            - sh
            - -c
            - |
              password=$(printf %s "$REDISCLI_AUTH" | od -An -v -tx1 | tr -d '\n' | sed 's/ /\\x/g')
              exec redis-server - "$@" <<END
              requirepass "${password:?the Secret farreach-redis has an empty password}"
              END
            - redis-server
          # An insert is acknowledged only once it is on disk. A full server refuses; it never evicts.
          args:
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --save
            - ""
            - --maxmemory-policy
            - noeviction
            - --maxmemory
            - $(MAX_MEMORY)
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: farreach-redis, key: password}
            - name: MAX_MEMORY  # half the limit, since rewriting the log forks the server
              value: 2gb
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
---
# Every run in the namespace waits while Redis is away, and fails if that takes long.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: farreach-redis
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: farreach-redis
