"""A job as Kubernetes objects: a RayJob, and ConfigMaps of its files. k8s/base has the rest."""

import base64
import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from farreach.core.errors import InputError
from farreach.core.redis_url import PASSWORD_VARIABLE, listed
from farreach.deploy.jobs import pieces
from farreach.deploy.jobs.cluster import (
    CONTAINER,
    INSTANCE_KEY,
    MANAGED,
    OUT_KEY,
    QUEUE_KEY,
    STOP_SECONDS,
    images_of,
)
from farreach.deploy.jobs.groups import Group, worker_groups
from farreach.deploy.jobs.job import Job
from farreach.deploy.jobs.patches import Patch, merge, patched
from farreach.deploy.runtimes.demands import MIB, plan_demands
from farreach.deploy.runtimes.private_ray import OBJECT_STORE_BYTES
from farreach.deploy.training.plan import make_plan

FILES, RUNS = "/etc/farreach", "/runs"
REDIS_URL = "redis://farreach-redis:6379/0"
METRICS_PORT = 9464

_MAX_FILES = MIB  # a ConfigMap's limit
_NODE = 768 * MIB + OBJECT_STORE_BYTES  # with the raylet and its agents
_HEAD = _NODE + 2816 * MIB  # with the driver, Ray's control store and its dashboard
_WORKER_LINGER = 30  # seconds that a deleted worker stays, so that the driver can checkpoint
_USER = 1000  # the image's
# KubeRay gives up for good on a head that it cannot reach for 300 s, and retries a job whose
# submitter has failed three times. So all must be over well before that.
_DEAD_NODE = [  # Kubernetes' default is 300 s, on top of the 50 s that it takes to notice
    {
        "key": f"node.kubernetes.io/{taint}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 30,
    }
    for taint in ("not-ready", "unreachable")
]
_KNOCK = (  # or the submitter would wait for ever on its connection to a dead node
    "import os, socket; host, _, port = os.environ['RAY_DASHBOARD_ADDRESS'].rpartition(':'); "
    "socket.create_connection((host, int(port)), 5)"
)
_CONFINED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
# KubeRay lets the head's account resize the cluster. Only the autoscaler's container gets a token.
_TOKEN: dict[str, Any] = {
    "name": "autoscaler-token",
    "projected": {
        "sources": [
            {"serviceAccountToken": {"path": "token"}},
            {
                "configMap": {
                    "name": "kube-root-ca.crt",
                    "items": [{"key": "ca.crt", "path": "ca.crt"}],
                }
            },
        ]
    },
}
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_AUTOSCALING = {
    "enableInTreeAutoscaling": True,
    "autoscalerOptions": {
        "securityContext": _CONFINED,
        "volumeMounts": [{"name": _TOKEN["name"], "mountPath": _TOKEN_PATH, "readOnly": True}],
    },
}


