"""Sizes the worker pods from what the runtime will ask Ray for.

Ray, not Kubernetes, chooses each worker's pod, and it never moves one to make room. So the pods
have to hold the workers in whatever order they arrive.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from farreach.deploy.runtimes.runtime import Demand


@dataclass(frozen=True)
class Group:
    name: str
    replicas: int
    cpus: int  # of each pod
    gpus: int
    memory: int  # bytes, for the workers alone
    most: int  # replicas, to which Ray's autoscaler may raise them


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
        groups.append(Group("gpu", learners.count, cpus, 1, memory, learners.count))
    return groups


def _cpu_group(demands: Sequence[Demand], pod_cpus: int) -> Group:
    sizes = [round(demand.cpus * 1000) for demand in demands]  # thousandths of a CPU
    largest, step = max(sizes), math.gcd(1000, *sizes)
    grown = [replace(demand, count=demand.most or demand.count) for demand in demands]

    def pods(cpus: int, workers: Sequence[Demand]) -> int:
        total = sum(size * demand.count for size, demand in zip(sizes, workers, strict=True))
        # A worker fits nowhere only once every pod has at least this much taken.
        taken = cpus * 1000 - largest + step
        return (total - largest) // taken + 1

    allowed = range(math.ceil(largest / 1000), max(pod_cpus, math.ceil(largest / 1000)) + 1)
    most = pods(allowed[-1], grown)
    cpus = next(cpus for cpus in allowed if pods(cpus, grown) <= most)
    return Group("cpu", pods(cpus, demands), cpus, 0, _most_memory(grown, cpus), most)


def _most_memory(demands: Sequence[Demand], cpus: float) -> int:
    """A bound on the memory of any workers that fit in `cpus`: a fractional knapsack."""
    memory = 0.0
    for demand in sorted(demands, key=lambda demand: demand.cpus / demand.memory):
        count = min(demand.count, cpus / demand.cpus)
        memory += count * demand.memory
        cpus -= count * demand.cpus
    return math.ceil(memory)
