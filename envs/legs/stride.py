"""A rhythm for the feet, which the policy steers and corrects, so that it need not invent a gait.

Every other foot round the body swings together: a walk on two, a trot on four, a tripod on six.
"""

from dataclasses import dataclass

import numpy as np

from farreach.core.errors import InputError
from farreach.core.interface.body import Table
from farreach.core.task import Array
from farreach.envs.legs.stance import Stance

STRIDE = 12  # actions in which every foot is lifted once
FOLLOWING = 0.4  # the share of the way to a new command that a step goes, so that no foot jumps
_STEP_HEIGHT, _BIPED_STEP_HEIGHT = 0.25, 0.125  # of the hips' height
_REACH = (1.4, 0.3, 0.6)  # in paces a step: a full command forwards, to the left and round
_PROBE = 0.1  # of the hips' height


@dataclass(frozen=True)
class Stride:
    """By drive. A robot without one has no beats, and its action no commands."""

    beats: Array  # 1 or −1, by the half of a stride in which its foot swings; 0 for none
    lifts: Array  # what raises that foot
    sweeps: Array  # (command, drive): what puts it ahead, for a full command

    @property
    def commands(self) -> int:
        return len(self.sweeps)

    @property
    def clocks(self) -> int:
        return 2 if self.commands else 0

    def clock(self, step: int) -> Array:
        phase = 2 * np.pi * step / STRIDE
        return np.array([np.sin(phase), np.cos(phase)])[: self.clocks]

    def offsets(self, step: int, commands: Array) -> Array:
        """Of the targets. A foot on the floor moves back evenly, and swings forwards in an arc."""
        share = (step + 0.5) / STRIDE % 1
        swing, ahead = np.sin(2 * np.pi * share), 1 - 4 * abs(share - 0.5)
        lifted = self.lifts * np.maximum(self.beats * swing, 0)
        found: Array = lifted + self.beats * ahead * (commands @ self.sweeps)
        return found

    def relabelled(self, drives: Table, matrix: Array) -> tuple[Table, Table] | None:
        """The commands and the clock under a symmetry of the body; None if the stride lacks it."""
        turned = np.diag([1, 1, np.linalg.det(matrix)]) @ matrix.T
        order = np.abs(turned).argmax(axis=1)[: self.commands]
        signs = turned[np.arange(self.commands), order]
        for shift in (1, -1):  # where the feet change their beats, the clock is half a stride on
            if np.array_equal(shift * self.beats[drives[0]], self.beats) and np.allclose(
                signs**2, 1
            ):
                return (order, signs), (np.arange(self.clocks), np.full(self.clocks, shift))
        return None


def plan_stride(stance: Stance, pace: float, step_height: float | None) -> Stride:
    feet, beats = stance.feet, np.zeros(len(stance.targets))
    if step_height and len(feet) % 2:
        raise InputError(
            f"task.step_height lifts every other foot in turn, and this robot has {len(feet)}. "
            "Leave it out."
        )
    if step_height == 0 or len(feet) % 2:
        return Stride(beats, beats, np.zeros((0, len(beats))))
    if step_height is None:
        step_height = stance.height * (_STEP_HEIGHT if len(feet) > 2 else _BIPED_STEP_HEIGHT)
    if step_height >= stance.height:
        raise InputError(
            f"task.step_height must be under the height of the hips, {stance.height:.3g} m."
        )
    for place, foot in enumerate(feet):
        beats[list(foot.chain)] += (-1) ** place  # a joint that carries both kinds is left out
    forwards, left, up = np.eye(3)
    around = np.cross(up, stance.soles - stance.soles.mean(axis=0))
    around /= np.linalg.norm(around, axis=1).mean()
    probe, sweeps = _PROBE * stance.height, []
    for way, reach in zip((forwards, left, around), _REACH, strict=True):
        slope = (stance.moved(probe * way) - stance.moved(-probe * way)) / (2 * probe)
        sweeps.append(slope * reach * pace * STRIDE / 4)
    return Stride(np.sign(beats), stance.moved(step_height * up) - stance.targets, np.array(sweeps))
