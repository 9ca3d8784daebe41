"""Far push: slide a puck across a table of 0.7 × 0.5 m, round a wall that crosses two thirds of it.

The wall runs along x = 0, from the front edge. It stops the hand as well as the puck.
"""

import numpy as np

from farreach.core.task import Array
from farreach.envs.arm import push, robot
from farreach.envs.arm.scene import Scene

_PUCK, _TIP, _WALL = 0.04, 0.03, 0.01  # m: two radii, and half the wall's thickness
_HEIGHT = 0.03  # of the tip's centre
_TABLE = np.array([0.35, 0.25])  # half the sides of the rectangle that the puck's centre can reach
_HAND = _TABLE + _PUCK + _TIP + 0.01  # so that the hand can get behind a puck at the edge
_END = np.array([0.0, _TABLE[1] / 3])  # of the wall
_MARGIN = 0.01  # between a start or goal and the wall
_GAPS = (0.005, 0.04)  # between the tip and the puck at the start
_ARM = robot.Arm(link=0.49, column=(0.0, 0.5))

# Contacts with the wall are a sphere's with a capsule, which cost far less than those of the boxes.
_WORLD = f"""
<geom type="box" pos="0 {(_END[1] - _HAND[1]) / 2} 0.025"
      size="{_WALL} {(_END[1] + _HAND[1]) / 2} 0.025" rgba="0.25 0.25 0.27 1"/>
<geom name="wall" type="capsule" size="{_WALL}" group="3"
      fromto="0 -1 {_HEIGHT} 0 {_END[1]} {_HEIGHT}"/>
<body>
  <joint type="slide" axis="1 0 0" range="{-_TABLE[0]} {_TABLE[0]}" armature="0.3" damping="15"/>
  <joint type="slide" axis="0 1 0" range="{-_TABLE[1]} {_TABLE[1]}" armature="0.3" damping="15"/>
  <geom name="puck" type="cylinder" pos="0 0 0.025" size="{_PUCK} 0.025"/>
  <geom name="core" type="sphere" pos="0 0 {_HEIGHT}" size="{_PUCK}" group="3"/>
</body>"""


def clearance(places: Array) -> Array:
    """From each place to the wall's surface."""
    x, y = np.moveaxis(places - _END, -1, 0)
    gap: Array = np.hypot(x, np.maximum(y, 0)) - _WALL
    return gap


def path(starts: Array, goals: Array) -> Array:
    """The length of the puck's shortest path: straight, or two tangents and an arc at the end."""
    radius = _PUCK + _WALL
    tangents, arc = 0.0, 0.0
    for places in (starts, goals):
        span = np.maximum(np.linalg.norm(places - _END, axis=-1), radius)
        tangents, arc = tangents + np.sqrt(span**2 - radius**2), arc - np.arccos(radius / span)
    first, second = (np.arctan2(*np.moveaxis(each - _END, -1, 0)) for each in (starts, goals))
    arc = arc + np.abs(first - second)
    straight = np.linalg.norm(starts - goals, axis=-1)
    lengths: Array = np.where(arc > 0, tangents + radius * arc, straight)
    return lengths


def _poses(rng: np.random.Generator, count: int) -> Array:
    """The puck anywhere, and the hand beside it."""
    poses: Array = np.empty((0, 5))
    while len(poses) < count:
        puck = rng.uniform(-_TABLE, _TABLE, (count, 2))
        angle, gap = rng.uniform((0, _GAPS[0]), (2 * np.pi, _GAPS[1]), (count, 2)).T
        hand = puck + (_PUCK + _TIP + gap[:, None]) * np.c_[np.cos(angle), np.sin(angle)]
        free = (clearance(puck) > _PUCK + _MARGIN) & (clearance(hand) > _TIP + _MARGIN)
        free &= (abs(hand) < _HAND).all(axis=1) & (path(puck, hand) < _PUCK + _TIP + gap + 1e-9)
        poses = np.concatenate([poses, np.c_[hand, np.full(count, _HEIGHT), puck][free]])
    return poses[:count]


SCENE = Scene(
    mjcf=robot.mjcf(
        height=0.33,
        quill=0.19,
        tool=f'<geom name="tip" type="sphere" size="{_TIP}"/>'
        '<geom type="box" pos="0 0 0.1" size="0.011 0.011 0.1"/>',
        world=robot.camera((0, 0, 0.05), elevation=50, azimuth=0, width=1.0) + _WORLD,
        rest=robot.contacts([("tip", "puck")], friction=1)
        + robot.contacts([("wall", "tip"), ("wall", "core")], friction=0.1),
        arm=_ARM,
    ),
    objects=("puck",),
    start=(0.2, 0.075, _HEIGHT, 0.0, 0.0),
    low=(*-_HAND, _HEIGHT),
    high=(*_HAND, _HEIGHT),
    axes=((0,), (1,)),
    scored=slice(3, 5),
    goals=_poses,
    features=push.features,
    unit="m",
    scale=0.1,
    edges=(0.03, 0.1, 0.25, 0.5, 1.0),
    steps=50,
    unseen=5,
    arm=_ARM,
)
