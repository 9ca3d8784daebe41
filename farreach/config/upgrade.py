"""The one step by which every reader brings a stored config of format 1 up to date.

Each key that it lacks gets the value that its run really had, which need not be today's default,
and a key that had no effect on the run is set back to its default.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from farreach.config import keys
from farreach.core.task import TaskSpec
from farreach.registry import METHODS
from farreach.rundir.checkpoints import FORMAT, Checkpoint

_ANY_LACKED = {"evaluation.critic_batch": 256, "evaluation.bins": "round"} | dict.fromkeys(
    ("budget.minutes", "budget.until_success", "init_from", "actors.max")
)
_ANY_LACKED |= {"learners.gpus": 1.0}
_SCENE_LACKED: dict[str, Any] = {
    "task.held_goals": False,
    "task.train_radius": None,
    "task.observed_sites": [],
    "task.goal_orientation": "free",
    "task.goal_direction": None,
    "task.success_angle": 10.0,
    "task.arm": False,
    "task.max_speed": None,
    "task.limits": [],
    "task.still": [],
    "task.avoid_contact": None,
    **{f"task.physics.{key}": [0.0, 0.0] for key in ("delay", "noise")},
    **{f"task.physics.{key}": [1.0, 1.0] for key in ("mass", "friction", "gain")},
    "task.held_out_physics": None,
    "evaluation.bins": "task",
}
_ANT_LACKED: dict[str, Any] = {"task.speed": 2.0, "task.mirror": False}
_TASK_LACKED: dict[str, dict[str, Any]] = {
    "scene": _SCENE_LACKED,
    "gym": {"task.train_radius": None},
    "point-maze": {"task.resets": "anywhere"},
    "ant": _ANT_LACKED,
    "ant-maze": _ANT_LACKED | {"task.resets": "anywhere"},
}
_CQM_HAD = (
    *("batch_size", "learning_rate", "contrast_weight", "spread_weight", "trap_weight"),
    *("support_weight", "coarseness"),
)
_CQM_LACKED = {
    "support_weight": 0.0,
    "coarseness": 1.0,
    "lookahead": 0,
    "final_approach": 0,
    "hidden": [128, 128],
    "contrast_temperature": 5.0,
    "step_tolerance": 0.12,
    "trap_progress": 0.3,
    "trap_rollouts": 0.125,
    "trap_candidates": 1,
    "ground_weight": 20.0,
    "goal_radius": None,
    "subgoals": True,
    "rest": False,
    "jerk_cost": 0.2,
    "softness": 0.25,
    "controller_turns": 1,
} | dict.fromkeys(
    (
        *("pair_discount", "noise_correlation", "subgoal_steps", "controller_from"),
        *("low_level_hidden", "low_level_learning_rate", "low_level_discount"),
    )
)
_PA_CQM_LACKED = {
    "encoder": "keypoints",
    "backbone": "resnet18.a1_in1k",
    "redraw": False,
    "tool": False,
    "camera_shift": 0,
    "encoder_depth": 0,
    "encoder_turns": 1,
}


def upgraded(values: Mapping[str, Any], spec: TaskSpec | None) -> dict[str, Any]:
    """For dotted keys. It runs no user's code. Without the spec, what depends on it stays open."""
    agent = {
        key.removeprefix("agent."): at for key, at in values.items() if key.startswith("agent.")
    }
    if "method" not in values:
        return dict(values)
    offline = values.get("task.dataset") is not None
    agent = agent and _upgraded_agent(str(values["method"]), agent, spec, offline)
    lacked = _ANY_LACKED | _TASK_LACKED.get(str(values.get("task.name")), {})
    if values.get("actors.count", "auto") is None:  # it was left to farreach then too
        values = {**values, "actors.count": "auto"}
    return lacked | dict(values) | {f"agent.{key}": value for key, value in agent.items()}


def upgraded_checkpoint(stored: Checkpoint) -> Checkpoint:
    """With its method's keys as today's format has them."""
    if stored.format == FORMAT:
        return stored
    agent = _upgraded_agent(stored.method, stored.agent, stored.spec, offline=False)
    return replace(stored, agent=agent, format=FORMAT)


def _upgraded_agent(
    method: str, stored: Mapping[str, Any], spec: TaskSpec | None, offline: bool
) -> dict[str, Any]:
    from farreach.learners.base.method import TaskFacts

    agent = dict(stored)
    if method in ("cqm", "pa-cqm") or (method not in METHODS and agent.keys() >= {*_CQM_HAD}):
        lacked = _CQM_LACKED | {"controller": _controller(method, agent, spec)}
        lacked["steadiness"] = 0.0 if spec is None or spec.body else 1.0  # idle without one
        if method in METHODS and agent.get("learning_rate", 3e-3) != 3e-3:  # it did not follow
            lacked["low_level_learning_rate"] = 2e-3 if method == "cqm" else 1e-3
        if method == "pa-cqm" and agent.get("noise_correlation") == 0.95:
            agent["noise_correlation"] = None
        if "keypoints" in agent:
            lacked |= _PA_CQM_LACKED
        agent = lacked | agent
    if spec and method in METHODS:
        built_in = METHODS[method].load()
        config = keys.validate(built_in.Config, agent, "agent.")
        idle = built_in.idle_keys(config, TaskFacts(spec, offline))
        usual = asdict(built_in.Config())
        agent = json.loads(json.dumps(asdict(config) | {key: usual[key] for key in idle}))
    return agent


def _controller(method: str, agent: Mapping[str, Any], spec: TaskSpec | None) -> str:
    if method != "cqm":
        return "greedy" if agent.get("quasimetric", True) else "auto"
    if spec is None:
        return "auto"
    if spec.body:
        return "heading"
    by_state = len(spec.observation_shape) == 1 and spec.goal_shape is None
    return "greedy" if by_state and (spec.discrete or spec.action_size <= 4) else "subgoal"
