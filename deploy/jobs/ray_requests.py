"""A job as a request to Ray's Jobs API."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from farreach.core.errors import InputError
from farreach.core.storage.bucket import is_url
from farreach.deploy.jobs.cluster import OUT_KEY, STOP_SECONDS
from farreach.deploy.jobs.job import Job
from farreach.deploy.runtimes.launch import check_placement
from farreach.deploy.training.plan import make_plan


def ray_requests(jobs: Sequence[Job], folder: str | None) -> list[dict[str, Any]]:
    """The arguments of `submit_job` for each, but for the uploads. A run goes in `folder`/NAME."""
    if folder is None or not (is_url(folder) or PurePosixPath(folder).is_absolute()):
        raise InputError(
            "--address needs --out, an absolute path on the head node such as /mnt/runs, or "
            "s3://BUCKET/PREFIX. Ray deletes a job's working directory."
        )
    ports = [port for job in jobs if (port := job.experiment.config.metrics.port)]
    if len(set(ports)) < len(ports):
        raise InputError(
            "These jobs share the head node, so they cannot share a metrics.port. "
            "Leave it at 0, or submit them one by one with a port each."
        )
    return [_request(job, job.place_in(folder)) for job in jobs]


def _request(job: Job, out: str) -> dict[str, Any]:
    check_placement(make_plan(job.experiment), is_url(out))
    return {
        "submission_id": job.name,
        "entrypoint": job.entrypoint("config.yaml", out),
        "metadata": {"job_name": job.name, OUT_KEY: out},
        "runtime_env": {"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS)}},
    }
