"""Lets Gymnasium-Robotics' Fetch, hand and kitchen tasks run under MuJoCo 4.

They assert that a joint's type, a NumPy integer, is `in` a tuple of MuJoCo's enums, and in MuJoCo 4
the two no longer compare equal that way round.
"""

import importlib
import sys
from types import SimpleNamespace

import mujoco
import numpy as np

PACKAGE = "gymnasium_robotics"


def mend_joint_types() -> None:
    """Gives their one module that does so plain integers, if the package is in use and needs it."""
    hinge = mujoco.mjtJoint.mjJNT_HINGE
    if PACKAGE not in sys.modules or np.int32(int(hinge)) in (hinge,):
        return
    theirs = vars(importlib.import_module(f"{PACKAGE}.utils.mujoco_utils"))
    types = {name: int(value) for name, value in mujoco.mjtJoint.__members__.items()}
    if theirs.get("mujoco") is mujoco:
        theirs["mujoco"] = SimpleNamespace(**vars(mujoco) | {"mjtJoint": SimpleNamespace(**types)})
