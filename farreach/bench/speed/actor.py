"""Ant steps a second: an actor, Gymnasium's vector environment, and the physics alone."""

import itertools
import math
import tempfile
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

from farreach.actors.actor import Actor
from farreach.bench.speed.turns import OURS, Effort, compare, timed
from farreach.config.load import load_experiment
from farreach.core.policy import Policy
from farreach.core.rollout import Grant, Rollout
from farreach.core.task import Array, Task
from farreach.deploy.training.plan import make_plan
from farreach.envs.locomotion.physics import HEIGHTS, SUBSTEPS, AntSimulation, describe
from farreach.learners.base.learner import Learner
from farreach.rundir.results import Row

METHODS = {"actor": "sac", "actor-cqm": "cqm"}
_TURN = 0.25  # s; over longer turns, a shared machine's speed drifts by more than the sides differ


def measure(effort: Effort) -> list[Row]:
    return [each for name in METHODS for each in _measure(name, effort)]


def _measure(name: str, effort: Effort) -> list[Row]:
    plan = make_plan(load_experiment("ant", {"method": METHODS[name], "seed": effort.seed}))
    task, count = plan.experiment.build_task(), plan.experiment.config.actors.simulations
    policy = Learner(plan.recipe).method.policy
    actor, tickets = Actor(task, policy, plan.collection, count, effort.seed), itertools.count()

    def collect() -> Rollout:
        rollout, _ = actor.collect(Grant(next(tickets), (0,)))
        assert rollout is not None
        return rollout

    works = {
        OURS: lambda: collect().steps,
        "gymnasium": VectorAnts(task, policy, count, effort.seed).collect,
        "limit": BareAnts(task, collect()).replay,
    }
    turns = math.ceil(effort.seconds / _TURN)
    sides = {side: timed(work, effort.seconds / turns) for side, work in works.items()}
    return compare(name, "steps_per_cpu_second", sides, effort.repeats, turns=turns)


class VectorAnts:
    """`Ant-v5` on farreach's model. On one core the synchronous vector is the faster one."""

    def __init__(self, task: Task, policy: Policy, count: int, seed: int) -> None:
        self._task, self._policy, self._rng = task, policy, np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "ant.xml")
            model.write_text(describe().to_xml())
            self.envs = gymnasium.make_vec(
                "Ant-v5",
                count,
                "sync",
                xml_file=str(model),
                frame_skip=SUBSTEPS,
                healthy_z_range=HEIGHTS,
                exclude_current_positions_from_observation=False,
                include_cfrc_ext_in_observation=False,
            )
        self.envs.reset(seed=seed)

    def collect(self) -> int:
        """It keeps no episodes, and the call that resets a fallen Ant counts as a step."""
        count, steps = self.envs.num_envs, self._task.spec.episode_steps
        goals = self._task.training_pairs(self._rng, count).goal
        behaviour, (observations, _) = self._policy.towards(goals, self._rng), self.envs.reset()
        for _ in range(steps):
            observations = self.envs.step(behaviour(observations))[0]
        return count * steps


class BareAnts:
    """Steps a rollout's Ants again from its starts and by its actions, and does nothing else."""

    def __init__(self, task: Task, rollout: Rollout) -> None:
        lengths = rollout.lengths
        simulation = task.simulate(len(lengths))
        assert isinstance(simulation, AntSimulation)
        self.batch, self._steps = simulation.batch, rollout.steps
        self._starts = rollout.observation[0, np.cumsum(lengths + 1) - lengths - 1]
        moving = np.arange(lengths.max()) < lengths[:, None]
        actions = np.zeros((*moving.shape, task.spec.action_size))
        actions[moving] = rollout.action
        self._script: list[tuple[Array, Array]] = [
            (np.flatnonzero(alive), action.copy())
            for alive, action in zip(moving.T, actions.swapaxes(0, 1), strict=True)
        ]

    def replay(self) -> int:
        batch = self.batch
        batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        controls, pose = batch.bind("ctrl"), batch.bind("qpos")
        pose[:], batch.qvel = np.split(self._starts, [pose.shape[1]], axis=1)
        for moving, actions in self._script:
            controls[:] = actions
            batch.step(moving, nstep=SUBSTEPS)
        return self._steps
