"""`task.train_radius` on an environment that draws its own starts and goals."""

from itertools import pairwise

import gymnasium
import numpy as np
import pytest

import farreach
from farreach.config.load import load_experiment
from tests.dots import Dot
from tests.envs.gym.test_forms import BRIEF, keys


class Unseeded(Dot):
    def reset(self, *, seed=None, options=None):
        return super().reset()


gymnasium.register("UnseededDot-v0", Unseeded, max_episode_steps=30)


def test_the_episodes_that_begin_are_at_the_distances_that_were_asked_for():
    task = load_experiment("gym", keys() | {"task.train_radius": 0.4}).build_task()
    rng, simulation = np.random.default_rng(0), task.simulate(20)
    assert task.scoring.edges == (0, 0.4, 0.8, 1.6, 3.2)
    assert simulation.reset(task.training_pairs(rng, 20), 0).error.max() <= 0.4
    for low, high in pairwise(task.scoring.edges):
        begun = simulation.reset(task.evaluation_pairs(rng, 20, low, high), 0).error
        assert low < begun.min() < begun.max() <= high


@pytest.mark.slow
def test_a_run_reports_even_bins_and_eta(tmp_path):
    run = farreach.train("gym", keys() | BRIEF | {"task.train_radius": 0.4}, out=tmp_path / "run")
    assert [each["episodes"] for each in run.evaluation["bins"]] == [4] * 4
    assert (run.evaluation["train_radius"], len(run.evaluation["doublings"])) == (0.4, 3)
    assert "Trained within" in run.report_path.read_text()


@pytest.mark.parametrize(
    ("gym_id", "radius", "cause"),
    [
        ("tests.dots:ToldDot-v0", 0.1, "3 of 200 resets .* Choose one from 0.3"),
        ("tests.dots:ToldDot-v0", 3, "200 of 200 resets"),
        (f"{__name__}:UnseededDot-v0", 0.4, "another start or goal for the same seed"),
    ],
)
def test_a_radius_that_the_environment_cannot_keep_to_is_refused(gym_id, radius, cause):
    with pytest.raises(farreach.InputError, match=cause):
        load_experiment("gym", {"task.gym_id": gym_id, "task.train_radius": radius}).build_task()
