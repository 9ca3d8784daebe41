"""The point maze's physics, seen in pictures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from farreach.core.streams import stream
from farreach.core.task import Array, Pairs, View
from farreach.envs.maze.physics import MazeSimulation
from farreach.envs.visual_maze.overhead import Overhead


class Stage(NamedTuple):
    backdrop: Array  # uint8 (frames, height, width, 3)
    ball: tuple[int, ...]


class VisualMazeSimulation:
    """Each episode takes one of `numbers` for its domain, which its goal's picture shares."""

    def __init__(
        self,
        physics: MazeSimulation,
        overhead: Overhead,
        stage: Callable[[int], Stage],
        numbers: Sequence[int],
    ) -> None:
        self._physics, self._overhead = physics, overhead
        self._stage, self._numbers = stage, numbers

    def reset(self, pairs: Pairs, seed: int) -> View:
        # Beside the domain, where in its loop moving scenery is: for the episode and for its goal.
        draws = stream(seed, "scenery", self._numbers[0]).integers(2**31, size=(len(pairs), 3))
        choices, self._moments, self._goal_moments = draws.T
        self._stages = [self._stage(self._numbers[at]) for at in choices % len(self._numbers)]
        self._colours = np.array([stage.ball for stage in self._stages])
        self._goals = pairs.goal.copy()
        return self._seen(self._physics.reset(pairs, seed))

    def desired(self) -> Array:
        return self._pictures(self._goals, self._goal_moments)

    def step(self, actions: Array) -> View:
        self._moments = self._moments + 1
        return self._seen(self._physics.step(actions))

    def rest(self, ended: Array) -> None:
        self._physics.rest(ended)

    def close(self) -> None:
        self._physics.close()

    def _seen(self, view: View) -> View:
        pictures = self._pictures(view.state, self._moments)
        return replace(view, observation=pictures, achieved=pictures)

    def _pictures(self, positions: Array, moments: Array) -> Array:
        shown = zip(self._stages, moments.tolist(), strict=True)
        pictures = np.stack([frames[moment % len(frames)] for (frames, _), moment in shown])
        self._overhead.add_balls(pictures, positions, self._colours)
        return pictures
