"""`farreach submit`: hands an experiment, or a sweep of them, to a cluster."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from farreach.cli import bench
from farreach.cli.arguments import Salvage, Source
from farreach.cli.cluster_flags import (
    NAMESPACE,
    Address,
    Context,
    Json,
    Kubernetes,
    Namespace,
    check_choice,
)
from farreach.cli.jobs import outcome, require_success, show
from farreach.core.errors import InputError
from farreach.core.redis_url import PASSWORD_VARIABLE, listed, without_password
from farreach.deploy.jobs.cluster import Cluster

if TYPE_CHECKING:
    from farreach.deploy.jobs.job import Job

MAX_JOBS = 8


def _kubernetes_option(description: str, **settings: Any) -> Any:
    return typer.Option(help=f"With --kubernetes: {description}", **settings)


def submit(
    source: Source,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=VALUE", help="KEY=A,B makes a job for each value."),
    ] = None,
    address: Address = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="For run directories: s3://BUCKET/PREFIX, or with --address a folder of the head.",
        ),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The head's folder with a copy of task.dataset."),
    ] = None,
    kubernetes: Kubernetes = False,
    namespace: Namespace = None,
    context: Context = None,
    image: Annotated[str | None, _kubernetes_option("an image built from k8s/Dockerfile.")] = None,
    patch: Annotated[
        list[Path] | None,
        _kubernetes_option("changes to the pod templates; may be repeated.", metavar="FILE"),
    ] = None,
    claim: Annotated[
        str | None, _kubernetes_option("the volume claim for runs.", show_default="farreach-runs")
    ] = None,
    retries: Annotated[
        int | None,
        _kubernetes_option("new clusters after a failure.", min=0, max=1000, show_default="3"),
    ] = None,
    pod_cpus: Annotated[
        int | None,
        _kubernetes_option("the most CPUs in a worker pod.", min=1, max=1024, show_default="4"),
    ] = None,
    max_jobs: Annotated[
        int | None,
        _kubernetes_option(
            "a sweep's jobs in flight; the command waits to submit the rest.",
            min=1,
            show_default=f"{MAX_JOBS}, or all with --queue",
        ),
    ] = None,
    queue: Annotated[
        str | None, _kubernetes_option("the Kueue LocalQueue that admits the jobs.")
    ] = None,
    start_seconds: Annotated[
        int | None,
        _kubernetes_option(
            "how long an attempt waits for its pods.", min=1, max=2**31 - 1, show_default="3600"
        ),
    ] = None,
    scaling: Annotated[
        bool, typer.Option("--scaling", help="Run `farreach bench scaling`, not `train`.")
    ] = False,
    scaling_option: Annotated[
        list[str] | None,
        typer.Option(metavar="FLAG=VALUE", help="A flag for it, such as repeats=5; repeatable."),
    ] = None,
    salvage: Salvage = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would be sent. Needs no cluster.")
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Wait for the end; exit 1 unless all succeed.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run an experiment on a Ray cluster or on Kubernetes. Submit it again to resume it."""
    sizes: dict[str, Any] = {"claim": claim, "retries": retries, "pod_cpus": pod_cpus}
    sizes |= {"queue": queue, "start_seconds": start_seconds}
    others = {"context": context, "image": image, "patch": patch, "max_jobs": max_jobs}
    check_choice(address, kubernetes, namespace=namespace, **others, **sizes)
    if claim is not None and out is not None:
        raise InputError("Runs go to the bucket of --out or to the volume of --claim. Give one.")

    if salvage and scaling:
        raise InputError("--salvage mends a run, and --scaling keeps none. Leave one out.")

    def planned(images: tuple[str, ...] = ()) -> list["Job"]:
        from farreach.deploy.jobs.job import plan

        flags = _scaling_flags(scaling, scaling_option or [])
        jobs = plan(source, overrides or [], flags, data, images)
        _mention_datasets(jobs)
        _mention_dropped_password(jobs)
        return [replace(job, salvage=salvage) for job in jobs]

    cluster: Cluster
    if address is not None:
        from farreach.deploy.jobs.ray_requests import ray_requests

        jobs = planned()
        requests = ray_requests(jobs, out)
        if dry_run:
            _print_documents(requests, as_json)
            return
        from farreach.deploy.jobs.ray_jobs import RayJobs

        cluster = RayJobs(address)
        cluster.submit(list(zip(requests, (job.experiment.files() for job in jobs), strict=True)))
    else:
        from farreach.deploy.jobs.manifests import Placement, manifests
        from farreach.deploy.jobs.patches import read_patch

        placement = Placement(
            image or "",
            namespace or NAMESPACE,
            bucket=out,
            patches=[read_patch(path) for path in patch or []],
            **{key: value for key, value in sizes.items() if value is not None},
        )
        jobs = planned(placement.images)
        objects = [manifests(job, placement) for job in jobs]
        if dry_run:
            once = {(at["kind"], at["metadata"]["name"]): at for each in objects for at in each}
            _print_documents(list(once.values()), as_json)
            return
        from farreach.deploy.jobs.kuberay import KubeRay

        cluster = KubeRay(placement.namespace, context)
        cluster.submit(objects, max_jobs or (None if queue else MAX_JOBS))
    _report(cluster, [job.name for job in jobs], follow, as_json)


