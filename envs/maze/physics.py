"""A ball that rolls through a maze at a commanded velocity, many times over."""

import mujoco
import numpy as np

from farreach.core.task import Array, Pairs, View
from farreach.envs.divergence import GuardedBatch, diverged
from farreach.envs.maze.text import WALL, arrows, fenced

SPEED = 0.2  # m a step, on each axis
RADIUS = 0.2  # m
_SUBSTEPS = 4  # each moves the ball by well under its radius, so it cannot pass through a wall
_TIMESTEP = 0.025  # s
_RAIL = 0.01  # m, the radius of the capsules that line the walls


def build_model(plan: Array) -> mujoco.MjModel:
    """The servos reach their velocity in one substep, so the position is the whole state."""
    rails = "".join(
        f'<geom type="capsule" size="{_RAIL}" fromto="{x0} {y0} 0 {x1} {y1} 0"/>'
        for x0, y0, x1, y1 in _wall_faces(plan)
    )
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <size memory="256K"/>
          <option timestep="{_TIMESTEP}" gravity="0 0 0"/>
          <default>
            <geom condim="1" solref="{2 * _TIMESTEP} 1" solimp="0.999 0.999 0.001"/>
            <velocity kv="{1 / _TIMESTEP}"/>
          </default>
          <worldbody>
            {rails}
            <body>
              <joint name="x" type="slide" axis="1 0 0"/>
              <joint name="y" type="slide" axis="0 1 0"/>
              <geom type="sphere" size="{RADIUS - _RAIL}" mass="1"/>
            </body>
          </worldbody>
          <actuator><velocity joint="x"/><velocity joint="y"/></actuator>
        </mujoco>""")


def _wall_faces(plan: Array) -> list[tuple[float, float, float, float]]:
    """Every straight border between wall and floor, whole: seams would snag a sliding ball."""
    walls = fenced(plan) == WALL
    across = [(a, line, b, line) for line, a, b in _runs(walls[1:] != walls[:-1])]
    down = [(line, a, line, b) for line, a, b in _runs((walls[:, 1:] != walls[:, :-1]).T)]
    return across + down


def _runs(borders: Array) -> list[list[float]]:
    """For each run of true values: its line, its beginning and its end, in metres."""
    changes = np.diff(borders.astype(int), axis=1)
    found = np.column_stack([np.argwhere(changes == 1), np.argwhere(changes == -1)[:, 1]])
    runs: list[list[float]] = (found - 0.5).tolist()
    return runs


class MazeSimulation:
    def __init__(self, model: mujoco.MjModel, plan: Array, count: int) -> None:
        self.batch = GuardedBatch(model, nsim=count, nthread=1)
        self._position: Array = self.batch.bind("qpos")
        self._doors = arrows(fenced(plan))
        self._goals = np.zeros((count, 2))
        self._unstable = np.zeros(count, dtype=bool)
        self._moving: Array | None = None  # all

    def reset(self, pairs: Pairs, seed: int) -> View:
        self.batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        self._position[:] = pairs.start
        self._goals[:] = pairs.goal
        self._unstable[:] = False
        self._moving = None
        return self._view()

    def desired(self) -> Array:
        return self._goals.astype(np.float32)

    def rest(self, ended: Array) -> None:
        self._moving = np.flatnonzero(~ended)

    def step(self, actions: Array) -> View:
        before = self._position.copy()
        self._unstable |= np.isnan(actions).any(axis=1)
        velocity = np.nan_to_num(actions).clip(-1, 1) * (SPEED / (_SUBSTEPS * _TIMESTEP))
        column, row = np.rint(before).astype(int).T + 1
        against_door = self._doors[row, column] * velocity < 0
        self.batch.ctrl = np.where(against_door, 0.0, velocity)
        self.batch.step(self._moving, nstep=_SUBSTEPS)
        self._unstable |= diverged(self.batch)
        # Sliding around a corner turns speed from one axis to the other, and could pass the limit.
        self._position[:] = self._position.clip(before - SPEED, before + SPEED)
        return self._view()

    def close(self) -> None:
        """There is nothing to release."""

    def _view(self) -> View:
        observation = self._position.astype(np.float32)
        return View(
            observation=observation,
            achieved=observation,
            state=self._position.copy(),
            error=np.linalg.norm(self._position - self._goals, axis=1),
            terminated=np.zeros_like(self._unstable),
            unstable=self._unstable.copy(),
        )
