"""What this process may use of the machine, and what the machine is."""

import ctypes
import os
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

import farreach

PACKAGES = ("torch", "numpy", "scipy", "mujoco", "gymnasium", "ray", "redis", "safetensors")


def _limits(name: str, legacy: str, root: Path, membership: Path) -> list[list[str]]:
    """A limit's words in this process's cgroup and in each above it, and in a version 1 cgroup."""
    files = [root / legacy]
    with suppress(OSError):
        own = Path(membership.read_text().splitlines()[-1].split(":", 2)[2].lstrip("/"))
        files += [root / folder / name for folder in (own, *own.parents)]
    words = [file.read_text().split() for file in files if file.is_file()]
    return [each for each in words if each[0].isdigit()]  # not "max" or "-1"


def allowed_cores() -> set[int]:
    """The indices of those that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def usable_cpus(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    cpus = [len(allowed_cores())]
    for quota, *period in _limits("cpu.max", "cpu/cpu.cfs_quota_us", root, membership):
        period = period or [(root / "cpu/cpu.cfs_period_us").read_text()]
        cpus.append(max(1, int(quota) // int(period[0])))
    return min(cpus)


def usable_memory(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    limits = _limits("memory.max", "memory/memory.limit_in_bytes", root, membership)
    return min([psutil.virtual_memory().total, *(int(words[0]) for words in limits)])


def held_memory() -> int:
    """Resident bytes that are in use, so that a new object shows even where an old one lay."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc keeps what was freed
        trim(0)
    return int(psutil.Process().memory_info().rss)


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if line.startswith("model name")).split(": ")[1]
    return f"{usable_cpus()} cores of {processor}, {usable_memory() / 2**30:.0f} GiB"


def versions() -> dict[str, str]:
    found = {"farreach": farreach.__version__, "python": platform.python_version()}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
