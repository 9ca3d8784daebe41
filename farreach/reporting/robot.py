"""Watches a scene's robot through some of the evaluation's episodes, and beyond their end."""

import logging

import mujoco
import numpy as np

from farreach.actors.evaluation import join, select
from farreach.analysis.pages.page import Section
from farreach.analysis.pages.robot_sections import Joint, Motion, film_section, motion_sections
from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene.names import label
from farreach.envs.scene.task import SceneTask
from farreach.trained.evaluator import Evaluator

logger = logging.getLogger(__name__)

_EPISODES = 16
_LONGER = 3  # times the time limit
_FILMED, _FRAMES = 3, 20  # episodes, and of each


def robot_sections(evaluator: Evaluator) -> list[Section]:
    task = evaluator.task
    assert isinstance(task, SceneTask)
    trial, rig = evaluator.trial(evaluator.config.episodes), task.rig
    pairs = select(join(trial.groups[::-1]), slice(_EPISODES))
    limit, simulation = (
        int(pairs.time_limit.max()),
        task.simulate(len(pairs), evaluator.shown_domains[0]),
    )
    view = simulation.reset(pairs, trial.reset_seed)
    behaviour = evaluator.policy.towards(simulation.desired())
    errors, states = [simulation.errors()], [simulation.batch.state[:_FILMED].copy()]
    peaks = np.zeros(rig.model.nv)
    for _ in range(_LONGER * limit):
        view = simulation.step(behaviour(view.observation))
        errors.append(simulation.errors())
        states += [simulation.batch.state[:_FILMED].copy()] * (len(states) <= limit)
        sound = ~view.terminated & ~view.unstable
        peaks = np.maximum(peaks, simulation.speeds[sound].max(axis=0, initial=0))
    if view.unstable.all():
        return []
    distances, angles = np.array(errors)[..., ~view.unstable].swapaxes(0, 1)
    aim = rig.senses.aim
    motion = Motion(
        rig.period,
        limit,
        distances,
        aim.radius,
        angles if aim.axes else None,
        aim.angle,
        _joints(task, peaks),
        simulation.touched[~view.unstable],
        rig.avoid_contact,
    )
    film = [] if task.spec.pixels else _film(task, np.array(states), simulation.goal)
    return [*film, *motion_sections(motion)]


def _joints(task: SceneTask, peaks: Array) -> list[Joint]:
    model, arm = task.rig.model, task.rig.motors.arm
    limits = dict(zip(arm.joints.tolist(), arm.speeds.tolist(), strict=True)) if arm else {}
    return [
        Joint(
            label(model, "joint", joint).removeprefix("joint "),
            "m/s" if model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_SLIDE) else "rad/s",
            float(peaks[model.dof_jntid == joint].max()),
            limits[joint] if np.isfinite(limits.get(joint, np.inf)) else None,
        )
        for joint in task.rig.driven
    ]


def _film(task: SceneTask, states: Array, goals: Array) -> list[Section]:
    skip = -(-len(states) // _FRAMES)
    try:
        drawing = task.drawing()
    except InputError as error:  # a run by state needs no OpenGL otherwise
        logger.warning("The report has no film. %s", error)
        return []
    episodes = zip(states[::-skip][::-1].swapaxes(0, 1), goals, strict=False)
    frames = [drawing.picture(state, goal) for episode, goal in episodes for state in episode]
    return [film_section(np.stack(frames), skip * task.rig.period)]
