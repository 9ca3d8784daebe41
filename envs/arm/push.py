"""Push: slide a puck from the centre to a point in a rectangle of 0.3 × 0.2 m."""

import numpy as np

from farreach.core.task import Array
from farreach.envs.arm import robot
from farreach.envs.arm.scene import Scene

_PUCK, _TIP = 0.04, 0.03  # m, radii
_HEIGHT = 0.03  # of the tip's centre
_START = (0.0, 0.075, _HEIGHT, 0.0, 0.0)

# The puck runs on two damped slides, which costs far less than friction with the table.
_WORLD = f"""
<body>
  <joint type="slide" axis="1 0 0" range="-0.16 0.16" armature="0.3" damping="15"/>
  <joint type="slide" axis="0 1 0" range="-0.11 0.11" armature="0.3" damping="15"/>
  <geom name="puck" type="cylinder" pos="0 0 0.025" size="{_PUCK} 0.025"/>
</body>"""


def _goals(rng: np.random.Generator, count: int) -> Array:
    """The picture shows the hand too, anywhere in 0.2 × 0.1 m that is clear of the puck."""
    puck = rng.uniform((-0.15, -0.1), (0.15, 0.1), (count, 2))
    hand, overlap = puck.copy(), np.ones(count, bool)
    while overlap.any():
        hand[overlap] = rng.uniform((-0.1, -0.05), (0.1, 0.05), (overlap.sum(), 2))
        overlap = np.linalg.norm(hand - puck, axis=1) < _PUCK + _TIP
    return np.column_stack([hand, np.full(count, _HEIGHT), puck])


def features(pose: Array) -> Array:
    hand, puck = pose[:, :2], pose[:, 3:]
    return np.hstack([hand / 0.1, puck / 0.1, (puck - hand) / 0.1])


SCENE = Scene(
    mjcf=robot.mjcf(
        height=0.33,
        quill=0.19,
        tool=f'<geom name="tip" type="sphere" size="{_TIP}"/>'
        '<geom type="box" pos="0 0 0.1" size="0.011 0.011 0.1"/>',
        world=robot.camera((0, 0.02, 0.075), elevation=42, azimuth=0, width=0.49) + _WORLD,
        rest=robot.contacts([("tip", "puck")], friction=1),
    ),
    objects=("puck",),
    start=_START,
    low=(-0.18, -0.13, _HEIGHT),
    high=(0.18, 0.13, _HEIGHT),
    axes=((0,), (1,)),
    scored=slice(3, 5),
    goals=_goals,
    features=features,
    unit="m",
    scale=0.1,
    edges=(0.04, 0.08, 0.12, 0.19),
    steps=50,
    unseen=5,
)
