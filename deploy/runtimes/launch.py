"""Opens the runtime that a config asks for, sized to the machine."""

import logging
import math
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from farreach.config.schema import Config
from farreach.core import machine
from farreach.core.errors import InputError, RunError
from farreach.core.threads import torch_threads
from farreach.deploy.runtimes.demands import plan_demands
from farreach.deploy.runtimes.gpus import usable_gpus
from farreach.deploy.runtimes.inline_runtime import InlineRuntime
from farreach.deploy.runtimes.private_ray import private_ray, ray_said
from farreach.deploy.runtimes.runtime import Demand, Runtime
from farreach.deploy.training.plan import Plan

MOST_FIRST_ACTORS = 4  # that `auto` starts with, before it knows how many the learners need
KNOCK_SECONDS = 10


def check_placement(plan: Plan, in_bucket: bool = False) -> None:
    """Refuse, before anything is written, what these machines can never run."""
    config = plan.experiment.config
    if config.ray.address:
        if not (in_bucket or config.replay.redis_url or config.ray.shared_directory):
            raise InputError(
                "On a cluster the durable log must outlive a node. Set replay.redis_url, or "
                "ray.shared_directory=true if every node mounts the run directory, or give "
                "--out s3://BUCKET/PREFIX."
            )
        if "://" in config.ray.address:
            raise InputError(
                "ray.address is the head's HOST:PORT, or `auto`, on a node of the cluster. "
                "From elsewhere, use `farreach submit --address`."
            )
        return
    if config.runtime == "ray" and "ray" in sys.modules and sys.modules["ray"].is_initialized():
        raise InputError(
            "This process is connected to Ray already. Set ray.address=auto to use it."
        )
    demands, usable = local_demands(plan), machine.usable_memory()
    rings = plan.shard_bytes * config.replay.shards
    needed = sum(each.count * each.memory for each in demands) if config.runtime == "ray" else rings
    if needed > usable:
        remedy = "Lower replay.capacity or actors.count"
        if plan.experiment.offline:
            remedy = "Replay holds all of task.dataset: use fewer episodes, or shards on a cluster"
        raise InputError(
            f"The run needs {needed / 2**30:.1f} GiB of memory, {rings / 2**30:.1f} of them for "
            f"replay, and may use {usable / 2**30:.1f} here. {remedy}."
        )


def local_demands(plan: Plan) -> list[Demand]:
    config = plan.experiment.config
    learners, present = config.learners, usable_gpus(config.learners.device)
    if learners.device == "cuda" and present < learners.count:
        raise InputError(
            f"learners.device=cuda needs a GPU for each of {learners.count} learners, and torch "
            f"sees {present}. Install a CUDA build of torch, or set learners.device=cpu."
        )
    spare = machine.usable_cpus() - learners.count * learners.cpus if config.runtime == "ray" else 1
    actors = max(1, min(spare, MOST_FIRST_ACTORS))
    demands = plan_demands(plan, gpus=takes_gpus(config, present), default_actors=actors)
    free = machine.usable_memory() - sum(each.count * each.memory for each in demands)
    return [
        replace(each, most=min(each.most, each.count + max(0, free) // each.memory))
        if each.most
        else each
        for each in demands
    ]


def takes_gpus(config: Config, present: float) -> bool:
    device = config.learners.device
    return device == "cuda" or (device == "auto" and present >= config.learners.count)


@contextmanager
def open_runtime(plan: Plan) -> Iterator[Runtime]:
    config = plan.experiment.config
    patience = config.supervision.frozen_seconds / 3
    if config.runtime == "inline":
        with torch_threads(config.learners.cpus):
            yield InlineRuntime(local_demands(plan))
    elif config.ray.address:
        with joined_cluster(config.ray.address) as gpus:
            from farreach.deploy.runtimes.ray_runtime import RayRuntime

            yield RayRuntime(
                plan_demands(plan, gpus=takes_gpus(config, gpus)), patience, nodes=config.ray.nodes
            )
    else:
        demands = local_demands(plan)
        gpus = math.ceil(sum(each.count * each.gpus for each in demands))
        with private_ray(machine.usable_cpus(), gpus, config.ray.dashboard) as environment:
            from farreach.deploy.runtimes.ray_runtime import RayRuntime

            yield RayRuntime(demands, patience, environment, private=True)


def cluster_nodes(address: str) -> int:
    with joined_cluster(address):
        from farreach.deploy.runtimes.ray_runtime import working_nodes

        return len(working_nodes())


@contextmanager
def joined_cluster(address: str) -> Iterator[float]:
    """Yields the cluster's number of GPUs. A connection that was there before is left open."""
    import ray

    connected = ray.is_initialized()
    if not connected:
        try:
            host, _, port = address.rpartition(":")
            if host and port.isdecimal():  # Ray would try for minutes, and log each attempt
                socket.create_connection((host.strip("[]"), int(port)), KNOCK_SECONDS).close()
            ray.init(address=address, logging_level=logging.ERROR)
        except Exception as error:  # Ray raises several types, `Exception` itself among them
            raise RunError(
                f"Cannot join the Ray cluster at {address}: {ray_said(error)}. ray.address is the "
                "head's HOST:PORT or `auto`, on a node where `ray start` has run. The cluster "
                "needs this Ray and Python, and its token in RAY_AUTH_TOKEN."
            ) from None
    try:
        yield ray.cluster_resources().get("GPU", 0)
    finally:
        if not connected:
            ray.shutdown()
