# For learners on CPUs and runs in a bucket (`submit --out s3://...`): no volume, and no Redis.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: farreach
resources:
  - ../cpu
patches:
  - target:
      name: farreach-(runs|results|redis)
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata:
        name: any
