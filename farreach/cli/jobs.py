"""`farreach jobs`: looks after submitted jobs."""

import inspect
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from farreach.cli.cluster_flags import Address, Context, Json, Kubernetes, Namespace, connect
from farreach.core.errors import InputError, RunError
from farreach.deploy.jobs.cluster import Cluster, Status, check_name, watch

app = typer.Typer(help="List, watch, stop and fetch submitted jobs.", no_args_is_help=True)

Name = Annotated[
    str,
    typer.Argument(callback=check_name, help="The job's name, as `farreach submit` printed it."),
]
Follow = Annotated[
    bool,
    typer.Option("--follow", "-f", help="Go on until the job ends; exit 1 unless it succeeds."),
]


def _connected(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the flags that name a cluster in place of `cluster`, since typer has no flag groups."""

    def connected(
        address: Address = None,
        kubernetes: Kubernetes = False,
        namespace: Namespace = None,
        context: Context = None,
        **given: Any,
    ) -> None:
        command(cluster=connect(address, kubernetes, namespace, context), **given)

    *flags, _ = inspect.signature(connected).parameters.values()
    own = inspect.signature(command).parameters
    shown = [each for name in own for each in (flags if name == "cluster" else [own[name]])]
    connected.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return wraps(command)(connected)


@app.command("list")
@_connected
def list_jobs(cluster: Cluster, as_json: Json = False) -> None:
    """List farreach's jobs, oldest first."""
    show(statuses := cluster.jobs(), as_json)
    for job in statuses:
        if job.message and not as_json:
            print(f"{job.name} {job.state}: {job.message}", file=sys.stderr)


@app.command()
@_connected
def status(name: Name, cluster: Cluster, follow: Follow = False, as_json: Json = False) -> None:
    """Show a job's state. With --follow, a line for each change."""
    for now in watch(cluster, name):
        detail = f": {now.message}" if now.message else ""
        print(json.dumps(asdict(now)) if as_json else f"{name} {now.state}{detail}", flush=True)
        if not follow:
            return
    require_success([now])


@app.command()
@_connected
def logs(name: Name, cluster: Cluster, follow: Follow = False) -> None:
    """Print the output of a job's driver."""
    for piece in cluster.logs(name, follow=follow):
        print(piece, end="", flush=True)
    if follow:
        require_success([outcome(cluster, name)])


@app.command()
@_connected
def stop(
    names: Annotated[list[str], typer.Argument(help="The jobs' names.")],
    cluster: Cluster,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait until they end.")] = False,
    as_json: Json = False,
) -> None:
    """Have jobs save a checkpoint and end. Submit one again to resume it."""
    for name in names:
        cluster.status(check_name(name))  # a misspelt name stops nothing
    for name in names:
        cluster.stop(name)
    show([outcome(cluster, name) if follow else cluster.status(name) for name in names], as_json)


@app.command()
def fetch(
    name: Name,
    address: Annotated[str, typer.Option(metavar="URL", help="The Ray cluster's dashboard.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder.", show_default="runs/NAME")
    ] = None,
) -> None:
    """Copy a job's report, metrics and policy from a Ray cluster. On Kubernetes, use kubectl cp."""
    from farreach.deploy.jobs.ray_jobs import RayJobs

    out = out or Path("runs", name)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is taken. Give --out a new folder.")
    RayJobs(address).fetch(name, out)
    print(out)


def outcome(cluster: Cluster, name: str) -> Status:
    *_, last = watch(cluster, name)
    return last


def require_success(statuses: Sequence[Status]) -> None:
    if others := [status for status in statuses if status.state != "succeeded"]:
        raise RunError(
            "\n".join(
                f"The job {job.name} {job.state}{f': {job.message}' if job.message else '.'}"
                for job in others
            )
        )


def show(statuses: Sequence[Status], as_json: bool) -> None:
    if as_json:
        print(json.dumps([asdict(status) for status in statuses], indent=2))
    elif not statuses:
        print("No jobs.", file=sys.stderr)
    else:
        rows = [("NAME", "STATE", "STARTED", "DIRECTORY")]
        rows += [(job.name, job.state, job.started or "-", job.out or "-") for job in statuses]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())
