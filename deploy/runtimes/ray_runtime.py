"""Puts each worker in a Ray actor."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ray

from farreach.core.errors import RunError
from farreach.deploy.runtimes.ray_worker import Handle, RayLinks, Worker
from farreach.deploy.runtimes.runtime import Demand, WorkerLost

_GIB = 2**30


def working_nodes() -> list[dict[str, Any]]:
    """Those that take workers, which a head without CPUs does not; those with GPUs first."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    return sorted(nodes, key=lambda at: ("GPU" not in at["Resources"], at["NodeManagerAddress"]))


class RayRuntime:
    concurrent = True

    def __init__(
        self,
        demands: Sequence[Demand],
        patience: float,
        environment: Mapping[str, str] | None = None,
        private: bool = False,
        nodes: int | None = None,
    ) -> None:
        self.demands, self._patience, self._nodes = demands, patience, nodes
        self._environment, self._private = dict(environment or {}), private
        # The supervisor restarts workers itself, since a new one has to be fenced and refilled.
        options: dict[str, Any] = {"concurrency_groups": {"health": 1}}
        self._actor: Any = ray.remote(**options)(Worker)

    def launch(self, name: str, incarnation: int, demand: Demand) -> Handle:
        threads = str(max(1, int(demand.cpus)))
        environment = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads} | self._environment
        if not demand.gpus:  # Ray hides no GPU from an actor that reserves none
            environment["CUDA_VISIBLE_DEVICES"] = ""
        allowed = ",".join(node["NodeID"] for node in self._usable()) if self._nodes else ""
        actor = self._actor.options(
            name=f"{name}.{incarnation}" if incarnation else name,
            scheduling_strategy="SPREAD" if demand.role == "shard" or self._nodes else "DEFAULT",
            label_selector={"ray.io/node-id": f"in({allowed})"} if allowed else None,
            **self._resources(demand),
        ).remote(name, environment)
        return Handle(name, actor)

    def start(self, handle: Handle, build: Callable[[], object]) -> Any:
        start = handle.actor.start.options(name=f"{handle.name}.start")
        return start.remote(ray.cloudpickle.dumps(build))

    def call(self, handle: Handle, method: str, *arguments: Any) -> Any:
        return handle.call(method, *arguments)

    def share(self, value: object) -> Any:
        return ray.put(value)

    def ping(self, handle: Handle) -> Any:
        return handle.actor.ping.options(enable_task_events=False).remote()

    def ready(self, futures: Sequence[Any], seconds: float) -> list[Any]:
        ray.wait(list(futures), timeout=seconds, fetch_local=False)
        return ray.wait(list(futures), num_returns=len(futures), timeout=0, fetch_local=False)[0]

    def result(self, future: Any) -> Any:
        try:
            return ray.get(future, timeout=3 * self._patience)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, RunError):
                raise RunError(str(error.cause)) from None
            raise WorkerLost(f"it raised an error:\n{error.cause}") from None
        except ray.exceptions.ActorUnschedulableError as error:
            raise RunError(str(error)) from None
        except ray.exceptions.OutOfMemoryError:
            raise WorkerLost("Ray killed it because its node ran out of memory") from None
        except ray.exceptions.RayError as error:
            raise WorkerLost(f"its process died ({type(error).__name__})") from None

    def kill(self, handle: Handle) -> None:
        ray.kill(handle.actor)

    def links(self, shards: Mapping[int, Handle]) -> RayLinks:
        return RayLinks(shards, self._patience)

    def alive(self, node: str) -> bool:
        return any(each["NodeID"] == node and each["Alive"] for each in ray.nodes())

    def shortage(self, demand: Demand) -> str:
        nodes = [node["Resources"] for node in self._usable()] or [{}]
        for resource, unit, size, needs in (
            ("GPU", "GPUs", 1, [each.gpus for each in self.demands]),
            ("CPU", "CPUs", 1, [each.cpus for each in self.demands]),
            ("memory", "GiB of memory", _GIB, [_memory(each) for each in self.demands]),
        ):
            own = needs[self.demands.index(demand)] / size
            held = [node.get(resource, 0) / size for node in nodes]
            total = sum(n * each.count for n, each in zip(needs, self.demands, strict=True)) / size
            if own > max(held):
                return f"it needs {own:.3g} {unit}, and the largest node has {max(held):.3g}"
            if own and total > sum(held):
                return f"the run needs {total:.3g} {unit}, and the cluster has {sum(held):.3g}"
        return f"no node has {demand.cpus:g} CPUs and {demand.gpus:g} GPUs free at once"

    def _usable(self) -> list[dict[str, Any]]:
        return working_nodes()[: self._nodes]

    def _resources(self, demand: Demand) -> dict[str, float]:
        if self._private:  # the run has this Ray to itself, and the kernel shares out the cores
            return {"num_cpus": 0, "num_gpus": demand.gpus}
        return {"num_cpus": demand.cpus, "num_gpus": demand.gpus, "memory": _memory(demand)}


def _memory(demand: Demand) -> int:
    """Only a ring's size is known well enough to reserve."""
    return demand.memory if demand.role == "shard" else 0
