"""A RayJob's state, and why it waits, from the job, its pods and the namespace's warnings."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property

from farreach.deploy.jobs.cluster import INSTANCE_KEY, OUT_KEY, State, Status, last_words
from farreach.deploy.jobs.kube_api import Api, Forbidden, Object
from farreach.deploy.jobs.kueue import Kueue, queue_of

STOPPED_KEY = "farreach/stopped"  # an annotation, since Kueue suspends a job that only waits
_OVERDUE = timedelta(seconds=60)  # a pod that outstays its grace by this much is on a dead node


class Look:
    """One look at the job `name`, or at all. It asks for pods and events once, if it needs them."""

    def __init__(self, api: Api, kueue: Kueue, name: str | None = None) -> None:
        self._api, self._kueue = api, kueue
        self._selector = f"{INSTANCE_KEY}={name}" if name else INSTANCE_KEY

    def status(self, ray_job: Object) -> Status:
        status, state = ray_job.get("status", {}), self._state(ray_job)
        message = None
        if state == "failed":
            words = last_words(status.get("message", ""))
            message = ": ".join(filter(None, (status.get("reason"), words))) or None
        elif state == "pending":
            message = " ".join(next(filter(None, self._reasons(ray_job))).split())
        return Status(
            name=ray_job["metadata"]["name"],
            state=state,
            message=message,
            out=ray_job["metadata"].get("annotations", {}).get(OUT_KEY),
            started=status.get("startTime"),
            ended=status.get("endTime"),
            failures=status.get("failed", 0),
        )

    def _state(self, ray_job: Object) -> State:
        status = ray_job.get("status", {})
        stage, run = status.get("jobDeploymentStatus"), status.get("jobStatus")
        if stage == "Complete":
            return "stopped" if run == "STOPPED" else "succeeded"
        if stage in ("Failed", "ValidationFailed"):
            return "failed"
        if STOPPED_KEY in ray_job["metadata"].get("annotations", {}) or (
            ray_job["spec"].get("suspend") and not queue_of(ray_job)
        ):
            # The operator says `Suspended` once the RayCluster has gone, which its pods outlive.
            return "stopped" if stage == "Suspended" and not self._pods(ray_job) else "stopping"
        # Ray's job ends a moment before its submitter does, and the stage follows that.
        return "running" if run not in (None, "", "PENDING") else "pending"

    def _reasons(self, ray_job: Object) -> Iterator[str | None]:
        """The most telling first."""
        status = ray_job.get("status", {})
        if ray_job["spec"].get("suspend"):
            with suppress(Forbidden):
                yield self._kueue.reason(ray_job)
            yield f"Waiting in Kueue's queue {queue_of(ray_job)}"
        waiting = [pod for pod in self._pods(ray_job) if pod["status"]["phase"] == "Pending"]
        for pod in waiting:
            name, found = pod["metadata"]["name"], pod["status"]
            for condition in found.get("conditions", ()):
                if condition["type"] == "PodScheduled" and condition.get("message"):
                    yield f"{name}: {condition['message']}"
            for each in found.get("initContainerStatuses", []) + found.get("containerStatuses", []):
                if words := each.get("state", {}).get("waiting", {}).get("message"):
                    yield f"{name}: {words}"
        # A pod that a quota refuses never exists, so only its owner's event tells of it.
        ours = {each["metadata"]["uid"] for each in (ray_job, *waiting)}
        for event in self._warnings:
            about = event["involvedObject"]
            cluster = about.get("kind") == "RayCluster" and about.get("name")
            outdated = event.get("reason") == "FailedScheduling"  # or the pod would have said so
            if not outdated and (
                about.get("uid") in ours or cluster == status.get("rayClusterName")
            ):
                yield event.get("message")
        yield status.get("jobDeploymentStatus") or "Waiting for KubeRay's operator"

    def _pods(self, ray_job: Object) -> list[Object]:
        name = ray_job["metadata"]["name"]
        return [pod for pod in self._living if pod["metadata"]["labels"][INSTANCE_KEY] == name]

    @cached_property
    def _living(self) -> list[Object]:
        found = self._api.call(self._api.core.list_namespaced_pod, label_selector=self._selector)
        return list(filter(_is_living, found["items"]))

    @cached_property
    def _warnings(self) -> list[Object]:
        """Newest first. An account that may not list events still gets the rest."""
        try:
            found = self._api.call(
                self._api.core.list_namespaced_event, field_selector="type=Warning"
            )
        except Forbidden:
            return []
        return sorted(found["items"], key=_last_seen, reverse=True)


def _is_living(pod: Object) -> bool:
    due = pod["metadata"].get("deletionTimestamp")  # when its grace ends
    overdue = due and datetime.fromisoformat(due) + _OVERDUE < datetime.now(UTC)
    return pod["status"]["phase"] not in ("Succeeded", "Failed") and not overdue


def _last_seen(event: Object) -> str:
    repeated = event.get("series", {}).get("lastObservedTime") or event.get("lastTimestamp")
    return str(repeated or event["metadata"]["creationTimestamp"])
