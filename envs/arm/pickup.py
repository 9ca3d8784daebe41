"""Pickup: in one upright plane, hold a cube at a point in the air, or leave it at one on the table.

A pose is the hand's position, the two fingers' offsets from it, and the cube's x and z.
"""

import numpy as np

from farreach.core.task import Array
from farreach.envs.arm import robot
from farreach.envs.arm.scene import Scene

_CUBE, _FINGER = 0.03, 0.01  # m: half the cube's side, and a finger's radius
_HOLDING, _WIDE = _CUBE + _FINGER, 0.06  # a finger's offset
_SIDEWAYS, _TOP = 0.11, 0.16
_START = (0.0, 0.0, 0.05, _WIDE, _WIDE, 0.0, _CUBE)

# The fingers close across the plane, so that an open hand passes the cube and never knocks it away.
_FINGERS = "".join(
    f"""
<body>
  <joint name="{name}" type="slide" axis="0 {side} 0" armature="0.5"/>
  <geom name="{name}" type="capsule" pos="0 0 0.025" size="{_FINGER} 0.035"/>
</body>"""
    for name, side in (("front", -1), ("back", 1))
)
_WORLD = f"""
<geom name="floor" type="plane" size="1 1 1" group="3"/>
<body>
  <joint type="slide" axis="1 0 0" range="{-_SIDEWAYS - 0.01} {_SIDEWAYS + 0.01}" damping="1"/>
  <joint type="slide" axis="0 0 1" damping="1"/>
  <geom name="cube" type="box" size="{_CUBE} {_CUBE} {_CUBE}" mass="0.2"/>
  <geom name="foot" type="sphere" size="{_CUBE}" group="3"/>
</body>"""


def _goals(rng: np.random.Generator, count: int) -> Array:
    """Three in four are in the hand; the rest lie on the table, with the open hand anywhere."""
    x, z = rng.uniform((-_SIDEWAYS, _CUBE), (_SIDEWAYS, _TOP), (count, 2)).T
    held = rng.random(count) < 0.75
    fingers = np.where(held, _HOLDING, _WIDE)
    cube = np.where(held, x, rng.uniform(-_SIDEWAYS, _SIDEWAYS, count)), np.where(held, z, _CUBE)
    return np.column_stack([x, np.zeros(count), z, fingers, fingers, *cube])


def _features(pose: Array) -> Array:
    hand, cube = pose[:, (0, 2)], pose[:, 5:]
    return np.hstack([np.hstack([hand, cube, cube - hand]) / 0.1, (pose[:, 3:4] - _HOLDING) / 0.02])


SCENE = Scene(
    mjcf=robot.mjcf(
        height=0.32,
        quill=0.07,
        tool=f'<geom type="box" pos="0 0 0.07" size="0.025 0.07 0.014"/>{_FINGERS}',
        world=robot.camera((0, 0, 0.135), elevation=15, azimuth=-35, width=0.38) + _WORLD,
        rest=robot.contacts([("front", "cube"), ("back", "cube"), ("floor", "foot")], friction=1)
        + """
<actuator>
  <position joint="front" kp="650" kv="28"/>
  <position joint="back" kp="650" kv="28"/>
</actuator>""",
    ),
    objects=("cube",),
    start=_START,
    low=(-_SIDEWAYS, 0, _CUBE, _FINGER, _FINGER),
    high=(_SIDEWAYS, 0, _TOP, _WIDE, _WIDE),
    axes=((0,), (2,), (3, 4)),
    scored=slice(5, 7),
    goals=_goals,
    features=_features,
    unit="m",
    scale=0.1,
    edges=(0.03, 0.07, 0.11, 0.18),
    steps=50,
    unseen=3,
)
