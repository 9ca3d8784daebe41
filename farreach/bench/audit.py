"""Compares what a run acknowledged with what its log and its shards hold at the end."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farreach.core.errors import RunError
from farreach.replay.log.records import LogReader, decode


@dataclass(frozen=True)
class Audit:
    acknowledged: int  # episodes
    lost: int  # acknowledged, and not in the log under their id
    doubled: int  # acknowledged twice, or in the log twice under any id
    surplus: int  # transitions in the shards' memory less those in the log


def audit(acknowledged: Sequence[tuple[int, ...]], log: LogReader, held: int) -> Audit:
    """`acknowledged` is (ticket, actor, incarnation, episodes)."""
    kept = log.contents()
    if kept.trimmed >= 0:
        raise RunError("Replay evicted episodes, which would look lost. Raise replay.capacity.")
    logged: set[tuple[int, ...]] = set()
    contents: Counter[bytes] = Counter()
    for entry in kept.entries:
        rollout = decode(log.read(entry), entry)
        episodes = np.split(rollout.observation, np.cumsum(rollout.lengths + 1)[:-1], axis=1)
        for place, episode in enumerate(episodes):
            logged.add((rollout.ticket, rollout.actor, rollout.incarnation, place))
            contents[hashlib.sha256(episode.tobytes()).digest()] += 1
    ids = Counter((*each[:3], place) for each in acknowledged for place in range(each[3]))
    return Audit(
        acknowledged=len(ids),
        lost=len(ids.keys() - logged),
        doubled=ids.total() - len(ids) + contents.total() - len(contents),
        surplus=held - sum(entry.steps for entry in kept.entries),
    )
