"""Sizes the worker pods from what the runtime will ask Ray for.

Ray, not Kubernetes, chooses each worker's pod, and it never moves one to make room. So the pods
have to hold the workers in whatever order they arrive.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from farreach.deploy.runtimes.runtime import Demand


@dataclass(frozen=True)
class Group:
    name: str
    replicas: int
    cpus: int  # of each pod
    gpus: int
    memory: int  # bytes, for the workers alone


def worker_groups(demands: Sequence[Demand], pod_cpus: int) -> list[Group]:
    """`cpu` pods of up to `pod_cpus`, unless a worker needs more; a `gpu` pod a learner."""
    plain = [demand for demand in demands if demand.count and not demand.gpus]
    groups = [_cpu_group(plain, pod_cpus)]
    for learners in (demand for demand in demands if demand.gpus):
        # Shards are spread over all nodes, and must not take the learner's room on these.
        shards = next(demand for demand in plain if demand.role == "shard")
        guests = math.ceil(shards.count / (groups[0].replicas + learners.count))
        cpus = math.ceil(learners.cpus + guests * shards.cpus)
        memory = learners.memory + _most_memory(plain, cpus - learners.cpus)
        groups.append(Group("gpu", learners.count, cpus, learners.gpus, memory))
    return groups


def _cpu_group(demands: Sequence[Demand], pod_cpus: int) -> Group:
    sizes = [round(demand.cpus * 1000) for demand in demands]  # thousandths of a CPU
    total = sum(size * demand.count for size, demand in zip(sizes, demands, strict=True))
    largest, step = max(sizes), math.gcd(1000, *sizes)

    def pods(cpus: int) -> int:
        # A worker fits nowhere only once every pod has at least this much taken.
        taken = cpus * 1000 - largest + step
        return (total - largest) // taken + 1

    least = math.ceil(largest / 1000)
    replicas = pods(max(pod_cpus, least))
    cpus = next(cpus for cpus in range(least, max(pod_cpus, least) + 1) if pods(cpus) <= replicas)
    return Group("cpu", replicas, cpus, 0, _most_memory(demands, cpus))


def _most_memory(demands: Sequence[Demand], cpus: float) -> int:
    """A bound on the memory of any workers that fit in `cpus`: a fractional knapsack."""
    memory = 0.0
    for demand in sorted(demands, key=lambda demand: demand.cpus / demand.memory):
        count = min(demand.count, cpus / demand.cpus)
        memory += count * demand.memory
        cpus -= count * demand.cpus
    return math.ceil(memory)
