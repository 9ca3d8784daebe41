"""A `farreach train` in a process of its own, known from outside by its log alone."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from farreach.core.errors import RunError

_PROCESS = re.compile(r"(\S+) is process (\d+) on (\S+)$")
_ACKNOWLEDGED = re.compile(r"rollout (\d+) of actor-(\d+)\.(\d+) is acknowledged: (\d+) episodes")
_HOLDS = re.compile(r"(replay-shard-\d+) holds (\d+) transitions")


class Child:
    def __init__(
        self,
        arguments: Sequence[str],
        out: Path | str,
        prefix: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        command = [sys.executable, "-m", "farreach", "train", *arguments]
        self.process = psutil.Popen(
            [*prefix, *command, "--out", str(out), "--resume", "--verbose"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | dict(environment or {}),
        )
        self.lines: list[str] = []
        self.workers: dict[str, tuple[int, str]] = {}  # the latest process id and address
        self.acknowledged: list[tuple[int, ...]] = []  # ticket, actor, incarnation, episodes
        self.held: dict[str, int] = {}  # transitions, when each shard last said
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def running(self) -> bool:
        return self.process.poll() is None

    def wait(self) -> int | None:
        status = self.process.wait()
        self._reader.join(10)
        return status

    def require_success(self) -> None:
        if self.wait():
            raise RunError("The run under test failed:\n" + "\n".join(self.lines[-30:]))

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def close(self) -> None:
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()

    def _read(self) -> None:
        for line in self.process.stderr or ():
            self.lines.append(line.rstrip())
            if found := _PROCESS.search(line):
                self.workers[found[1]] = (int(found[2]), found[3])
            elif found := _ACKNOWLEDGED.search(line):
                self.acknowledged.append(tuple(map(int, found.groups())))
            elif found := _HOLDS.search(line):
                self.held[found[1]] = int(found[2])
