"""The Ant's tasks, and how they are scored. Positions are the torso's (x, y) in metres."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from farreach.core.interface.body import Body, Relabelling
from farreach.core.options import file_option, option
from farreach.core.task import Array, Pairs, Scoring, TaskSpec
from farreach.envs.locomotion.ground import MAZES, Ground, OpenFloor, TextMaze, WalkingTask
from farreach.envs.locomotion.physics import CELL, STEP_SECONDS, AntSimulation, describe, skeleton
from farreach.envs.maze.task import RESETS, Resets

GOAL_RADIUS = 0.5  # m
LEAST_RADIUS = 4  # m, for training: in a maze, a cell's neighbour must be near enough
# The joints count the legs from the first, and the motors from the fourth. Hips turn the other way.
_MIRROR = Relabelling(
    senses=(6, 7, 4, 5, 2, 3, 0, 1, 14, 15, 12, 13, 10, 11, 8, 9),
    actions=(2, 3, 0, 1, 6, 7, 4, 5),
    negated_senses=tuple(range(0, 16, 2)),
    negated_actions=tuple(range(0, 8, 2)),
)
_ARENA_CELLS = 8  # on each side
_ARENA_EDGES = (0.0, 10.0, 15.0, 20.0, 25.0, 30.0)  # m, the paper's
_NEAREST = 1.0  # m from a start to its goal in the arena


@dataclass(frozen=True)
class AntConfig:
    train_radius: float = option(
        10.0,
        "The longest true distance from a training start to its goal, in m.",
        ge=LEAST_RADIUS,
        le=1024,
    )
    episode_steps: int = option(100, "Steps of 50 ms in a training episode.", ge=1, le=10_000)
    speed: float = option(
        1.2, "The speed at which `cqm` is to walk, in m/s.", gt=0, le=100, for_gait=True
    )
    mirror: bool = option(True, "Tell `cqm` that the Ant is like its mirror image.", for_gait=True)


@dataclass(frozen=True)
class AntMazeConfig(AntConfig):
    maze: str = file_option(
        "horns", f"A text file of 4 m cells, or one of {', '.join(MAZES)}.", built_in=MAZES
    )
    resets: Resets = option("anywhere", RESETS)


class AntTask(WalkingTask):
    def __init__(self, config: AntConfig, ground: Ground, edges: tuple[float, ...]) -> None:
        super().__init__(ground)
        scene = describe()
        ground.build(scene)
        self._model = scene.compile()
        body = Body.radial(self._model.nu, config.speed * STEP_SECONDS, legs=4)
        self.spec = TaskSpec(
            observation_shape=(self._model.nq + self._model.nv,),
            goal_shape=(2,),
            pixels=False,
            action_size=self._model.nu,
            episode_steps=config.episode_steps,
            body=replace(body, mirror=_MIRROR) if config.mirror else body,
        )
        self.scoring = Scoring(
            unit="m",
            threshold=GOAL_RADIUS,
            edges=edges,
            train_radius=config.train_radius,
            ends_at_goal=True,
            termination="fall",
        )

    def time_limit(self, distance: Array) -> Array:
        """The paper's 1,000 steps at 30 m, and fewer for nearer goals."""
        steps: Array = 25 * distance + 250
        return steps

    def skeleton(self, observations: Array) -> tuple[Array, Array]:
        return skeleton(self._model, observations[:, : self._model.nq])

    def simulate(self, count: int, domain: int = 0) -> AntSimulation:
        return AntSimulation(self._model, count)


class Arena(AntTask):
    Config = AntConfig

    def __init__(self, config: AntConfig, inputs: Mapping[str, bytes]) -> None:
        floor = OpenFloor(_ARENA_CELLS, CELL, config.train_radius, _NEAREST)
        super().__init__(config, floor, _ARENA_EDGES)


class AntMaze(AntTask):
    Config = AntMazeConfig

    def __init__(self, config: AntMazeConfig, inputs: Mapping[str, bytes]) -> None:
        self._maze = maze = TextMaze(config.maze, inputs, CELL, config.train_radius)
        self.origin = maze.first_cell if config.resets == "origin" else None
        super().__init__(config, maze, maze.edges((2, 3, 4)))

    def pairs_from(self, rng: np.random.Generator, starts: Array) -> Pairs:
        return self.pairs(*self._maze.near_to(rng, starts))
