"""Jobs on Kubernetes, as KubeRay RayJobs, through the user's kubeconfig."""

import codecs
import json
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import urllib3
import yaml
from kubernetes import client, config

from farreach.core.errors import InputError
from farreach.deploy.jobs.cluster import (
    CONTAINER,
    MANAGED,
    OUT_KEY,
    POLL_SECONDS,
    REQUEST_SECONDS,
    STOP_SECONDS,
    State,
    Status,
    images_of,
    last_words,
    no_such_job,
    replaced,
)

_Object = dict[str, Any]


class _Missing(InputError):
    """The server knows the kind, and has no such object."""


class KubeRay:
    """A `Cluster`. It needs only the rights that k8s/base/accounts.yaml grants."""

    def __init__(self, namespace: str, context: str | None) -> None:
        logging.getLogger("urllib3").setLevel(logging.ERROR)  # it reports each retry
        try:
            api = config.new_client_from_config(os.environ.get("KUBECONFIG") or None, context)
        except (config.ConfigException, yaml.YAMLError, OSError) as error:
            # YAML's own message quotes the line, which may hold a token.
            reason = "It is not valid YAML" if isinstance(error, yaml.YAMLError) else error
            raise InputError(
                f"Cannot use your kubeconfig: {str(reason).rstrip('.')}. "
                "Check KUBECONFIG and --context with `kubectl config get-contexts`."
            ) from None
        self._host, self._namespace = api.configuration.host, namespace
        self._core, self._custom = client.CoreV1Api(api), client.CustomObjectsApi(api)

    def submit(self, jobs: Sequence[tuple[_Object, _Object]]) -> None:
        """Takes each RayJob with its ConfigMap. The server checks them all before any is made."""
        earlier = replaced(self, [ray_job["metadata"]["name"] for ray_job, _ in jobs])
        for ray_job, files in jobs:
            if (name := ray_job["metadata"]["name"]) in earlier:
                self._require_same_images(self._get(name), ray_job)
            self._create(_renamed(ray_job), _renamed(files), dry_run="All")
        for ray_job, files in jobs:
            if (name := ray_job["metadata"]["name"]) in earlier:
                self._delete(name)
            with suppress(_Missing):
                self._call(self._core.delete_namespaced_config_map, name=files["metadata"]["name"])
            self._create(ray_job, files)

    def jobs(self) -> list[Status]:
        selector = ",".join(f"{key}={value}" for key, value in MANAGED.items())
        found = self._ray_jobs(self._custom.list_namespaced_custom_object, label_selector=selector)
        return [_status(item) for item in sorted(found["items"], key=_created)]

    def status(self, name: str) -> Status:
        return _status(self._get(name))

    def logs(self, name: str, *, follow: bool) -> Iterator[str]:
        """From the submitter's pod, of which every attempt has its own."""
        shown = set()
        while True:
            status, pod = self.status(name), self._newest_submitter(name)
            if pod is not None and pod not in shown:
                shown.add(pod)
                yield from self._pod_log(pod, follow)
            if status.over or not follow:
                break
            time.sleep(POLL_SECONDS)
        if not (shown or follow):
            raise InputError(
                f"The job {name} is {status.state} and has no log. Its submitter pod keeps one, "
                "from the time that the cluster is ready until a stop or a retry."
            )

    def stop(self, name: str) -> None:
        if not self.status(name).over:
            patch = self._custom.patch_namespaced_custom_object
            self._ray_jobs(patch, name=name, body={"spec": {"suspend": True}})

    def _require_same_images(self, earlier: _Object, ray_job: _Object) -> None:
        before, now, name = _pods(earlier), _pods(ray_job), ray_job["metadata"]["name"]
        # A job may gain or lose a group, such as `gpu`, that has an image of its own.
        if any(
            images_of([before[at]]) != images_of([now[at]]) for at in before.keys() & now.keys()
        ):
            raise InputError(
                f"The job {name} ran in {', '.join(images_of(before.values()))}, and with "
                "another image it is another job. Give it another name=NAME. To continue the same "
                f"run in the new image, first `kubectl -n {self._namespace} delete rayjob {name}`."
            )

    def _get(self, name: str) -> _Object:
        try:
            return self._ray_jobs(self._custom.get_namespaced_custom_object, name=name)
        except _Missing:
            raise _Missing(*no_such_job(name, f"in namespace {self._namespace}").args) from None

    def _create(self, ray_job: _Object, files: _Object, **options: str) -> None:
        options["field_validation"] = "Strict"
        made = self._ray_jobs(self._custom.create_namespaced_custom_object, body=ray_job, **options)
        owner = {key: made[key] for key in ("apiVersion", "kind")}
        owner |= {key: made["metadata"][key] for key in ("name", "uid")}
        owned = files | {"metadata": files["metadata"] | {"ownerReferences": [owner]}}
        self._call(self._core.create_namespaced_config_map, body=owned, **options)

    def _delete(self, name: str) -> None:
        # In the foreground, so that the old submitter has gone before a new one takes its name.
        delete = self._custom.delete_namespaced_custom_object
        self._ray_jobs(delete, name=name, propagation_policy="Foreground")
        deadline = time.monotonic() + 2 * STOP_SECONDS
        with suppress(_Missing):
            while self._get(name) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
            raise InputError(
                f"The earlier job {name} is still being deleted. "
                "Check that KubeRay's operator is running, and submit again."
            )

    def _newest_submitter(self, name: str) -> tuple[str, str] | None:
        selector = f"app.kubernetes.io/instance={name},app.kubernetes.io/component=submitter"
        pods = self._call(self._core.list_namespaced_pod, label_selector=selector)["items"]
        started = [pod for pod in pods if pod["status"]["phase"] != "Pending"]
        if not started:
            return None
        metadata = max(started, key=_created)["metadata"]
        return metadata["name"], metadata["uid"]

    def _pod_log(self, pod: tuple[str, str], follow: bool) -> Iterator[str]:
        with suppress(_Missing), self._explained():
            response = self._core.read_namespaced_pod_log(
                pod[0],
                self._namespace,
                container=CONTAINER,
                follow=follow,
                _preload_content=False,
                _request_timeout=None if follow else REQUEST_SECONDS,
            )
            yield from codecs.iterdecode(response.stream(), "utf-8", "replace")

    def _ray_jobs(self, method: Callable[..., Any], **arguments: Any) -> _Object:
        return self._call(method, group="ray.io", version="v1", plural="rayjobs", **arguments)

    def _call(self, method: Callable[..., Any], **arguments: Any) -> _Object:
        with self._explained():
            response = method(
                namespace=self._namespace,
                _preload_content=False,
                _request_timeout=(REQUEST_SECONDS / 4, REQUEST_SECONDS),  # it connects four times
                **arguments,
            )
            return dict(json.loads(response.data))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except client.ApiException as error:
            raise self._refusal(error) from None
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(getattr(error, "reason", error)) from None

    def _unreachable(self, reason: object) -> InputError:
        cause = str(reason).rpartition(": ")[2].strip("()\"'")
        return InputError(
            f"Cannot reach the Kubernetes API server at {self._host}: {cause}. "
            "Check your network and `kubectl config current-context`."
        )

    def _refusal(self, error: Any) -> InputError:
        if not error.status:  # how the client reports a failed TLS handshake
            return self._unreachable(error.reason)
        try:
            answer = json.loads(error.body)
        except (TypeError, ValueError):
            answer = {}
        said, details = answer.get("message", error.reason), answer.get("details", {})
        if error.status == 401:
            return InputError(
                f"{self._host} refused your credentials: the token has expired or is wrong. "
                "Log in again, or make a new one with `kubectl create token`."
            )
        if error.status == 403:
            return InputError(
                f"Kubernetes forbids this: {said}. Check --namespace, or ask to be bound to "
                "the role farreach-submitter of k8s/base."
            )
        if error.status == 404 and not details.get("name"):
            return InputError(
                f"{self._host} has no RayJob resource (the CRD rayjobs.ray.io). "
                "Install the KubeRay operator, 1.7 or later."
            )
        if error.status == 404 and details.get("kind") == "namespaces":
            return InputError(
                f"Kubernetes says: {said}. Apply k8s/overlays/cpu, or set --namespace."
            )
        if error.status == 404:
            return _Missing(said)
        advice = " Check any --patch." if error.status in (400, 422) else ""
        return InputError(f"Kubernetes refused the request ({error.status}): {said}.{advice}")


