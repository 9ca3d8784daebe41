"""Finds the cores of this machine that other processes leave idle, for a learner to borrow."""

import time

import psutil

from farreach.core import machine

MOST_THREADS = 8  # a small convolution has too little work for more
_SHORTEST = 0.5  # seconds over which a share of a core is told apart from the kernel's ticks


class IdleCores:
    def __init__(self, own: int, borrowers: int) -> None:
        """`own` threads are the least, and `borrowers` processes share what is idle."""
        self._own = self._threads = own
        self._most = min(MOST_THREADS, machine.usable_cpus() // borrowers)
        self._last = _clocks()

    def threads(self) -> int:
        """As many as this process could have kept busy since it last asked."""
        if time.monotonic() - self._last[0] >= _SHORTEST:
            before, self._last = self._last, _clocks()
            passed, free = (now - then for now, then in zip(self._last, before, strict=True))
            # Threads wait for their slowest, so a core that is half in use is not worth having.
            self._threads = max(self._own, min(self._most, int(free / passed + 0.3)))
        return self._threads


def _clocks() -> tuple[float, float]:
    """The time, and the core-seconds that no other process has used."""
    cores, allowed = psutil.cpu_times(percpu=True), machine.allowed_cores()
    idle = sum(core.idle for index, core in enumerate(cores) if index in allowed)
    return time.monotonic(), idle + time.process_time()
