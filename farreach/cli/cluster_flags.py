"""The flags by which `submit` and `jobs` name a cluster."""

from typing import TYPE_CHECKING, Annotated

import typer

from farreach.core.errors import InputError

if TYPE_CHECKING:
    from farreach.deploy.jobs.cluster import Cluster

NAMESPACE = "farreach"

Address = Annotated[
    str | None,
    typer.Option("--address", metavar="URL", help="A Ray cluster's dashboard, on port 8265."),
]
Kubernetes = Annotated[
    bool, typer.Option("--kubernetes", help="Use KubeRay, through your kubeconfig.")
]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", help="Kubernetes namespace.", show_default=NAMESPACE),
]
Context = Annotated[
    str | None, typer.Option("--context", help="kubeconfig context.", show_default="the current")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def check_choice(address: str | None, kubernetes: bool, **kubernetes_only: object) -> None:
    if kubernetes == (address is not None):
        raise InputError("Name one cluster: --address http://HOST:8265 for Ray, or --kubernetes.")
    for flag, value in kubernetes_only.items():
        if value is not None and not kubernetes:
            raise InputError(f"--{flag.replace('_', '-')} goes with --kubernetes, not --address.")


def connect(
    address: str | None, kubernetes: bool, namespace: str | None, context: str | None
) -> "Cluster":
    check_choice(address, kubernetes, namespace=namespace, context=context)
    if address is not None:
        from farreach.deploy.jobs.ray_jobs import RayJobs

        return RayJobs(address)
    from farreach.deploy.jobs.kuberay import KubeRay

    return KubeRay(namespace or NAMESPACE, context)