@dataclass(frozen=True)
class Placement:
    image: str
    namespace: str
    claim: str = "farreach-runs"
    retries: int = 3
    pod_cpus: int = 4
    patches: Sequence[Patch] = ()
    queue: str | None = None  # Kueue's LocalQueue
    start_seconds: int = 3600
    bucket: str | None = None  # s3://BUCKET/PREFIX, in place of the claim and of Redis

    def __post_init__(self) -> None:
        # The API server takes a RayJob with any of these, and then no pod ever starts.
        if not re.fullmatch(r"[a-zA-Z0-9][\w.:/@-]*", self.image, re.ASCII):
            raise InputError(
                "--kubernetes needs --image, such as registry.example.com/farreach:0.2.0. "
                "Build it from k8s/Dockerfile."
            )
        # No quoting would survive KubeRay, which pastes the command into two shells.
        if self.bucket is not None and not re.fullmatch(r"s3://[\w./=-]+", self.bucket, re.ASCII):
            raise InputError(
                "On Kubernetes, --out is s3://BUCKET/PREFIX, of letters, digits and `._-=/`. For "
                "a volume, use --claim."
            )
        names = {"--namespace": self.namespace, "--claim": self.claim, "--queue": self.queue}
        for flag, name in names.items():
            if name is not None and not re.fullmatch(r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?", name):
                raise InputError(f"{flag} takes lower-case letters, digits and dashes: {name!r}.")

    @property
    def images(self) -> tuple[str, ...]:
        """Those in which farreach runs, once the patches are applied."""
        plain = {"spec": {"containers": [{"name": CONTAINER, "image": self.image}]}}
        return images_of(patched(plain, group, self.patches) for group in ("head", "cpu", "gpu"))


def manifests(job: Job, placement: Placement) -> tuple[dict[str, Any], ...]:
    """The RayJob, its own ConfigMap, and one for each piece of a large input."""
    job = _settled(job, placement)
    gpus = job.experiment.config.learners.device == "cuda"
    wanted = plan_demands(make_plan(job.experiment), gpus=gpus)
    groups = worker_groups(wanted, placement.pod_cpus)
    elastic = any(group.most > group.replicas for group in groups)
    config_maps, volume = _files(job, placement.namespace)
    module = pieces.__name__ if len(config_maps) > 1 else "farreach"
    out = job.place_in(placement.bucket or RUNS)
    head = merge(_head(job, placement, volume, out), {"volumes": [_TOKEN]} if elastic else {})
    labels = MANAGED | ({QUEUE_KEY: placement.queue} if placement.queue else {})
    metadata = {"name": job.name, "namespace": placement.namespace, "labels": labels}
    ray_job = {
        "apiVersion": "ray.io/v1",
        "kind": "RayJob",
        "metadata": metadata | {"annotations": {OUT_KEY: out}},
        "spec": {
            "entrypoint": job.entrypoint(f"{FILES}/config.yaml", out, module),
            "jobId": job.name,
            "submissionMode": "K8sJobMode",  # its pod keeps the log after the cluster has gone
            "backoffLimit": placement.retries if job.scaling is None else 0,  # it cannot resume
            "shutdownAfterJobFinishes": True,
            # Heads that hold a quota and wait for workers would otherwise do so for ever.
            "preRunningDeadlineSeconds": placement.start_seconds,
            **({"suspend": True} if placement.queue else {}),  # until Kueue admits it
            "submitterPodTemplate": _pod(job, placement, "submitter", _submitter()),
            "rayClusterSpec": {
                "rayVersion": version("ray"),
                "authOptions": {"mode": "token", "secretName": "farreach-ray-token"},
                **(_AUTOSCALING if elastic else {}),
                "headGroupSpec": {
                    "rayStartParams": _start_parameters(cpus=0),
                    "template": _pod(job, placement, "head", head),
                },
                "workerGroupSpecs": [
                    {
                        "groupName": group.name,
                        **dict.fromkeys(("replicas", "minReplicas"), group.replicas),
                        "maxReplicas": group.most,
                        "rayStartParams": _start_parameters(group.cpus),
                        "template": _pod(
                            job, placement, group.name, _worker(job, placement, group)
                        ),
                    }
                    for group in groups
                ],
            },
        },
    }
    return ray_job, *config_maps


def _files(job: Job, namespace: str) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The ConfigMaps, and the source of a volume that has them as a folder."""

    def config_map(name: str, **content: dict[str, str]) -> dict[str, Any]:
        metadata = {"name": name, "namespace": namespace, "labels": MANAGED}
        head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        return head | {"immutable": True, **content}

    config, inputs = job.experiment.files()["config.yaml"], job.experiment.inputs
    if (room := _MAX_FILES - len(config)) < 0:
        raise InputError(
            "The config takes over 1 MiB, which no ConfigMap holds. Shorten its lists."
        )
    small, items = {}, [{"key": "config.yaml", "path": "config.yaml"}]
    shared, sources = {}, []
    for index, (path, content) in enumerate(sorted(inputs.items(), key=lambda at: len(at[1]))):
        if len(content) <= room:
            room -= len(content)
            small[f"input-{index}"] = base64.b64encode(content).decode()
            items.append({"key": f"input-{index}", "path": path})
            continue
        for number, name, text in _encoded_pieces(content):
            shared[name] = config_map(name, binaryData={"piece": text})
            sources.append({"name": name, "items": [{"key": "piece", "path": f"{path}/{number}"}]})
    own = config_map(f"{job.name}-files", data={"config.yaml": config.decode()}, binaryData=small)
    first = {"name": f"{job.name}-files", "items": items}
    projected = {"sources": [{"configMap": each} for each in (first, *sources)]}
    return [own, *shared.values()], {"projected": projected} if sources else {"configMap": first}


@cache  # the jobs of a sweep share them
def _encoded_pieces(content: bytes) -> list[tuple[str, str, str]]:
    """The number of each, the name of its ConfigMap, and its text."""
    return [
        (
            number,
            f"farreach-piece-{hashlib.sha256(piece).hexdigest()[:32]}",
            base64.b64encode(piece).decode(),
        )
        for number, piece in pieces.cut(content, _MAX_FILES).items()
    ]


def _settled(job: Job, placement: Placement) -> Job:
    """The job, with the keys that follow from k8s/base filled in."""
    config = job.experiment.config
    if config.learners.gpus < 1:
        raise InputError(
            "Each job on Kubernetes has a cluster of its own, and a pod gets whole GPUs. Unset "
            "learners.gpus, or submit the runs to one Ray cluster with --address."
        )
    actors = config.actors
    if placement.queue and actors.fixed is None:  # Kueue admits no job that changes its size
        actors = replace(actors, count=actors.max or 1)
    elsewhere = placement.bucket or config.ray.shared_directory
    redis_url = config.replay.redis_url or (None if elsewhere else REDIS_URL)
    return job.configured(
        actors=actors,
        replay=replace(config.replay, redis_url=redis_url),
        metrics=replace(config.metrics, host="0.0.0.0", port=config.metrics.port or METRICS_PORT),
    )


def _is_namespaces_redis(url: str, namespace: str) -> bool:
    """By any name that the cluster's DNS gives to its Service, or to the pod behind that."""
    scope = rf"(\.{re.escape(namespace)}(\.svc(\.cluster\.local\.?)?)?)?"
    host = urlsplit(url).hostname or ""
    return bool(re.fullmatch(rf"(farreach-redis-0\.)?farreach-redis{scope}", host))


def _start_parameters(cpus: int) -> dict[str, str]:
    return {"num-cpus": str(cpus), "object-store-memory": str(OBJECT_STORE_BYTES)}


def _pod(job: Job, placement: Placement, group: str, spec: dict[str, Any]) -> dict[str, Any]:
    """`spec`, with what the `restricted` Pod Security level asks for, and the user's patches."""
    labels = {
        "app.kubernetes.io/part-of": "farreach",
        INSTANCE_KEY: job.name,
        "app.kubernetes.io/component": group,
    }
    shared = {
        "serviceAccountName": "farreach-run",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,  # the Redis service's would look like FARREACH_REDIS_ settings
        "tolerations": _DEAD_NODE,
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _USER),
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [{"name": CONTAINER, "image": placement.image, "securityContext": _CONFINED}],
    }
    template = {"metadata": {"labels": labels}, "spec": merge(shared, spec)}
    return patched(template, group, placement.patches)


