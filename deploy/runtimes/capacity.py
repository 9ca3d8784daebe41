"""How many runs fit side by side, on this machine or on the cluster that they join."""

import math
import os
from collections.abc import Sequence
from functools import cache

import torch

from farreach.core import machine
from farreach.deploy.runtimes.demands import MIB, plan_demands
from farreach.deploy.runtimes.launch import joined_cluster, local_demands, takes_gpus
from farreach.deploy.training.plan import Plan

DRIVER_BYTES = 640 * MIB
PRIVATE_RAY_BYTES = 1536 * MIB  # its servers and its object store


def side_by_side(plans: Sequence[Plan]) -> int:
    """As many as would fit if all were as large as the largest, and one at least."""
    free = cache(_free_on)
    fits = []
    for plan in plans:
        if address := plan.experiment.config.ray.address:
            has = free(address)
            demands = plan_demands(plan, gpus=takes_gpus(plan.experiment.config, has["GPU"]))
            shares = [
                (has["CPU"], sum(each.count * each.cpus for each in demands)),
                _gpu_share(has["GPU"], sum(each.count * each.gpus for each in demands)),
                (has["memory"], sum(each.count * each.memory for each in demands)),
                (machine.usable_memory(), DRIVER_BYTES),
            ]
        else:
            shares = _local_shares(plan)
        fits += [int(there // needed) for there, needed in shares if needed]
    return max(1, min(fits))


def gpus_of_slot(plans: Sequence[Plan], slot: int) -> dict[str, str]:
    """The variable that gives one of the runs side by side its GPUs, if they use any here.

    Runs that share GPUs take them in turn.
    """
    each = math.ceil(max(_local_gpus(plan) for plan in plans))
    if not each:
        return {}
    present = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else [str(index) for index in range(present)]
    own = (names[(slot * each + index) % present] for index in range(each))
    return {"CUDA_VISIBLE_DEVICES": ",".join(own)}


def _gpu_share(there: float, needed: float) -> tuple[float, float]:
    """A learner cannot take what is left of two GPUs."""
    if not 0 < needed < 1:
        return there, needed
    whole, rest = divmod(there, 1)
    return whole * math.floor(round(1 / needed, 6)) + math.floor(round(rest / needed, 6)), 1


def _local_gpus(plan: Plan) -> float:
    if plan.experiment.config.ray.address:
        return 0
    return sum(each.count * each.gpus for each in local_demands(plan))


def _local_shares(plan: Plan) -> list[tuple[float, float]]:
    """What there is of each resource, and what one run needs."""
    demands = {each.role: each for each in local_demands(plan)}
    learner, actor, shard = demands["learner"], demands["actor"], demands["shard"]
    cpus = learner.count * learner.cpus
    if plan.experiment.config.runtime == "inline":
        memory = learner.memory + shard.count * plan.shard_bytes
    else:
        cpus += actor.count * actor.cpus  # shards and the evaluator are idle most of the time
        workers = sum(each.count * each.memory for each in demands.values())
        memory = workers + DRIVER_BYTES + PRIVATE_RAY_BYTES
    return [
        (machine.usable_cpus(), cpus),
        (machine.usable_memory(), memory),
        _gpu_share(torch.cuda.device_count(), _local_gpus(plan)),
    ]


def _free_on(address: str) -> dict[str, float]:
    with joined_cluster(address):
        import ray

        free = ray.available_resources()
    return {resource: free.get(resource, 0) for resource in ("CPU", "GPU", "memory")}
