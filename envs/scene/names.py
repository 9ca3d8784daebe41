"""Finds the parts of a scene by name, and names them in messages."""

import difflib

import mujoco

from farreach.core.errors import InputError

_LISTED = 8  # names in a message


def find(model: mujoco.MjModel, kind: str, name: str, key: str) -> int:
    """The index of a `body`, `site`, `joint`, `geom`, `camera` or `keyframe` that `key` names."""
    names = _names(model, kind)
    if name and name in names:
        return names.index(name)
    nearest = difflib.get_close_matches(name, filter(None, names), _LISTED, cutoff=0)
    remedy = f"It has {', '.join(map(repr, nearest))}" if nearest else "Name one in the XML"
    more = " and more" if len(nearest) < sum(map(bool, names)) else ""
    raise InputError(f"{key}: the scene has no {kind} {name!r}. {remedy}{more}.")


def label(model: mujoco.MjModel, kind: str, index: int) -> str:
    name = _names(model, kind)[index]
    return f"{kind} {name!r}" if name else f"unnamed {kind} number {index}"


def _names(model: mujoco.MjModel, kind: str) -> list[str]:
    """MuJoCo keeps names as the file's bytes, and its own look-ups fail on any but UTF-8."""
    short = {"joint": "jnt", "camera": "cam", "keyframe": "key"}.get(kind, kind)
    starts = getattr(model, f"name_{short}adr")
    return [model.names[at:].partition(b"\0")[0].decode(errors="replace") for at in starts]
