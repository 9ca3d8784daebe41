"""Runs a phase's updates on fetched batches: eagerly, or as replays of a CUDA graph."""

from collections.abc import Mapping

import torch
from torch import Tensor

from farreach.learners.base.method import Batches, Phase

WARMUP_UPDATES = 3  # real updates, run eagerly so that libraries allocate before a recording


def _slice(batches: Batches, index: int) -> Batches:
    return {
        name: {field: values[index] for field, values in batch.items()}
        for name, batch in batches.items()
    }


def _tensors(batches: Batches) -> list[Tensor]:
    return [values for batch in batches.values() for values in batch.values()]


class EagerStepper:
    """The plain twin of `GraphStepper`. Neither waits for the device."""

    def run(self, phase: Phase, batches: Batches, count: int) -> dict[str, Tensor]:
        """`count` updates on batches of shape (count, ...); each loss's sum over them."""
        losses: dict[str, list[Tensor]] = {}
        for index in range(count):
            for name, value in self._update(phase, _slice(batches, index)).items():
                losses.setdefault(name, []).append(value)
        return {name: torch.stack(values).sum() for name, values in losses.items()}

    def _update(self, phase: Phase, batches: Batches) -> Mapping[str, Tensor]:
        return {name: value.detach().float() for name, value in phase.update(batches).items()}


class GraphStepper(EagerStepper):
    """An update of a small network is hundreds of tiny kernels, and launching them is its cost."""

    def __init__(self, generator: torch.Generator) -> None:
        self._generator = generator
        self._stream = torch.cuda.Stream()
        self._seen: dict[str, int] = {}
        self._graphs: dict[str, tuple[torch.cuda.CUDAGraph, Batches, list[str], Tensor]] = {}

    def run(self, phase: Phase, batches: Batches, count: int) -> dict[str, Tensor]:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):  # nothing can be recorded on the default stream
            totals = super().run(phase, batches, count)
        torch.cuda.current_stream().wait_stream(self._stream)
        return totals

    def _update(self, phase: Phase, batches: Batches) -> Mapping[str, Tensor]:
        self._seen[phase.name] = self._seen.get(phase.name, 0) + 1
        if self._seen[phase.name] <= WARMUP_UPDATES or not phase.requests:
            return super()._update(phase, batches)
        if phase.name not in self._graphs:
            self._record(phase, batches)
        graph, inputs, names, outputs = self._graphs[phase.name]
        torch._foreach_copy_(_tensors(inputs), _tensors(batches))
        graph.replay()
        return dict(zip(names, outputs.clone().unbind(), strict=True))

    def _record(self, phase: Phase, batches: Batches) -> None:
        inputs = {
            name: {field: values.clone() for field, values in batch.items()}
            for name, batch in batches.items()
        }
        graph = torch.cuda.CUDAGraph()
        if torch.__version__ < "2.14":  # from then on, a recording finds its generators itself
            graph.register_generator_state(self._generator)
        # Thread-local, since the prefetching thread pins memory meanwhile.
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            losses = super()._update(phase, inputs)
            outputs = torch.stack(list(losses.values())) if losses else torch.empty(0)
        self._graphs[phase.name] = (graph, inputs, list(losses), outputs)