def _scaling_flags(scaling: bool, options: list[str]) -> tuple[str, ...] | None:
    if not scaling:
        if options:
            raise InputError("--scaling-option goes with --scaling.")
        return None
    for option in options:
        # No quoting would survive KubeRay, which pastes the command into two shells.
        if not re.fullmatch(r"(?!out=)[a-z]+=[\w.]+", option, re.ASCII):
            raise InputError(
                f"--scaling-option takes a flag of `farreach bench scaling` other than out, as "
                f"in repeats=5, not {option!r}."
            )
    flags = tuple(f"--{option}" for option in options)
    # The benchmark's own parser, so that a mistake shows here and not on the cluster.
    command = typer.main.get_group(bench.app).commands["scaling"]
    command.make_context("farreach bench scaling", ["PRESET", *flags])
    return flags


def _mention_datasets(jobs: Sequence["Job"]) -> None:
    for dataset in dict.fromkeys(filter(None, (job.experiment.dataset for job in jobs))):
        print(
            f"task.dataset is not sent. The head must have a copy of {dataset.path.name} at "
            f"{dataset.copy or dataset.path}, which the job checks by its SHA-256. "
            "--data names another folder.",
            file=sys.stderr,
        )


def _mention_dropped_password(jobs: Sequence["Job"]) -> None:
    urls = {url for job in jobs for url in listed(job.experiment.config.replay.redis_url)}
    if any(url != without_password(url) for url in urls):
        print(
            "The password in replay.redis_url is not sent. The job takes it from the head's "
            f"{PASSWORD_VARIABLE}. On Kubernetes, set that with --patch for a Redis of your own.",
            file=sys.stderr,
        )


def _print_documents(documents: list[dict[str, Any]], as_json: bool) -> None:
    from farreach.config import yaml_text

    text = json.dumps(documents, indent=2)
    # Through JSON, so that a mapping that two pods share is written twice and not as an alias.
    print(text if as_json else "---\n".join(map(yaml_text.dump, json.loads(text))).rstrip())


def _report(cluster: Cluster, names: list[str], follow: bool, as_json: bool) -> None:
    if not follow:
        show([cluster.status(name) for name in names], as_json)
        return
    print(f"Submitted {', '.join(names)}. Ctrl-C only stops the watching.", file=sys.stderr)
    if len(names) == 1:
        for piece in cluster.logs(names[0], follow=True):
            print(piece, end="", file=sys.stderr, flush=True)
    outcomes = [outcome(cluster, name) for name in names]
    show(outcomes, as_json)
    require_success(outcomes)
