"""Chooses the pose in which a robot stands: a keyframe, the file's own pose, or a crouch."""

import copy
from collections.abc import Iterator

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.divergence import divergences
from farreach.envs.legs.anatomy import Anatomy, close_loops, require_anatomy
from farreach.envs.legs.stance import Stance

UPRIGHT = 0.6  # the cosine of the tilt past which a body has fallen
LOWEST = 0.5  # of the hips' height, below which it has too
_CROUCH, _BIPED_CROUCH = 0.3, 0.1  # of the height on straight legs
_TRIAL = 1.0  # s for which a pose is held


def find_stance(
    anatomy: Anatomy, floor: int, place: Array, keyframe: str | None
) -> tuple[Stance, str]:
    """The first pose that stands at this (x, y), and in words where it comes from."""
    for qpos, source in _written(anatomy.model, keyframe):
        qpos[anatomy.base_pose[:2]] = place
        for stance, words in _variants(Stance(anatomy, floor, qpos), source):
            if stance.feet and stance.allowed and _stands(stance):
                return stance, words
    tried = f"task.keyframe={keyframe}" if keyframe else "any keyframe, as written or crouched"
    raise InputError(
        f"The robot of task.mjcf does not stand on its feet for {_TRIAL:g} s in {tried}. Add a "
        "<keyframe> in which it stands, and see that its feet collide and its actuators carry it."
    )


def hold(anatomy: Anatomy, targets: Array) -> Array:
    """The controls, and then the activations, that ask for rows of these joint values."""
    model = anatomy.model
    drive = np.zeros((*targets.shape[:-1], model.nu + model.na))
    for place, each in enumerate(anatomy.drives):
        wanted = each.slope * each.gear * targets[..., place, None] + each.offset
        drive[..., np.r_[each.targets, each.lagging]] = wanted
    return drive


def _written(model: mujoco.MjModel, keyframe: str | None) -> Iterator[tuple[Array, str]]:
    names = [model.key(at).name or str(at) for at in range(model.nkey)]
    chosen = [at for at, name in enumerate(names) if keyframe in (None, name, str(at))]
    if keyframe is not None and not chosen:
        raise InputError(
            f"task.keyframe: task.mjcf has no keyframe {keyframe!r}. "
            f"It has {', '.join(names) or 'none'}."
        )
    for at in sorted(chosen, key=lambda at: not names[at].lower().startswith(("home", "stand"))):
        yield model.key_qpos[at].copy(), f"the keyframe {names[at]}"
    if keyframe is None:
        yield model.qpos0.copy(), "the pose as written"


def _variants(stance: Stance, source: str) -> Iterator[tuple[Stance, str]]:
    if stance.bent:
        yield stance, source
    if stance.feet:
        share = _CROUCH if len(stance.feet) > 2 else _BIPED_CROUCH
        yield stance.at(stance.crouched(share)), f"a crouch from {source}"
    yield stance.at(stance.inward()), f"{source}, moved inside the joints' limits"


def _stands(stance: Stance) -> bool:
    """On one foot or two, a body need not stand by itself."""
    if len(stance.feet) <= 2:
        return True
    model = copy.copy(stance.anatomy.model)
    anatomy = close_loops(require_anatomy(model), stance.qpos, stance.height)
    data = mujoco.MjData(model)
    data.qpos = stance.qpos
    data.ctrl, data.act = np.split(hold(anatomy, stance.targets), [model.nu])
    mujoco.mj_step(model, data, round(_TRIAL / model.opt.timestep))
    (*_, sunk), turned = (data.qpos - stance.qpos)[anatomy.base_pose[:3]], np.zeros(3)
    mujoco.mju_subQuat(turned, *(at[anatomy.base_pose[3:]] for at in (data.qpos, stance.qpos)))
    level = np.linalg.norm(turned) < 0.3 and -sunk < 0.3 * stance.height
    return bool(level and not divergences(data))
