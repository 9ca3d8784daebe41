# GPUs for all jobs together. A job over the quota waits for up to its --start-seconds.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: farreach-gpus
spec:
  hard:
    requests.nvidia.com/gpu: "8"
