"""The durable log in a bucket: a record an object, as in files, and an index for each writer.

A bucket cannot rename, so a writer cannot be stopped from adding an object. But a record counts
only once it is in its writer's index, which every change replaces by a conditional write. Whoever
takes a seat writes its own name into that index, and all later changes by the other one fail.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from farreach.core.storage.bucket import ABSENT, Bucket, Conflict
from farreach.replay.log.file_log import RECORD
from farreach.replay.log.records import Contents, Entry, LogError

FORMAT = 1
_INDEX, _DRIVER = "index-", "driver"


@dataclass(frozen=True)
class _Index:
    writer: tuple[int, int] = (0, 0)  # its driver's generation, and its own incarnation
    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()  # which another index has, as after a change of shards
    trimmed: int = -1

    def encode(self) -> bytes:
        names = {"added": sorted(self.added), "removed": sorted(self.removed)}
        return json.dumps({"format": FORMAT, **vars(self), **names}).encode()


@dataclass(frozen=True)
class BucketLog:
    """Without a claim it can only be read."""

    bucket: Bucket
    generation: int = 0
    seat: str = _DRIVER
    incarnation: int = 0
    _seen: dict[str, tuple[_Index, str]] = field(default_factory=dict)  # by seat, with its tag

    def latest_generation(self) -> int:
        return self._read(_DRIVER)[0].writer[0]

    def claim(self, generation: int) -> "BucketLog":
        """Shuts out the earlier drivers and their shards, and tidies up after them."""
        log = BucketLog(self.bucket, generation)
        first = self._indices().get(_DRIVER, _Index())
        log._change(_DRIVER, lambda index: first if index == _Index() else index)
        for seat in log._indices():
            log._change(seat, lambda index: index, incarnation=-1)
        gone = frozenset[str]().union(*(index.removed for index in log._indices().values()))
        if gone:
            log._forget(gone)
            for seat in log._indices():
                log._change(seat, lambda index: replace(index, removed=frozenset()), -1)
        held = log.contents()
        latest = max([held.trimmed, *(entry.ticket for entry in held.entries)])
        for stray in set(self._records()) - set(held.entries):
            if stray.ticket <= latest:  # the tickets of this driver, and of later ones, are higher
                self.bucket.delete(f"{stray.name}.npz")
        return log

    def admit(self, shard: int, incarnation: int) -> "BucketLog":
        writer = BucketLog(self.bucket, self.generation, f"shard-{shard}", incarnation)
        writer._change(writer.seat, lambda index: index)
        self._require_seat(self._read(_DRIVER)[0], 0)  # a later driver may not know of this seat
        return writer

    def contents(self) -> Contents:
        indices = self._indices().values()
        added = frozenset[str]().union(*(index.added for index in indices))
        names = added.difference(*(index.removed for index in indices))
        trimmed = max((index.trimmed for index in indices), default=-1)
        return Contents(sorted(map(Entry.named, names)), trimmed)

    def read(self, entry: Entry) -> bytes:
        return self.bucket.get(f"{entry.name}.npz").content

    def append(self, entry: Entry, record: bytes) -> None:
        name, over = f"{entry.name}.npz", ABSENT
        while True:
            try:
                self.bucket.put(name, record, over)
                break
            except Conflict:  # only what was there while this one had its seat may be replaced
                over = self.bucket.tag(name)
                self._require_seat(self._read(self.seat)[0], self.incarnation)
        self._change(self.seat, lambda index: replace(index, added=index.added | {entry.name}))

    def trim(self, entries: Sequence[Entry]) -> None:
        names, last = [entry.name for entry in entries], max(entries).ticket
        own = self._seen.get(self.seat, (_Index(),))[0].added
        foreign = frozenset(names) - own

        def trimmed(index: _Index) -> _Index:
            return replace(
                index,
                added=index.added.difference(names),
                removed=index.removed | foreign,
                trimmed=max(index.trimmed, last),
            )

        self._change(self.seat, trimmed)
        for name in names:
            self.bucket.delete(f"{name}.npz")

    def drop(self, entries: Sequence[Entry]) -> None:
        self._forget(frozenset(entry.name for entry in entries))

    def _forget(self, names: frozenset[str]) -> None:
        for seat in self._indices():
            self._change(seat, lambda index: replace(index, added=index.added - names), -1)

    def _records(self) -> list[Entry]:
        names = filter(RECORD.fullmatch, self.bucket.tags())
        return [Entry.named(name.removesuffix(".npz")) for name in names]

    def _indices(self) -> dict[str, _Index]:
        tags = self.bucket.tags(_INDEX)
        if not tags:  # a new run, or a run directory that was copied here
            marks = (self.bucket.get(name).content for name in self.bucket.tags("trimmed-"))
            trimmed = max((int(mark) for mark in marks if mark.isdigit()), default=-1)
            names = frozenset(entry.name for entry in self._records())
            return {_DRIVER: _Index(added=names, trimmed=trimmed)}
        seats = {name.removeprefix(_INDEX).removesuffix(".json"): tags[name] for name in tags}
        for seat, tag in seats.items():
            if seat not in self._seen or self._seen[seat][1] != tag:
                self._read(seat)
        return {seat: self._seen[seat][0] for seat in seats}

    def _read(self, seat: str) -> tuple[_Index, str]:
        name = f"{_INDEX}{seat}.json"
        content, tag = self.bucket.get(name)
        index = _Index()
        try:
            if tag != ABSENT:
                stored = json.loads(content)
                if stored["format"] != FORMAT:
                    raise LogError(f"{self.bucket / name} has another format. Upgrade farreach.")
                names = (frozenset(stored[key]) for key in ("added", "removed"))
                index = _Index(tuple(stored["writer"]), next(names), next(names), stored["trimmed"])
        except (ValueError, KeyError, TypeError):
            raise LogError(
                f"{self.bucket / name} is damaged. Restore it, or delete it and go on without "
                "its records by `farreach resume --salvage`."
            ) from None
        self._seen[seat] = index, tag
        return index, tag

    def _change(
        self, seat: str, edit: Callable[[_Index], _Index], incarnation: int | None = None
    ) -> None:
        """An edit may be made twice, if the answer to its write is lost."""
        own = self.incarnation if incarnation is None or seat == _DRIVER else incarnation
        index, tag = self._seen.get(seat) or self._read(seat)
        while True:
            self._require_seat(index, own)
            changed = replace(edit(index), writer=(self.generation, own))
            try:
                tag = self.bucket.put(f"{_INDEX}{seat}.json", changed.encode(), tag)
            except Conflict:
                index, tag = self._read(seat)
            else:
                self._seen[seat] = changed, tag
                return

    def _require_seat(self, index: _Index, incarnation: int) -> None:
        if index.writer > (self.generation, incarnation):
            raise LogError(
                f"{self.bucket} no longer knows this {self.seat} as the run's: another has taken "
                "its place."
            )
