"""What sets one arm task apart from the others.

A pose is the hand's position followed by the scene's other joints, such as fingers and the object.
`Pairs` hold poses.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from farreach.core.task import Array
from farreach.envs.arm.robot import USUAL, Arm

FULL_MOVE = 0.02  # m that a full action moves the hand's target, on each axis


@dataclass(frozen=True)
class Scene:
    mjcf: str
    objects: tuple[str, ...]  # the geoms that a domain repaints, beside the table
    start: tuple[float, ...]  # a pose
    low: tuple[float, ...]  # limits of the servos' targets, which are the first entries of a pose
    high: tuple[float, ...]
    axes: tuple[tuple[int, ...], ...]  # the targets that each entry of an action moves
    scored: slice  # the entries of a pose that the error is about
    goals: Callable[[np.random.Generator, int], Array]  # draws poses
    features: Callable[[Array], Array]  # from poses to the `state` observation, of about unit size
    unit: str
    scale: float  # in `unit`: what is 1 in the goals of the `state` observation
    edges: tuple[float, ...]  # the first is also the success threshold
    steps: int
    unseen: int  # domains
    arm: Arm = USUAL
