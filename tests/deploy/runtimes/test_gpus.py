"""Machines with a GPU, played by the few functions of torch that ask the driver."""

import logging
from types import SimpleNamespace

import pytest
import torch

import farreach
from farreach.config.load import load_experiment
from farreach.deploy.runtimes import gpus
from farreach.deploy.runtimes.launch import local_demands
from farreach.deploy.training.plan import make_plan
from farreach.deploy.training.roles import LearnerRole
from farreach.learners.base.group import Group
from tests.tiny import MAZE

# As c10/cuda/CUDAFunctions.cpp words it. NVML counts the GPU all the same.
TOO_OLD = "The NVIDIA driver on your system is too old (found version 12020)."


def plan(device):
    return make_plan(load_experiment("point-maze", MAZE | {"learners.device": device}))


@pytest.fixture
def card(monkeypatch):
    card = SimpleNamespace(failure=None, capability=(7, 5))

    def start():
        if card.failure:
            raise RuntimeError(card.failure)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", start)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card.capability)
    gpus._warn_once.cache_clear()
    return card


@pytest.mark.slow
def test_with_an_old_driver_auto_trains_on_the_cpu_and_warns_once(card, tmp_path, no_report):
    card.failure, warnings = TOO_OLD, []
    gpus.logger.addFilter(keep := lambda record: warnings.append(record))
    try:
        run = farreach.train("point-maze", MAZE | {"learners.device": "auto"}, out=tmp_path)
    finally:
        gpus.logger.removeFilter(keep)
    assert run.evaluation["updates"] == MAZE["budget.updates"]
    assert [(each.levelno, TOO_OLD in each.getMessage()) for each in warnings] == [
        (logging.WARNING, True)
    ]


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"failure": TOO_OLD}, "found version 12020"), ({"capability": (6, 1)}, "capability 6.1")],
)
def test_cuda_is_refused_with_the_cause_and_auto_takes_only_a_gpu_that_works(card, fault, message):
    auto = plan("auto")
    assert sum(each.gpus for each in local_demands(auto)) == 1
    vars(card).update(fault)
    assert sum(each.gpus for each in local_demands(auto)) == 0
    with pytest.raises(farreach.InputError, match=f"{message}.*learners.device=cpu"):
        local_demands(plan("cuda"))


def test_on_a_clusters_node_one_learner_falls_back_and_a_group_fails(card):
    card.failure, auto = TOO_OLD, plan("auto")
    alone = LearnerRole(auto, Group(), "cuda", prefetch=False)
    assert alone.join("", "127.0.0.1", 1, None, 0).version == 0
    with pytest.raises(farreach.InputError, match="too old"):
        LearnerRole(auto, Group(0, 2), "cuda", prefetch=False)
