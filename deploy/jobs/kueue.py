"""Kueue, which admits a job with all of its pods at once, and then owns its `suspend` field."""

from functools import cached_property
from typing import Any

from farreach.core.errors import InputError
from farreach.deploy.jobs.cluster import QUEUE_KEY
from farreach.deploy.jobs.kube_api import Api, Object

_GROUP = "kueue.x-k8s.io"


def queue_of(ray_job: Object) -> str | None:
    queue: str | None = ray_job["metadata"].get("labels", {}).get(QUEUE_KEY)
    return queue


class Kueue:
    def __init__(self, api: Api) -> None:
        self._api = api

    def require(self) -> None:
        if self._version is None:
            raise InputError("--queue needs Kueue, and the cluster has none. Try --max-jobs.")

    def reason(self, ray_job: Object) -> str | None:
        """Why it has not been admitted, in Kueue's words."""
        for workload in self._workloads(ray_job):
            for condition in workload.get("status", {}).get("conditions", ()):
                if (condition["type"], condition["status"]) == ("QuotaReserved", "False"):
                    return str(condition["message"])
        return None

    def deactivate(self, ray_job: Object) -> bool:
        """Whether Kueue has the job. It then suspends it, frees its quota and admits it no more."""
        workloads = self._workloads(ray_job)
        for workload in workloads:
            name, body = workload["metadata"]["name"], {"spec": {"active": False}}
            self._call(self._api.custom.patch_namespaced_custom_object, name=name, body=body)
        return bool(workloads)

    @cached_property
    def _version(self) -> str | None:
        return self._api.version_of(_GROUP)

    def _workloads(self, ray_job: Object) -> list[Object]:
        if not (queue_of(ray_job) and self._version):
            return []
        selector = f"{_GROUP}/job-uid={ray_job['metadata']['uid']}"
        found = self._call(self._api.custom.list_namespaced_custom_object, label_selector=selector)
        return list(found["items"])

    def _call(self, method: Any, **arguments: Any) -> Object:
        resource = {"group": _GROUP, "version": self._version, "plural": "workloads"}
        return self._api.call(method, **resource, **arguments)