def _resources(cpus: float, memory: int, gpus: int = 0) -> dict[str, Any]:
    # KubeRay sizes /dev/shm, which holds the object store, from the memory limit.
    limits = {"memory": f"{math.ceil(memory / MIB)}Mi"}
    limits |= {"nvidia.com/gpu": str(gpus)} if gpus else {}
    return {"requests": {"cpu": str(cpus), **limits}, "limits": limits}


def _submitter() -> dict[str, Any]:
    probe = {
        "exec": {"command": ["python", "-c", _KNOCK]},
        "periodSeconds": 10,
        "timeoutSeconds": 10,
        "failureThreshold": 4,
        "terminationGracePeriodSeconds": 1,
    }
    container = {"name": CONTAINER, "resources": _resources(0.1, 512 * MIB), "livenessProbe": probe}
    return {"restartPolicy": "Never", "containers": [container]}


def _node(resources: dict[str, Any], before_stop: list[str]) -> dict[str, Any]:
    container = {
        "name": CONTAINER,
        "resources": resources,
        "env": [{"name": "RAY_USAGE_STATS_ENABLED", "value": "0"}],
        "ports": [{"name": "metrics", "containerPort": 8080}],
        "lifecycle": {"preStop": {"exec": {"command": before_stop}}},
    }
    return {"terminationGracePeriodSeconds": STOP_SECONDS + 10, "containers": [container]}


def _storage(placement: Placement) -> dict[str, Any]:
    """What a pod needs to reach the run. A role of its account may stand in for the Secret."""
    if placement.bucket:
        secret = {"secretRef": {"name": "farreach-s3", "optional": True}}
        return {"containers": [{"name": CONTAINER, "envFrom": [secret]}]}
    return {
        "volumes": [{"name": "runs", "persistentVolumeClaim": {"claimName": placement.claim}}],
        "containers": [{"name": CONTAINER, "volumeMounts": [{"name": "runs", "mountPath": RUNS}]}],
    }


def _worker(job: Job, placement: Placement, group: Group) -> dict[str, Any]:
    resources = _resources(group.cpus, group.memory + _NODE, group.gpus)
    spec = _node(resources, ["sleep", str(_WORKER_LINGER)])
    if group.gpus:
        spec["tolerations"] = [{"key": "nvidia.com/gpu", "operator": "Exists"}]
    shared = placement.bucket or job.experiment.config.ray.shared_directory
    return dict(merge(spec, _storage(placement) if shared else {}))


def _head(job: Job, placement: Placement, files: dict[str, Any], out: str) -> dict[str, Any]:
    config = job.experiment.config
    # Once a template lists any port, the head's Service has only those listed.
    ports = {
        "gcs-server": 6379,
        "dashboard": 8265,
        "as-metrics": 44217,
        "dash-metrics": 44227,
        "farreach": config.metrics.port,
    }
    env: list[dict[str, Any]] = [{"name": "RAY_JOB_STOP_WAIT_TIME_S", "value": str(STOP_SECONDS)}]
    urls = listed(config.replay.redis_url)  # all of which would be sent the password
    if urls and all(_is_namespaces_redis(url, placement.namespace) for url in urls):
        secret = {"secretKeyRef": {"name": "farreach-redis", "key": "password"}}
        env.append({"name": PASSWORD_VARIABLE, "valueFrom": secret})
    container: dict[str, Any] = {
        "name": CONTAINER,
        "env": env,
        "ports": [{"name": name, "containerPort": port} for name, port in ports.items()],
        "volumeMounts": [{"name": "files", "mountPath": FILES, "readOnly": True}],
    }
    volume = {"name": "files", **files}
    spec = _node(_resources(1, _HEAD), ["python", "-m", "farreach.deploy.jobs.drain", out])
    spec = merge(spec, _storage(placement))
    dashboard = {"configMapRef": {"name": "farreach-ray-dashboard", "optional": True}}
    container["envFrom"] = [dashboard, *spec["containers"][0].get("envFrom", ())]
    return dict(merge(spec, {"containers": [container], "volumes": [volume]}))
