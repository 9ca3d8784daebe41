"""Jobs on a running Ray cluster, through its Jobs API."""

import asyncio
import logging
import os
import re
import shlex
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import aiohttp
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient

import farreach
from farreach.core.errors import InputError, RunError
from farreach.deploy.jobs import payload
from farreach.deploy.jobs.cluster import (
    OUT_KEY,
    REQUEST_SECONDS,
    State,
    Status,
    Unreachable,
    followed,
    last_words,
    no_such_job,
    replaced,
    watch,
)
from farreach.deploy.server_url import parse_server_url

_PACKAGE = {"py_modules": [str(Path(farreach.__file__).parent)], "excludes": ["__pycache__"]}
_STATES: dict[str, State] = {
    "PENDING": "pending",
    "RUNNING": "running",
    "SUCCEEDED": "succeeded",
    "FAILED": "failed",
    "STOPPED": "stopped",
}


class _Client(JobSubmissionClient):
    def _do_request(self, *arguments: Any, **options: Any) -> Any:
        # Ray sets no time limit, so a frozen head would hang the command.
        return super()._do_request(*arguments, timeout=REQUEST_SECONDS, **options)


class RayJobs:
    """A `Cluster`. Ray's client finds the token: RAY_AUTH_TOKEN, its _PATH, or ~/.ray."""

    def __init__(self, address: str) -> None:
        self._address = parse_server_url(address, "--address", "http://127.0.0.1:8265").geturl()
        # Ray's client prefers this variable, and then RAY_ADDRESS, to the address it is given.
        os.environ["RAY_API_SERVER_ADDRESS"] = self._address
        for chatty in ("dashboard.modules.dashboard_sdk", "dashboard.modules.job.sdk", "_private"):
            logging.getLogger(f"ray.{chatty}").setLevel(logging.WARNING)
        with self._explained():
            self._client = _Client(self._address)

    def submit(self, jobs: Sequence[tuple[dict[str, Any], Mapping[str, bytes]]]) -> None:
        """Takes each request with its files."""
        earlier = replaced(self, [request["submission_id"] for request, _ in jobs])
        for request, files in jobs:
            with tempfile.TemporaryDirectory() as upload, self._explained():
                for name, content in files.items():
                    path = Path(upload, name)
                    path.parent.mkdir(exist_ok=True)
                    path.write_bytes(content)
                environment = request["runtime_env"] | {"working_dir": upload, **_PACKAGE}
                if request["submission_id"] in earlier:
                    self._client.delete_job(request["submission_id"])
                self._client.submit_job(**request | {"runtime_env": environment})

    def jobs(self) -> list[Status]:
        with self._explained():
            ours = [job for job in self._client.list_jobs() if OUT_KEY in (job.metadata or {})]
        return [_status(job) for job in sorted(ours, key=lambda job: job.start_time or 0)]

    def status(self, name: str) -> Status:
        with self._explained(name):
            return _status(self._client.get_job_info(name))

    def logs(self, name: str, *, follow: bool) -> Iterator[str]:
        self.status(name)
        shown = 0

        def read(waiting: bool) -> Iterator[str]:
            nonlocal shown
            seen = 0  # each connection starts at the top
            for piece in self._log(name, waiting):
                news, seen = piece[max(0, shown - seen) :], seen + len(piece)
                shown += len(news)
                yield news

        yield from followed(self, name, read) if follow else read(False)

    def _log(self, name: str, waiting: bool) -> Iterator[str]:
        if not waiting:
            with self._explained(name):
                yield self._client.get_job_logs(name)
            return
        pieces = self._client.tail_job_logs(name)

        async def next_piece() -> str:
            return await anext(pieces, "")

        # If it is more than a dropped connection, the next status says what.
        with asyncio.Runner() as runner, suppress(aiohttp.ClientError, OSError, RuntimeError):
            yield from iter(lambda: runner.run(next_piece()), "")

    def stop(self, name: str) -> None:
        with self._explained(name):
            self._client.stop_job(name)

    def fetch(self, name: str, destination: Path) -> None:
        """Copies a job's results. The API serves no files, so a second job prints them."""
        status = self.status(name)
        if not status.over or status.out is None:
            raise InputError(f"The job {name} is {status.state}. Wait for its end, or stop it.")
        courier = f"fetch-{uuid.uuid4().hex}"
        with self._explained():
            self._client.submit_job(
                submission_id=courier,
                entrypoint=shlex.join(["python", "-m", payload.__name__, status.out]),
                runtime_env=dict(_PACKAGE),
            )
            *_, last = watch(self, courier)
            output = self._client.get_job_logs(courier)
            self._client.delete_job(courier)
        if last.state != "succeeded":
            raise RunError(f"Cannot read {status.out} on the head node: {last.message}")
        payload.unpack(output, destination)

    @contextmanager
    def _explained(self, name: str | None = None) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"Ray at {self._address} refused the token, or there is none. Set RAY_AUTH_TOKEN "
                "to what `ray get-auth-token` prints on the head node. "
                "For a cluster without authentication, set RAY_AUTH_MODE=disabled."
            ) from None
        except OSError as error:
            raise Unreachable(
                f"Cannot reach Ray's Jobs API at {self._address} ({type(error).__name__}). Give "
                "the dashboard's address, usually on port 8265, and check any port-forward."
            ) from None
        except RuntimeError as error:
            if name and "status code 404" in str(error):
                raise no_such_job(name, f"at {self._address}") from None
            kind = Unreachable if re.search("status code 50[234]", str(error)) else InputError
            raise kind(f"Ray at {self._address}: {last_words(str(error))}") from None


def _status(job: JobDetails) -> Status:
    state = _STATES[job.status.value]
    return Status(
        name=job.submission_id or "",
        state=state,
        message=last_words(job.message) if job.message and state == "failed" else None,
        out=(job.metadata or {}).get(OUT_KEY),
        started=_time(job.start_time),
        ended=_time(job.end_time),
        failures=int(state == "failed"),
    )


def _time(milliseconds: int | None) -> str | None:
    if not milliseconds:
        return None
    return datetime.fromtimestamp(milliseconds / 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
