"""One small task, told in the many ways in which people's environments tell theirs."""

import itertools
import random
import weakref

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.spaces.utils import flatten

SIDE = 16  # pixels
_made, _shared = itertools.count(), np.zeros(2)


def drawn(place):
    rows, columns = np.indices((SIDE, SIDE)) - ((place + 1) * (SIDE - 1) / 2)[:, None, None]
    return np.exp(-(rows**2 + columns**2) / 4)


def coloured(place, channels=3):
    return (255 * np.stack([drawn(place)] * channels, axis=2)).astype(np.uint8)


FORMS = {  # from the dot, all of an observation but its goals
    "whole": lambda dot: {"observation": dot.told(dot.place)},
    "with speed": lambda dot: {"observation": np.r_[dot.told(dot.place), dot.speed]},
    "speed alone": lambda dot: {"observation": dot.speed},
    "further keys": lambda dot: {
        "observation": {"joints": dot.place, "rates": (dot.speed[:1], dot.speed[1:])},
        "wind": dot.wind,
        "mode": int(dot.wind[0] > 0),
    },
    "channels first": lambda dot: {"observation": coloured(dot.place).transpose(2, 0, 1)},
    "grey": lambda dot: {"observation": coloured(dot.place)[..., 0]},
    "floats": lambda dot: {"observation": np.float32(coloured(dot.place) / 255)},
    "alpha": lambda dot: {
        "observation": np.pad(coloured(dot.place), ((0, 0), (0, 0), (0, 1)), constant_values=255)
    },
    "stack": lambda dot: {"observation": np.stack([coloured(dot.place)] * 2)},
    "picture and speed": lambda dot: {"observation": dot.speed, "camera": coloured(dot.place)},
}


def space_of(value):
    if isinstance(value, dict):
        return spaces.Dict({key: space_of(inner) for key, inner in value.items()})
    if isinstance(value, tuple):
        return spaces.Tuple(map(space_of, value))
    if isinstance(value, int):
        return spaces.Discrete(2)
    bounds = (0, 255) if value.dtype == np.uint8 else (-np.inf, np.inf)
    return spaces.Box(*bounds, value.shape, value.dtype)


class Dot(gymnasium.Env):
    """A point in a square. `units` and `origin` change only how its coordinates are told."""

    alive, most = weakref.WeakSet(), 0

    def __init__(self, form="whole", units=(1, 1), origin=(0, 0), stride=0.1, **quirks):
        self.form, self.units, self.origin, self.stride = FORMS[form], units, origin, stride
        self.quirks, self.gain = quirks, 1 + next(_made) % 2 * quirks.get("unlike", 0)
        self.place = _shared if quirks.get("shared") else np.zeros(2)
        self.ballast = np.ones(quirks.get("megabytes", 0) * 2**20, np.uint8)
        Dot.alive.add(self)
        Dot.most = max(Dot.most, len(Dot.alive))
        self.goal, self.speed, self.wind = np.zeros((3, 2))
        self.observation_space = space_of(self.observe())
        bound, dtype = quirks.get("bound", 1), np.dtype(quirks.get("dtype", "float32"))
        self.action_space = spaces.Box(-bound, bound, (2,), dtype)

    def told(self, place):
        return place * self.units + self.origin

    def observe(self):
        goals = self.told(self.place), self.told(self.goal)
        if self.quirks.get("named_goals"):
            goals = [{"across": at[:1], "down": {"y": at[1:]}} for at in goals]
        return self.form(self) | dict(zip(("achieved_goal", "desired_goal"), goals, strict=True))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place[:], self.goal, self.wind = self.np_random.uniform(-1, 1, (3, 2))
        while min(map(np.linalg.norm, (self.place, self.goal))) < 1.4 * self.quirks.get("pit", 0):
            self.place[:], self.goal = self.np_random.uniform(-1, 1, (2, 2))
        self.speed = np.zeros(2)
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.speed = self.stride * self.gain * (action / self.action_space.high).astype(float)
        if self.quirks.get("gusts"):  # from each generator that no seed of a reset reaches
            fresh = flatten(space := spaces.Box(-1, 1, (1,)), space.sample())[0]
            self.speed += 0.02 * (np.random.normal() + random.random() + fresh)  # noqa: NPY002
        self.place += self.speed
        if wraps := self.quirks.get("wraps"):
            self.place[:] = (self.place + 1) % 2 - 1
        self.place.clip(-1, 1, out=self.place)
        if self.np_random.random() < self.quirks.get("nans", 0):
            self.place[:] = np.nan
        apart = self.place - self.goal
        there = bool(np.linalg.norm((apart + 1) % 2 - 1 if wraps else apart) < 0.15)
        fell = bool(np.linalg.norm(self.place) < self.quirks.get("pit", 0))
        return self.observe(), 0.0, there or fell, False, {"is_success": there}


class OldDot:
    """As the `gym` package had it: `seed`, a reset with no `info`, and four values a step."""

    def __init__(self):
        self._dot, self._seed = Dot(pit=0.3), None
        self.observation_space, self.action_space = (
            self._dot.observation_space,
            self._dot.action_space,
        )

    def seed(self, seed):
        self._seed = seed

    def reset(self):
        self._steps = 0
        return self._dot.reset(seed=self._seed)[0]

    def step(self, action):
        seen, reward, ended, _, info = self._dot.step(action)
        self._steps += 1
        late = self._steps == 10 and not ended
        return seen, reward, ended or late, info | {"TimeLimit.truncated": late}


gymnasium.register("ToldDot-v0", Dot, max_episode_steps=30)
gymnasium.register("OldDot-v0", OldDot, max_episode_steps=30)
