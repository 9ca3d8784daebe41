from types import SimpleNamespace

import pytest
import torch

from farreach.core.threads import torch_threads
from farreach.deploy.runtimes import idle_cores
from farreach.learners.base.learner import Learner, Recipe
from farreach.registry import METHODS
from tests.methods import CASES, random_replay, small


@pytest.mark.parametrize(
    ("own", "borrowers", "usable", "idle", "threads"),
    [
        (1, 1, 4, [1, 1, 1, 0], 4),
        (1, 1, 4, [0.9, 0, 0, 0], 2),
        (1, 1, 4, [0.5, 0, 0, 0], 1),
        (1, 1, 2, [1, 1, 1, 0], 2),  # a cgroup's quota
        (1, 2, 4, [1, 1, 0, 0], 2),
        (3, 1, 4, [0, 0, 0, 0], 3),
    ],
)
def test_a_learner_takes_the_cores_that_others_left_idle_and_gives_them_back(
    monkeypatch, own, borrowers, usable, idle, threads
):
    now = SimpleNamespace(seconds=0.0, idle=0.0)

    def cores(percpu):
        return [SimpleNamespace(idle=share * now.idle) for share in [*idle, 1]]

    clock = SimpleNamespace(monotonic=lambda: now.seconds, process_time=lambda: now.seconds)
    monkeypatch.setattr(idle_cores, "time", clock)
    monkeypatch.setattr(idle_cores.psutil, "cpu_times", cores)
    monkeypatch.setattr(idle_cores.machine.os, "sched_getaffinity", lambda pid: {0, 1, 2, 3})
    monkeypatch.setattr(idle_cores.machine, "usable_cpus", lambda: usable)
    borrowing = idle_cores.IdleCores(own, borrowers)
    assert borrowing.threads() == own
    now.seconds = now.idle = 2.0
    assert borrowing.threads() == threads
    now.seconds = 4.0
    assert borrowing.threads() == own


def test_only_updates_on_pictures_borrow(tmp_path):
    (spec, keys), method = CASES["pa-cqm"], METHODS["pa-cqm"].load()
    recipe = Recipe(method, small(method.Config(**keys)), spec, seed=0, updates=10, block=10)
    replay = random_replay(tmp_path, spec)
    with torch_threads(1):
        learner = Learner(recipe, threads=lambda: 2)
        learner.train(2, replay)
        on_pictures = torch.get_num_threads()
        learner.train(8, replay)
        assert (on_pictures, torch.get_num_threads()) == (2, 1)
