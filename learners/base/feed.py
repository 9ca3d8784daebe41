"""Brings batches from replay to the learner's device, one order ahead if asked to."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import torch

from farreach.core.batches import Order, Replay, Starved
from farreach.learners.base.method import Batches


class Feed:
    def __init__(self, device: torch.device, prefetch: bool) -> None:
        self._device = device
        self._thread = ThreadPoolExecutor(1, "prefetch") if prefetch else None
        self._ahead: tuple[Order, Future[Batches]] | None = None

    def expect(self, replay: Replay, order: Order) -> None:
        if self._thread:
            self._ahead = (order, self._thread.submit(self._fetch, replay, order))

    def take(self, replay: Replay, order: Order) -> Batches:
        """Raises `Starved`."""
        ahead, self._ahead = self._ahead, None
        batches = None
        if ahead and ahead[0] == order:
            with suppress(Starved):  # it may have been too early
                batches = ahead[1].result()
        return {
            name: {field: each.to(self._device, non_blocking=True) for field, each in batch.items()}
            for name, batch in (batches or self._fetch(replay, order)).items()
        }

    def _fetch(self, replay: Replay, order: Order) -> Batches:
        def stage(values: torch.Tensor) -> torch.Tensor:
            return values.pin_memory() if self._device.type == "cuda" else values

        return {
            name: {field: stage(torch.from_numpy(values)) for field, values in batch.items()}
            for name, batch in replay.fetch(order).items()
        }
