"""One shard of replay: a store that its log can rebuild. It runs no network and never waits."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farreach.core.batches import Batch, Encoded, LatentVersion, Request, Unencoded
from farreach.core.rollout import Rollout
from farreach.core.task import TaskSpec
from farreach.replay.fields import read_fields
from farreach.replay.latents import VERSIONS_KEPT, Latents
from farreach.replay.log.records import Entry, LogWriter, decode, encode, entry_of
from farreach.replay.populations import Population, population
from farreach.replay.store import EpisodeStore

SCAN_ROWS = 4096  # 28 MB of 48×48 pictures a call
EVICTIONS_REMEMBERED = 8192  # twice the most actors, each of which may be late with a rollout


def shard_of(ticket: int, shards: int) -> int:
    """A rollout has one home, so no two shards can hold it, and any number can share out a log."""
    return ticket % shards


@dataclass(frozen=True)
class Part:
    """A request, within one domain or over all."""

    request: Request
    domain: int | None
    version: LatentVersion | None


@dataclass(frozen=True)
class Level:
    transitions: int
    fill: float


class Shard:
    def __init__(
        self, spec: TaskSpec, capacity: int, log: LogWriter, index: int = 0, shards: int = 1
    ) -> None:
        self._store, self._log = EpisodeStore(spec, capacity), log
        self._latents: dict[LatentVersion, Latents] = {}
        self._populations: dict[object, Population] = {}
        contents = log.contents()
        self._evicted: deque[int] = deque()
        self._forgotten = contents.trimmed  # the highest evicted ticket that is not remembered
        for entry in contents.entries:
            if shard_of(entry.ticket, shards) == index:
                self._add(decode(log.read(entry), entry))

    def insert(self, rollout: Rollout) -> Level | None:
        """A level acknowledges the rollout. Inserting it again changes nothing."""
        if rollout.ticket not in self._store.extents and rollout.ticket not in self._evicted:
            if rollout.ticket <= self._forgotten:  # it may have come and gone already
                return None
            self._log.append(entry_of(rollout), encode(rollout))
            self._add(rollout)
        return self.level()

    def level(self) -> Level:
        store = self._store
        return Level(store.steps, (store.tail - store.head) / store.capacity)

    def weigh(self, parts: Sequence[Part]) -> list[float]:
        return [0.0 if (rows := self._population(part)) is None else rows.weight for part in parts]

    def sample(self, parts: Sequence[Part], counts: Sequence[int], seed: int) -> list[Batch] | None:
        """`counts[i]` rows of each part; None if one of them has emptied since it was weighed."""
        rng = np.random.default_rng(seed)
        batches = []
        for part, count in zip(parts, counts, strict=True):
            rows = self._population(part)
            if rows is None or not rows.weight:
                return None
            latents = self._latents[part.version] if part.version else None
            drawn = rows.draw(rng, count)
            batches.append(read_fields(self._store, part.request, drawn, latents, rng))
        return batches

    def scan(self, version: LatentVersion) -> list[Unencoded]:
        done = self._latents[version].tickets if version in self._latents else set()
        columns, found, rows = self._store.columns, [], 0
        for ticket, extent in self._store.extents.items():
            if ticket not in done and rows < SCAN_ROWS:
                at = self._store.places(extent)
                found.append(Unencoded(ticket, columns["observation"][at], columns["domain"][at]))
                rows += len(at)
        return found

    def annotate(self, version: LatentVersion, encoded: Sequence[Encoded]) -> bool:
        if version not in self._latents:
            self._latents[version] = Latents(self._store.capacity, encoded[0].latents.shape[1])
        self._latents[version].write(self._store, encoded)
        for stale in sorted(self._latents)[:-VERSIONS_KEPT]:
            del self._latents[stale]
        self._populations.clear()
        return version in self._latents

    def _add(self, rollout: Rollout) -> None:
        evicted = self._store.add(rollout)
        self._populations.clear()
        if evicted:
            for latents in self._latents.values():
                latents.tickets.difference_update(evicted)
            self._evicted += evicted
            while len(self._evicted) > EVICTIONS_REMEMBERED:
                self._forgotten = max(self._forgotten, self._evicted.popleft())
            views = {ticket: len(extent.domains) for ticket, extent in evicted.items()}
            self._log.trim([Entry(at, evicted[at].steps * n, n) for at, n in views.items()])

    def _population(self, part: Part) -> Population | None:
        if part.version and part.version not in self._latents:
            return None
        key = (part.request.source, part.domain, part.version)
        if key not in self._populations:
            latents = self._latents[part.version] if part.version else None
            self._populations[key] = population(self._store, key[0], part.domain, latents)
        return self._populations[key]
