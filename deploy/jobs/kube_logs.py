"""A job's log, from the submitter's pod, of which every attempt has its own."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from farreach.deploy.jobs.cluster import CONTAINER, INSTANCE_KEY
from farreach.deploy.jobs.kube_api import Api, Missing

_STAMP = re.compile(rb"(\d{4}-\S+ )?")  # a kubelet's own complaints have none


class SubmitterLog:
    def __init__(self, api: Api, job: str) -> None:
        self._api, self._job = api, job
        self.found = False
        # By pod and time, and not by place, since a kubelet drops the start of a long log.
        self._shown = Counter[tuple[str, bytes]]()

    def read(self, follow: bool) -> Iterator[str]:
        """The lines that no earlier call has given."""
        selector = f"{INSTANCE_KEY}={self._job},app.kubernetes.io/component=submitter"
        pods = self._api.call(self._api.core.list_namespaced_pod, label_selector=selector)["items"]
        started = [pod["metadata"] for pod in pods if pod["status"]["phase"] != "Pending"]
        if not started:
            return
        pod, self.found = max(started, key=lambda each: each["creationTimestamp"]), True
        chunks = self._api.stream(
            self._api.core.read_namespaced_pod_log,
            name=pod["name"],
            container=CONTAINER,
            follow=follow,
            timestamps=True,
        )
        seen = Counter[tuple[str, bytes]]()
        with suppress(Missing):
            for line in _lines(chunks, unfinished=not follow):
                text = _STAMP.sub(b"", line, count=1)
                key = pod["uid"], line.removesuffix(text)
                seen[key] += 1
                if seen[key] > self._shown[key]:
                    self._shown[key] += 1
                    yield text.decode(errors="replace")


def _lines(chunks: Iterable[bytes], unfinished: bool) -> Iterator[bytes]:
    """The API server ends a stream in good order even if the kubelet's broke off in mid-line."""
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from (line + b"\n" for line in whole)
    if rest and unfinished:
        yield rest
