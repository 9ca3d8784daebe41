"""Jobs on Kubernetes, as KubeRay RayJobs."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from farreach.core.errors import InputError
from farreach.deploy.jobs.cluster import (
    MANAGED,
    POLL_SECONDS,
    STOP_SECONDS,
    Status,
    followed,
    images_of,
    no_such_job,
    patiently,
    replaced,
)
from farreach.deploy.jobs.kube_api import Api, Forbidden, Missing, Object
from farreach.deploy.jobs.kube_logs import SubmitterLog
from farreach.deploy.jobs.kube_status import STOPPED_KEY, Look
from farreach.deploy.jobs.kueue import Kueue, queue_of

logger = logging.getLogger(__name__)

RESULTS_POD = "farreach-results-0"
PROBE_SECONDS = 5  # more than the period of that pod's start-up probe
_DIGEST_KEY = "farreach/digest"
_SET_BACK = ("failed", "stopping", "stopped")  # a repeated submission resumes these


class KubeRay:
    """A `Cluster`. It needs only the rights that k8s/base/accounts.yaml grants."""

    def __init__(self, namespace: str, context: str | None) -> None:
        self._api = Api(namespace, context)
        self._core, self._custom, self._kueue = self._api.core, self._api.custom, Kueue(self._api)

    def submit(self, jobs: Sequence[Sequence[Object]], most: int | None = None) -> None:
        """Takes each RayJob with its ConfigMaps. The server checks them all before any is made.

        With `most` of them in flight, it waits for one to end. Such a submission can be repeated
        after an interruption, and then leaves out the jobs that it has made.
        """
        jobs = [(_signed(*job), *job[1:]) for job in jobs]
        names = {_name(job[0]) for job in jobs}
        if most is not None and len(jobs) > most:
            under_way = {each.name for each in self.jobs() if each.state not in _SET_BACK}
            digests = {_digest(each) for each in self._all() if _name(each) in under_way}
            jobs = [job for job in jobs if _digest(job[0]) not in digests]
        earlier = replaced(self, [_name(job[0]) for job in jobs])
        for ray_job, files, *_ in jobs:
            if _name(ray_job) in earlier:
                self._require_same_images(self._get(_name(ray_job)), ray_job)
            if queue_of(ray_job):
                self._kueue.require()
            self._create(_renamed(ray_job), _renamed(files), dry_run="All")
        if jobs:
            self._require_writable_volume(jobs[0][0])
        for index, (ray_job, files, *pieces) in enumerate(jobs):
            if most is not None and len(names) > most:
                self._wait_for_room(names, most, len(jobs) - index)
            if _name(ray_job) in earlier:
                self._delete(_name(ray_job))
            with suppress(Missing):
                self._api.call(self._core.delete_namespaced_config_map, name=_name(files))
            self._send(pieces, self._create(ray_job, files))

    def jobs(self) -> list[Status]:
        return list(map(Look(self._api, self._kueue).status, self._all()))

    def status(self, name: str) -> Status:
        return Look(self._api, self._kueue, name).status(self._get(name))

    def logs(self, name: str, *, follow: bool) -> Iterator[str]:
        status, log = self.status(name), SubmitterLog(self._api, name)
        yield from followed(self, name, log.read) if follow else log.read(follow=False)
        if not (log.found or follow):
            raise InputError(
                f"The job {name} is {status.state} and has no log. Its submitter pod keeps one, "
                "from the time that the cluster is ready until a stop or a retry."
            )

    def stop(self, name: str) -> None:
        if not self.status(name).over:
            body: Object = {"metadata": {"annotations": {STOPPED_KEY: "true"}}}
            if not self._kueue.deactivate(self._get(name)):
                body["spec"] = {"suspend": True}
            self._api.ray_jobs(self._custom.patch_namespaced_custom_object, name=name, body=body)

    def _wait_for_room(self, names: set[str], most: int, left: int) -> None:
        def full() -> bool:
            return sum(not each.over for each in patiently(self.jobs) if each.name in names) >= most

        if full():
            logger.warning(
                "%d jobs are in flight (--max-jobs), and %d more wait for this command to submit "
                "them. If it is ended, run it again to go on.",
                most,
                left,
            )
            while full():
                time.sleep(5 * POLL_SECONDS)

    def _require_writable_volume(self, ray_job: Object) -> None:
        """The results pod starts once it can write, so it tells of a head like itself."""
        head = _pods(ray_job)["head"]["spec"]
        for wait in (PROBE_SECONDS, 0):
            try:
                pod = self._api.call(self._core.read_namespaced_pod, name=RESULTS_POD)
            except (Missing, Forbidden):
                return
            states = pod["status"].get("containerStatuses", ())
            failing = any("running" in each["state"] and not each.get("started") for each in states)
            if not failing or _writer(pod["spec"]) != _writer(head):
                return
            time.sleep(wait)
        claim, user = _writer(head)
        raise InputError(
            f"User {user} cannot write to the volume of the claim {claim}, so no run could. "
            "Kubernetes skips fsGroup for most ReadWriteMany volumes: on the storage's side, give "
            f"its top folder to that user with `chown {user}:{user}`, and see that it is not full."
        )

    def _require_same_images(self, earlier: Object, ray_job: Object) -> None:
        before, now, name = _pods(earlier), _pods(ray_job), ray_job["metadata"]["name"]
        # A job may gain or lose a group, such as `gpu`, that has an image of its own.
        if any(
            images_of([before[at]]) != images_of([now[at]]) for at in before.keys() & now.keys()
        ):
            raise InputError(
                f"The job {name} ran in {', '.join(images_of(before.values()))}, and with "
                "another image it is another job. Give it another name=NAME. To continue the same "
                "run in the new image, first "
                f"`kubectl -n {self._api.namespace} delete rayjob {name}`."
            )

    def _all(self) -> list[Object]:
        selector = ",".join(f"{key}={value}" for key, value in MANAGED.items())
        listing = self._custom.list_namespaced_custom_object
        found = self._api.ray_jobs(listing, label_selector=selector)["items"]
        return sorted(found, key=lambda each: each["metadata"]["creationTimestamp"])

    def _get(self, name: str) -> Object:
        try:
            return self._api.ray_jobs(self._custom.get_namespaced_custom_object, name=name)
        except Missing:
            raise Missing(*no_such_job(name, f"in namespace {self._api.namespace}").args) from None

    def _create(self, ray_job: Object, files: Object, **options: str) -> Object:
        options["field_validation"] = "Strict"
        create = self._custom.create_namespaced_custom_object
        made = self._api.ray_jobs(create, body=ray_job, **options)
        self._api.call(self._core.create_namespaced_config_map, body=_owned(files, made), **options)
        return made

    def _send(self, pieces: Sequence[Object], ray_job: Object) -> None:
        """Jobs share a piece, which Kubernetes deletes with the last of its owners."""
        try:
            for piece in (_owned(each, ray_job) for each in pieces):
                owners = {"metadata": {"ownerReferences": piece["metadata"]["ownerReferences"]}}
                try:
                    self._api.call(
                        self._core.patch_namespaced_config_map,
                        name=_name(piece),
                        body=owners,
                        _content_type="application/strategic-merge-patch+json",  # adds to the list
                    )
                except Missing:
                    self._api.call(self._core.create_namespaced_config_map, body=piece)
        except BaseException:  # its head would wait for the rest in vain
            with suppress(InputError):
                self._api.ray_jobs(
                    self._custom.delete_namespaced_custom_object, name=_name(ray_job)
                )
            raise

    def _delete(self, name: str) -> None:
        # In the foreground, so that the old submitter has gone before a new one takes its name.
        delete = self._custom.delete_namespaced_custom_object
        self._api.ray_jobs(delete, name=name, propagation_policy="Foreground")
        deadline = time.monotonic() + 2 * STOP_SECONDS
        with suppress(Missing):
            while self._get(name) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
            raise InputError(
                f"The earlier job {name} is still being deleted. "
                "Check that KubeRay's operator is running, and submit again."
            )


def _name(manifest: Object) -> str:
    return str(manifest["metadata"]["name"])


def _signed(ray_job: Object, *files: Object) -> Object:
    """With a digest of all that it is given. A piece's name, in the RayJob, is its own digest."""
    digest = hashlib.sha256(json.dumps([ray_job, files[0]]).encode()).hexdigest()
    annotations = ray_job["metadata"]["annotations"] | {_DIGEST_KEY: digest}
    return ray_job | {"metadata": ray_job["metadata"] | {"annotations": annotations}}


