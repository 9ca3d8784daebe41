"""Many shards, sampled as one."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from farreach.core.batches import Batch, Encoded, LatentVersion, Order, Starved, Unencoded
from farreach.core.rollout import Rollout
from farreach.core.streams import draw_seed
from farreach.replay.shard import Level, Part, Shard


class Links(Protocol):
    """Reaches shards, wherever they run."""

    @property
    def indices(self) -> Sequence[int]: ...

    def call(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> dict[int, Any]:
        """Call these shards side by side. One that is dead or slow is left out of the answer."""


class LocalLinks:
    def __init__(self, shards: Mapping[int, Shard]) -> None:
        self._shards, self.indices = shards, list(shards)

    def call(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> dict[int, Any]:
        return {at: getattr(self._shards[at], method)(*given) for at, given in arguments.items()}


class ReplayClient:
    def __init__(self, links: Links, domains: int) -> None:
        self._links, self._domains = links, domains

    @property
    def shards(self) -> Sequence[int]:
        return self._links.indices

    def insert(self, shard: int, rollout: Rollout) -> Level | None:
        """None if the shard did not acknowledge it."""
        return self._links.call("insert", {shard: (rollout,)}).get(shard)

    def scan(self, shard: int, version: LatentVersion) -> list[Unencoded]:
        return self._links.call("scan", {shard: (version,)}).get(shard) or []

    def annotate(self, shard: int, version: LatentVersion, encoded: Sequence[Encoded]) -> bool:
        return bool(self._links.call("annotate", {shard: (version, encoded)}).get(shard))

    def fetch(self, order: Order) -> dict[str, Batch]:
        names, parts, sizes = [], [], []
        for name, request in order.requests.items():
            domains: Sequence[int | None] = range(self._domains) if request.by_domain else [None]
            version = order.version if request.latents or request.source == "skewed" else None
            for domain in domains:
                names.append(name)
                parts.append(Part(request, domain, version))
                sizes.append(order.count * request.size // len(domains))
        rng = np.random.default_rng(order.seed)
        pieces: dict[str, list[Batch]] = {name: [] for name in order.requests}
        for name, answers in zip(names, self._sample(parts, sizes, rng), strict=True):
            pieces[name].append(_deal(answers, order.count, rng))
        return {name: _join(batches, axis=1) for name, batches in pieces.items()}

    def _sample(
        self, parts: list[Part], sizes: list[int], rng: np.random.Generator
    ) -> list[list[Batch]]:
        """For each part, what the shards gave of it, each in proportion to its weight."""
        weighed = self._links.call("weigh", dict.fromkeys(self.shards, (parts,)))
        weights = np.array(list(weighed.values())).reshape(len(weighed), len(parts))
        if not weights.sum(axis=0).all():
            raise Starved(everywhere=len(weighed) == len(self.shards))
        counts = rng.multinomial(sizes, (weights / weights.sum(axis=0)).T).T
        asked = {shard: np.flatnonzero(row) for shard, row in zip(weighed, counts, strict=True)}
        arguments = {
            shard: ([parts[i] for i in wanted], row[wanted].tolist(), draw_seed(rng))
            for (shard, wanted), row in zip(asked.items(), counts, strict=True)
        }
        answers = self._links.call("sample", arguments)
        by_part: list[list[Batch]] = [[] for _ in parts]
        for shard, wanted in asked.items():
            if answers.get(shard) is None:
                raise Starved(everywhere=False)
            for part, batch in zip(wanted, answers[shard], strict=True):
                by_part[part].append(batch)
        return by_part


def _join(batches: list[Batch], axis: int) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return {field: np.concatenate([each[field] for each in batches], axis) for field in batches[0]}


def _deal(answers: list[Batch], count: int, rng: np.random.Generator) -> Batch:
    """Shuffle the shards' rows together, and cut them into `count` batches."""
    rows = _join(answers, axis=0)
    size = len(next(iter(rows.values())))
    # Indexing also copies: what came through Ray is read-only, and pins the object store.
    deal = (rng.permutation(size) if len(answers) > 1 else np.arange(size)).reshape(count, -1)
    return {field: values.take(deal, axis=0) for field, values in rows.items()}
