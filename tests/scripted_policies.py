"""Policies whose scores can be foreseen, for tests of the evaluator and the report."""

import numpy as np
import pytest

from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.envs.rendering import backend

HALL = "##############\n#............#\n##############\n"
HAIRPIN = "########\n#......#\n######.#\n#......#\n########\n"


class Beeline:
    """Heads straight for the goal at the speed in its weights, whatever is in the way."""

    def load(self, weights):
        self.speed = weights["speed"]

    def towards(self, goals, rng=None):
        return lambda at: np.clip(5 * (goals - at), -self.speed, self.speed).astype(np.float32)

    def distance(self, observations, goals):
        return np.linalg.norm(goals - observations, axis=1)


class Still:
    """Never moves the arm. Its latent is the picture's redness, coarsely, which follows the arm."""

    def load(self, weights):
        pass

    def towards(self, goals, rng=None):
        return lambda seen: np.zeros((len(seen), 3), np.float32)

    def embed(self, pictures):
        red = pictures[..., 0] > 3.0 * pictures[..., 1:].max(axis=-1)
        return red.reshape(-1, 6, 8, 6, 8).mean(axis=(2, 4)).reshape(-1, 36)

    def distance(self, observations, goals):
        return np.linalg.norm(self.embed(goals) - self.embed(observations), axis=1)


def maze_experiment(monkeypatch, folder, plan, overrides=()):
    (folder / "maze.txt").write_text(plan)
    keys = {"task.maze": str(folder / "maze.txt"), "evaluation.episodes": 20, **dict(overrides)}
    return _with_policy(monkeypatch, Beeline(), keys)


def reach_experiment(monkeypatch, policy, overrides=()):
    keys = {"task.name": "reach", "evaluation.episodes": 1, **dict(overrides)}
    if keys.get("task.observation") != "state":
        try:
            backend()
        except InputError as error:
            pytest.skip(str(error))
    return _with_policy(monkeypatch, policy, keys)


def _with_policy(monkeypatch, policy, keys):
    experiment = load_experiment("point-maze", keys)
    monkeypatch.setattr(experiment.method, "build_policy", lambda config, spec: policy)
    return experiment
