"""What `farreach jobs` needs of a cluster, and the job states that both kinds share."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Protocol, TypeVar

from farreach.core.errors import InputError

OUT_KEY = "farreach/out"  # the run directory, in a Ray job's metadata or a RayJob's annotations
MANAGED = {"app.kubernetes.io/managed-by": "farreach"}
INSTANCE_KEY = "app.kubernetes.io/instance"  # the label of a pod that names its job
QUEUE_KEY = "kueue.x-k8s.io/queue-name"
CONTAINER = "ray"  # in every pod
POLL_SECONDS = 1.0
REQUEST_SECONDS = 30.0
PATIENCE_SECONDS = 300.0  # for which a cluster may be away while a job is followed
STOP_SECONDS = 60  # between SIGTERM and SIGKILL; a checkpoint takes about 20

# KubeRay's rule, which its CRD does not check. It also keeps a name safe in a path and a shell.
MAX_NAME = 47
_NAME = re.compile(rf"[a-z]([-a-z0-9]{{0,{MAX_NAME - 2}}}[a-z0-9])?")

State = Literal["pending", "running", "stopping", "succeeded", "failed", "stopped"]
T = TypeVar("T")


class Unreachable(InputError):
    """The cluster gave no answer, or broke one off. It may be back in a moment."""


@dataclass(frozen=True)
class Status:
    name: str
    state: State
    message: str | None
    out: str | None  # the run directory, on the cluster
    started: str | None  # RFC 3339, UTC
    ended: str | None
    failures: int  # attempts that failed

    @property
    def over(self) -> bool:
        return self.state in ("succeeded", "failed", "stopped")


class Cluster(Protocol):
    """Every method raises `InputError` if the cluster is out of reach or refuses."""

    def jobs(self) -> list[Status]:
        """farreach's jobs, oldest first."""

    def status(self, name: str) -> Status: ...

    def logs(self, name: str, *, follow: bool) -> Iterator[str]:
        """The driver's output in pieces; with `follow`, until the job is over."""

    def stop(self, name: str) -> None:
        """Asks the run to save a checkpoint and end. Does nothing to a job that is over."""


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a job. Use up to {MAX_NAME} lower-case letters, digits and "
            "dashes, with a letter first and no dash last."
        )
    return name


def watch(cluster: Cluster, name: str) -> Iterator[Status]:
    """The job's status now and after each change, until it is over."""
    last, status = None, cluster.status(name)
    while True:
        if status != last:
            yield status
        if status.over:
            return
        last = status
        time.sleep(POLL_SECONDS)
        status = patiently(partial(cluster.status, name))


def followed(cluster: Cluster, name: str, read: Callable[[bool], Iterator[str]]) -> Iterator[str]:
    """A whole log, however often its connection drops.

    `read` gives what it has not given before and, if its argument is true, waits for more.
    """
    while not patiently(partial(cluster.status, name)).over:
        with suppress(Unreachable):
            yield from read(True)
        time.sleep(POLL_SECONDS)
    deadline = time.monotonic() + REQUEST_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unreachable):
            yield from read(False)
            return
        time.sleep(POLL_SECONDS)
    yield from read(False)


def patiently(ask: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unreachable):
            return ask()
        time.sleep(POLL_SECONDS)
    return ask()


def replaced(cluster: Cluster, names: list[str]) -> set[str]:
    """Those of `names` that earlier jobs hold, all of which must be over."""
    earlier = [status for status in cluster.jobs() if status.name in names]
    for status in earlier:
        if not status.over:
            raise InputError(
                f"The job {status.name} is {status.state} already. "
                "End it with `farreach jobs stop`, or submit with another name=NAME."
            )
    return {status.name for status in earlier}


def images_of(templates: Iterable[Mapping[str, Any]]) -> tuple[str, ...]:
    """Those of farreach's own container in these pod templates; a sidecar's is left out."""
    containers = [each for pod in templates for each in pod["spec"].get("containers", ())]
    return tuple(sorted({str(at.get("image")) for at in containers if at.get("name") == CONTAINER}))


def last_words(text: str) -> str:
    """The last line of Ray's message. For a failed job, that is the driver's own error."""
    return text.strip().rpartition("\n")[2].removeprefix("farreach: ")


def no_such_job(name: str, where: str) -> InputError:
    return InputError(f"There is no job {name!r} {where}. `farreach jobs list` shows the names.")