def _digest(ray_job: Object) -> object:
    return ray_job["metadata"].get("annotations", {}).get(_DIGEST_KEY)


def _owned(manifest: Object, ray_job: Object) -> Object:
    owner = {key: ray_job[key] for key in ("apiVersion", "kind")}
    owner |= {key: ray_job["metadata"][key] for key in ("name", "uid")}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner]}}


def _writer(pod: Object) -> tuple[object, object]:
    """The claim that a pod's spec has for runs, and its user."""
    volume: Object = next((at for at in pod.get("volumes", ()) if at["name"] == "runs"), {})
    claim = volume.get("persistentVolumeClaim", {}).get("claimName")
    return claim, pod.get("securityContext", {}).get("runAsUser")


def _renamed(manifest: Object) -> Object:
    """For a trial, which an earlier job of the same name would otherwise fail."""
    metadata = dict(manifest["metadata"])
    metadata["generateName"] = f"{metadata.pop('name')}-"
    return manifest | {"metadata": metadata}


def _pods(ray_job: Object) -> dict[str, Object]:
    """The pod template of each group of the Ray cluster."""
    cluster = ray_job["spec"]["rayClusterSpec"]
    workers = {group["groupName"]: group["template"] for group in cluster["workerGroupSpecs"]}
    return {"head": cluster["headGroupSpec"]["template"], **workers}
