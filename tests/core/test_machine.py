import os

import pytest

from farreach.core.machine import usable_cpus, usable_memory


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({}, 12),
        ({"pod/box/cpu.max": "max 100000", "pod/cpu.max": "350000 100000"}, 3),
        ({"pod/box/cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "9900000 100000"}, 12),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1"}, 12),
    ],
)
def test_cpus_are_the_least_of_affinity_and_every_enclosing_cgroup(
    tmp_path, monkeypatch, files, cpus
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(12)), raising=False)
    for name, text in (files | {"own": "0::/pod/box\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path, tmp_path / "own") == cpus


def test_memory_follows_the_cgroup(tmp_path):
    (tmp_path / "own").write_text("0::/\n")
    (tmp_path / "memory.max").write_text("1048576\n")
    assert usable_memory(tmp_path, tmp_path / "own") == 2**20
