"""`farreach/Scene-v0`: a scene's task as a Gymnasium goal environment."""

import os
from functools import cached_property
from typing import Any

import numpy as np

from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.core.task import Array, Pairs, View
from farreach.envs.gym_env import Info, Observation, of_steps
from farreach.envs.picture_env import PictureEnv
from farreach.envs.scene.robot.drawing import Drawing
from farreach.envs.scene.simulation import SceneSimulation
from farreach.envs.scene.task import SceneTask


class SceneEnv(PictureEnv):
    task: SceneTask
    _simulation: SceneSimulation

    def __init__(
        self,
        config: str | os.PathLike[str] | None = None,
        domain: str | None = None,
        render_mode: str | None = None,
        **keys: Any,
    ) -> None:
        """`keys` are those under `task`, over those of the file `config`, or else by state."""
        keys = {
            key: os.fspath(at) if isinstance(at, os.PathLike) else at for key, at in keys.items()
        }
        keys = keys if config else {"observation": "state"} | keys
        experiment = load_experiment(config or "scene", {"task": keys} if keys else None)
        if not isinstance(task := experiment.build_task(), SceneTask):
            raise InputError(
                f"{config} is for the task {experiment.config.task_name}, not a scene."
            )
        task.require_sound()
        names = [label.name for label in task.scoring.domains]
        if domain is not None and domain not in names:
            raise InputError(f"Unknown domain {domain!r}. It has {', '.join(names) or 'none'}.")
        super().__init__(task, render_mode, names.index(domain) if domain else 0)
        self.metadata = self.metadata | {"render_fps": 1 / task.rig.period}

    def choose_pair(self, options: Info) -> Pairs:
        pair = super().choose_pair(options)
        self._steps_left = int(pair.time_limit[0])
        return pair

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = super().step(action)
        self._steps_left -= 1
        return observation, reward, terminated, truncated or self._steps_left <= 0, info

    def picture(self, view: View) -> Array:
        if self.task.spec.pixels:
            return super().picture(view)
        return self._drawing.picture(self._simulation.batch.state[0], self._simulation.goal[0])

    @cached_property
    def _drawing(self) -> Drawing:
        return self.task.drawing()

    def _reached(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        if self.task.spec.pixels:
            self.goal_error(achieved_goal, desired_goal, info)  # which refuses another's goal
            return of_steps(info, "success").astype(bool)
        aim = self.task.rig.senses.aim
        near = aim.reached(*aim.errors(np.asarray(achieved_goal), np.asarray(desired_goal)))
        reached: Array = near & ~(of_steps(info, "failed") | of_steps(info, "unstable")).astype(
            bool
        )
        return reached
