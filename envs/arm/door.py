"""Door: catch the handle with a hook, and pull the door open to an angle of up to 0.83 rad."""

import numpy as np

from farreach.core.task import Array
from farreach.envs.arm import robot
from farreach.envs.arm.scene import Scene

_HINGE = np.array([-0.16, 0.1])
_GRIP = np.array([0.21, -0.04])  # in the door's frame: between the panel and the handle's bar
_OPEN = 0.83  # rad
_CAUGHT = 0.09  # m: the hook's height when it is behind the bar
_START = (0.05, 0.06, 0.17, 0.0)  # just above the handle

_WORLD = f"""
<geom type="box" pos="-0.01 0.17 0.08" size="0.16 0.05 0.08" rgba="0.3 0.28 0.27 1"/>
<body pos="{_HINGE[0]} {_HINGE[1]} 0">
  <joint axis="0 0 -1" range="0 0.9" armature="0.03" damping="0.6" frictionloss="0.05"/>
  <geom name="panel" type="box" pos="0.15 0.005 0.08" size="0.15 0.012 0.078"/>
  <geom name="bar" type="box" pos="0.2 -0.085 0.1" size="0.1 0.01 0.03"/>
  <geom name="left" type="box" pos="0.11 -0.04 0.1" size="0.01 0.035 0.03"/>
  <geom name="right" type="box" pos="0.29 -0.04 0.1" size="0.01 0.035 0.03"/>
</body>"""
_DOOR = ("panel", "bar", "left", "right")


def grip(angle: Array) -> Array:
    """Where the hook is (count, 3) when it holds the door at `angle`."""
    along, out = _GRIP
    cos, sin = np.cos(angle), np.sin(angle)
    x, y = along * cos + out * sin, out * cos - along * sin
    return np.column_stack([x + _HINGE[0], y + _HINGE[1], np.full_like(angle, _CAUGHT)])


def _goals(rng: np.random.Generator, count: int) -> Array:
    angle = rng.uniform(0, _OPEN, count)
    return np.column_stack([grip(angle), angle])


def _features(pose: Array) -> Array:
    hand, angle = pose[:, :3], pose[:, 3]
    return np.column_stack([(hand - _START[:3]) / 0.1, (hand - grip(angle)) / 0.05, angle / 0.3])


SCENE = Scene(
    mjcf=robot.mjcf(
        height=0.4,
        quill=0.09,
        tool='<geom name="hook" type="capsule" pos="0 0 0.05" size="0.016 0.05"/>'
        '<geom type="box" pos="0 0 0.1" size="0.035 0.03 0.02"/>',
        world=robot.camera((-0.01, 0.03, 0.15), elevation=42, azimuth=-12, width=0.5) + _WORLD,
        rest=robot.contacts([("hook", part) for part in _DOOR], friction=0.3),
    ),
    objects=_DOOR,
    start=_START,
    low=(-0.08, -0.13, _CAUGHT),
    high=(0.1, 0.07, 0.19),
    axes=((0,), (1,), (2,)),
    scored=slice(3, 4),
    goals=_goals,
    features=_features,
    unit="rad",
    scale=0.3,
    edges=(0.1, 0.35, 0.6, _OPEN),
    steps=100,
    unseen=6,
)