def _renamed(manifest: _Object) -> _Object:
    """For a trial, which an earlier job of the same name would otherwise fail."""
    metadata = dict(manifest["metadata"])
    metadata["generateName"] = f"{metadata.pop('name')}-"
    return manifest | {"metadata": metadata}


def _pods(ray_job: _Object) -> dict[str, _Object]:
    """The pod template of each group of the Ray cluster."""
    cluster = ray_job["spec"]["rayClusterSpec"]
    workers = {group["groupName"]: group["template"] for group in cluster["workerGroupSpecs"]}
    return {"head": cluster["headGroupSpec"]["template"], **workers}


def _created(item: _Object) -> str:
    return str(item["metadata"]["creationTimestamp"])


def _status(ray_job: _Object) -> Status:
    status = ray_job.get("status", {})
    stage, run = status.get("jobDeploymentStatus"), status.get("jobStatus")
    state: State
    if stage == "Complete":
        state = "stopped" if run == "STOPPED" else "succeeded"
    elif stage in ("Failed", "ValidationFailed"):
        state = "failed"
    elif ray_job["spec"].get("suspend"):
        state = "stopped" if stage == "Suspended" else "stopping"
    else:
        state = "running" if (stage, run) == ("Running", "RUNNING") else "pending"
    message = None
    if state == "failed":
        words = last_words(status.get("message", ""))
        message = ": ".join(filter(None, (status.get("reason"), words))) or None
    elif state == "pending":
        message = stage or "Waiting for KubeRay's operator"
    return Status(
        name=ray_job["metadata"]["name"],
        state=state,
        message=message,
        out=ray_job["metadata"].get("annotations", {}).get(OUT_KEY),
        started=status.get("startTime"),
        ended=status.get("endTime"),
        failures=status.get("failed", 0),
    )
