"""A SCARA arm at a table: its MJCF and its kinematics.

Two links swing at a fixed height and a quill slides through the wrist. From one camera, the wrist's
place in the picture then gives the hand's x and y, and the length of the quill below it gives z.
The camera is at -y, the arm's column at +y, and the table's top at z = 0.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from farreach.core.task import Array

JOINTS = 4  # shoulder, elbow, wrist and lift come first in `qpos` and in `ctrl`
SUBSTEPS = 5


@dataclass(frozen=True)
class Arm:
    link: float = 0.28  # m
    column: tuple[float, float] = (0.0, 0.32)

    def joints(self, hand: Array) -> Array:
        """The joint positions (count, 4) that put the hand at (count, 3), square to the table."""
        x, y = (hand[:, :2] - self.column).T
        half = np.arccos(np.minimum(np.hypot(x, y) / (2 * self.link), 1))
        bearing = np.arctan2(x, -y)
        return np.column_stack([bearing + half, -2 * half, half - bearing, hand[:, 2]])

    def hand(self, qpos: Array) -> Array:
        upper, fore, link = qpos[:, 0], qpos[:, 0] + qpos[:, 1], self.link
        x, y = link * (np.sin(upper) + np.sin(fore)), -link * (np.cos(upper) + np.cos(fore))
        return np.column_stack([x + self.column[0], y + self.column[1], qpos[:, 3]])


USUAL = Arm()


def camera(
    target: tuple[float, float, float], elevation: float, azimuth: float, width: float
) -> str:
    """One that sees `width` metres across at `target`. Angles are in degrees, from the front."""
    up, side = np.radians([elevation, azimuth])
    back = np.array([np.sin(side) * np.cos(up), -np.cos(side) * np.cos(up), np.sin(up)])
    right = np.array([np.cos(side), np.sin(side), 0])
    place = np.add(target, back * width / (2 * np.tan(np.radians(20))))
    position, axes = (" ".join(map(str, v)) for v in (place, [*right, *np.cross(back, right)]))
    return f'<camera name="eye" fovy="40" pos="{position}" xyaxes="{axes}"/>'


def contacts(pairs: Iterable[tuple[str, str]], friction: float) -> str:
    """Lets these pairs of geoms touch. No others do."""
    listed = "".join(
        f'<pair geom1="{a}" geom2="{b}" friction="{friction} {friction} 0 0 0" solref="0.04 1" '
        'solimp="0.99 0.99 0.001"/>'
        for a, b in pairs
    )
    return f"<contact>{listed}</contact>"


def mjcf(
    *, height: float, quill: float, tool: str, world: str, rest: str = "", arm: Arm = USUAL
) -> str:
    """A whole model, with the links at `height`.

    `tool` goes in the hand's frame, where the quill starts at z = `quill`. `world` follows the arm,
    and `rest` holds further sections.
    """
    (x, y), link = arm.column, arm.link
    # Armature outweighs the links, so that a servo settles within a step in every pose.
    return f"""
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.02" integrator="implicitfast" cone="elliptic" impratio="5"/>
  <size memory="128K"/>
  <default>
    <geom contype="0" conaffinity="0" mass="0.01" rgba="0.95 0.08 0.06 1"/>
    <joint solimplimit="0.99 0.99 0.001"/>
    <default class="tool"><geom rgba="1 0.15 0.7 1"/></default>
    <default class="turn">
      <joint axis="0 0 1" armature="0.2"/>
      <position kp="260" kv="11"/>
    </default>
  </default>
  <worldbody>
    <geom name="table" type="box" pos="0 0 -0.02" size="0.5 0.37 0.02"/>
    <geom type="box" pos="{x} {y} {height / 2}" size="0.03 0.03 {height / 2}"
          rgba="0.25 0.25 0.27 1"/>
    <body pos="{x} {y} {height}" gravcomp="1">
      <joint name="shoulder" class="turn"/>
      <geom type="box" pos="0 {-link / 2} 0.02" size="0.03 {link / 2 + 0.03} 0.02"/>
      <body pos="0 {-link} 0" gravcomp="1">
        <joint name="elbow" class="turn"/>
        <geom type="box" pos="0 {-link / 2} -0.02" size="0.034 {link / 2 + 0.034} 0.02"/>
        <body name="hand" pos="0 {-link} {-height}" gravcomp="1" childclass="tool">
          <joint name="wrist" class="turn"/>
          <joint name="lift" type="slide" axis="0 0 1" armature="2"/>
          <geom type="box" pos="0 0 {(height + quill) / 2 - 0.02}"
                size="0.021 0.021 {(height - quill) / 2 - 0.02}" rgba="0.75 0.04 0.04 1"/>
          {tool}
        </body>
      </body>
    </body>
    {world}
  </worldbody>
  <actuator>
    <position joint="shoulder" class="turn"/>
    <position joint="elbow" class="turn"/>
    <position joint="wrist" class="turn"/>
    <position joint="lift" kp="2600" kv="110"/>
  </actuator>
  {rest}
</mujoco>"""
