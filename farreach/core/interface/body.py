"""What a task tells of a body that walks, so that a learner need know no particular one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from farreach.core.options import from_json, option

Frame = Literal["world", "body"]
Table = tuple[NDArray[Any], NDArray[Any]]
"""An order and signs: relabelled values are `signs * values[order]`."""


@dataclass(frozen=True)
class Relabelling:
    """How senses and actions change places when the body is seen turned, or in a mirror."""

    senses: tuple[int, ...] = option(
        (),
        "For each sense, the one that takes its place, counted from 0 among the senses.",
        for_gait=True,
    )
    actions: tuple[int, ...] = option((), "The same for the entries of an action.", for_gait=True)
    negated_senses: tuple[int, ...] = option(
        (), "The places whose new value changes its sign.", for_gait=True
    )
    negated_actions: tuple[int, ...] = option(
        (), "The same for the entries of an action.", for_gait=True
    )

    def __bool__(self) -> bool:
        """An empty one stands for no symmetry, as a section of keys that is left out does."""
        return self != Relabelling()

    @classmethod
    def of(cls, senses: Table, actions: Table) -> "Relabelling":
        orders = (
            senses[0],
            actions[0],
            np.flatnonzero(senses[1] < 0),
            np.flatnonzero(actions[1] < 0),
        )
        return cls(*(tuple(each.tolist()) for each in orders))

    def tables(self, times: int = 1) -> tuple[Table, Table]:
        """Of the senses and of the actions, when it is applied so many times."""
        return (
            _repeated(self.senses, self.negated_senses, times),
            _repeated(self.actions, self.negated_actions, times),
        )


def _repeated(order: tuple[int, ...], negated: tuple[int, ...], times: int) -> Table:
    places, signs = np.arange(len(order)), np.ones(len(order), np.float32)
    once = np.where(np.isin(places, negated), -signs, signs)
    for _ in range(times):
        places, signs = places[list(order)], once * signs[list(order)]
    return places, signs


@dataclass(frozen=True)
class Body:
    """Places in a flat observation. The world's z is up; the body's x is forward, and its z up."""

    position: tuple[int, ...]  # x and y
    height: int  # above the floor
    orientation: tuple[int, ...]  # a unit quaternion's w, x, y and z
    velocity: tuple[int, ...]
    spin: tuple[int, ...]  # the angular velocity
    senses: tuple[int, ...]  # all else that the gait may use, as joints: nothing that tells a place
    pace: float  # how far it should walk in a step
    velocity_frame: Frame = "world"
    spin_frame: Frame = "body"
    goal: tuple[int, ...] = (0, 1)  # x and y, in a goal
    effort: float = 1.0  # the share of the actions' range that a gait uses
    last_action: tuple[int, ...] = ()  # among the senses too, if it is observed
    # Its symmetries, which only make learning faster.
    sides: int = 1  # it is alike after this share of a whole turn about the vertical
    turn: Relabelling | None = None  # as seen from the next side, anticlockwise
    mirror: Relabelling | None = None  # with left and right exchanged

    @classmethod
    def of_state(cls, joints: int, pace: float, **others: Any) -> "Body":
        """For an observation that is MuJoCo's `qpos` and `qvel`, with a free joint first."""
        speeds = 7 + joints
        own: dict[str, Any] = {
            "orientation": (3, 4, 5, 6),
            "velocity": tuple(range(speeds, speeds + 3)),
            "spin": tuple(range(speeds + 3, speeds + 6)),
            "senses": (*range(7, speeds), *range(speeds + 6, speeds + 6 + joints)),
        }
        return cls(position=(0, 1), height=2, pace=pace, **own | others)

    @classmethod
    def radial(cls, joints: int, pace: float, legs: int) -> "Body":
        """`of_state` for like legs that are evenly spaced, and listed anticlockwise."""
        order = np.roll(np.arange(joints), -(joints // legs)).tolist()
        turn = Relabelling((*order, *(joints + at for at in order)), tuple(order))
        return cls.of_state(joints, pace, sides=legs, turn=turn)

    def unlike(self, other: "Body") -> list[str]:
        """In words, where the two differ so that one's gait cannot serve the other."""
        same = {
            "senses": len(self.senses) == len(other.senses),
            "frames": (self.velocity_frame, self.spin_frame)
            == (other.velocity_frame, other.spin_frame),
            "pace": math.isclose(self.pace, other.pace, rel_tol=1e-4),
            "effort": self.effort == other.effort,
            "symmetry": (self.sides, self.turn) == (other.sides, other.turn),
        }
        return [name for name, alike in same.items() if not alike]

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Body":
        known = {at: from_json(Relabelling, values[at]) for at in ("turn", "mirror") if values[at]}
        return from_json(cls, {**values, **known})
