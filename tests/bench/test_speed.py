"""Every row runs with its real peers, briefly. No test asserts a speed."""

import json
import math
import os
import sys

import numpy as np
import pytest
import torch

from farreach.actors.actor import Actor
from farreach.bench.speed import actor, learner, mrn, race, replay, sac, sb3, study
from farreach.bench.speed.turns import OURS, Effort, compare, cores, pinned
from farreach.cli.bench import Comparison
from farreach.config.load import load_experiment
from farreach.core.rollout import Grant
from farreach.deploy.training.plan import make_plan
from farreach.learners.base.learner import Learner
from tests.command_line import command
from tests.tiny import MAZE

BRIEF = Effort(repeats=1, seconds=0.01)


def values(rows, metric):
    return {each["name"]: each["value"] for each in rows if each["metric"] == metric}


def assert_measured(rows, *names):
    ratios = values(rows, "ratio")
    assert set(ratios) == set(names)
    assert all(0 < ratio < math.inf for ratio in ratios.values())


def test_sides_take_turns_at_going_first_and_a_ratio_is_within_a_round():
    order, rates = [], {OURS: iter([10, 40, 9]), "peer": iter([5, 4, 3])}
    sides = {name: lambda name=name: order.append(name) or next(rates[name]) for name in rates}
    *_, ratio = compare("row", "rate", sides, 3)
    assert order == [OURS, "peer", "peer", OURS, OURS, "peer"]
    assert (ratio["name"], ratio["value"], ratio["interval"]) == ("row/peer", 3, [2, 10])


def test_a_round_of_several_turns_counts_their_mean():
    rates = {OURS: iter([10, 30, 7, 5]), "peer": iter([5, 3, 2, 2])}
    *_, ratio = compare("row", "rate", {name: rates[name].__next__ for name in rates}, 2, turns=2)
    assert ratio["interval"] == [3, 5]


def test_pinning_is_undone():
    before = cores()
    with pinned(before[:1]):
        assert cores() == before[:1]
    assert cores() == before


@pytest.mark.long
def test_the_command_writes_ratios_under_their_names(tmp_path):
    brief = ["--repeats", 1, "--seconds", 0.01, "--out", tmp_path]
    assert command("bench", "speed", "--row", "actor", "--row", "sac", *brief)[0] == 0
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    sides = [f"{name}/{side}" for name in actor.METHODS for side in ("gymnasium", "limit")]
    assert_measured(rows, *sides, "sac/sb3")
    assert list(Comparison) == list(study.COMPARISONS)


def test_a_missing_peer_or_core_is_named_before_any_row_runs(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchrl", None)
    status, _, said = command("bench", "speed", "--out", tmp_path / "out")
    assert (status, "pip install torchrl" in said) == (2, True)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    status, _, said = command("bench", "speed", "--row", "learner", "--out", tmp_path / "out")
    assert (status, "2 cores" in said) == (2, True)
    assert not (tmp_path / "out").exists()


def test_all_three_sides_of_the_actor_row_have_the_same_physics():
    plan = make_plan(load_experiment("ant", {"task.episode_steps": 5}))
    task, policy = plan.experiment.build_task(), Learner(plan.recipe).method.policy
    rollout, _ = Actor(task, policy, plan.collection, 2, 0).collect(Grant(0, (0,)))
    states, actions = rollout.observation[0].reshape(2, 6, -1), rollout.action.reshape(2, 5, -1)

    bare = actor.BareAnts(task, rollout)
    assert bare.replay() == 10
    assert np.hstack([bare.batch.qpos, bare.batch.qvel]) == pytest.approx(states[:, -1], abs=1e-3)

    envs = actor.VectorAnts(task, policy, 2, 0).envs
    for env, start in zip(envs.envs, states[:, 0].astype(float), strict=True):
        env.unwrapped.set_state(start[:15], start[15:])
    for step in range(5):
        seen = envs.step(actions[:, step])[0]
    assert seen == pytest.approx(states[:, -1], abs=1e-2)


@pytest.mark.slow
def test_replay_is_drawn_from_by_both_peers():
    assert_measured(replay.measure(BRIEF, transitions=20_000), "replay/sb3", "replay/torchrl")


@pytest.mark.slow
def test_stable_baselines_has_our_networks_and_makes_as_many_updates_a_step():
    experiment = load_experiment("point-maze", sac.SETTINGS | {"budget.warmup_steps": 400})
    model = sb3.sac(experiment.config).learn(416)
    ours = Learner(make_plan(experiment).recipe).method.policy
    assert model._n_updates == 16
    for own, theirs in ((ours.actor, model.actor), (ours.critics, model.critic)):
        first, second = (sum(at.numel() for at in each.parameters()) for each in (own, theirs))
        assert second == pytest.approx(first, rel=0.02)  # it is also given the achieved goal


@pytest.mark.slow
def test_the_all_pairs_head_holds_no_tensor_of_pairs_by_coordinates():
    rows = mrn.measure(BRIEF, batches=(64,))
    assert_measured(rows, "mrn/broadcast")
    peaks = {(each["name"], each["at"]): each["value"] for each in rows if "mib" in each["metric"]}
    one_such_tensor = 64 * 64 * 2048 * 4 / 2**20
    assert peaks["mrn/farreach", 2048] < one_such_tensor / 4
    assert peaks["mrn/broadcast", 2048] > one_such_tensor
    assert mrn.peak_bytes(lambda: torch.empty(1000).sum()) == pytest.approx(4000, abs=64)


@pytest.mark.long
def test_sac_runs_on_ray_beside_rllib_which_leaves_nothing_in_the_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert_measured(sac.measure_on_ray(BRIEF), "sac/rllib")
    assert not (tmp_path / "ray_results").exists()


@pytest.mark.long
def test_the_learner_is_timed_on_ray_and_in_memory(monkeypatch):
    monkeypatch.setattr(learner, "cores", lambda: [cores()[0], cores()[-1]])  # one will do
    assert_measured(learner.measure(BRIEF), "learner/limit")


@pytest.mark.long
def test_a_rival_that_never_arrives_has_no_time_and_trained_for_its_whole_allowance(monkeypatch):
    monkeypatch.setattr(race, "HANDICAP", 0.1)
    monkeypatch.setattr(race, "RIVALS", ("qrl", "sb3"))
    monkeypatch.setattr(race, "TARGET", 1.1)
    rows = race.measure(BRIEF, MAZE)
    trained = values(rows, "core_seconds_trained")
    assert set(values(rows, "core_seconds_to_target").values()) == {None}
    assert min(trained["far/qrl"], trained["far/sb3"]) >= 0.099 * trained["far/cqm"] > 0
