"""Finds the parts of a scene by name or number, and names them in messages."""

import difflib

import mujoco
import numpy as np

from farreach.core.errors import InputError

_LISTED = 8  # names in a message


def find(model: mujoco.MjModel, kind: str, name: str, key: str) -> int:
    """The index of a `body`, `site`, `joint`, `geom`, `camera` or `keyframe` that `key` gives.

    A part answers to its name, and to its number. A body's only joint answers to the body's name.
    """
    names = _names(model, kind)
    known = {str(index): index for index in range(len(names))}
    if kind == "joint":
        bodies = _names(model, "body")
        known |= {bodies[b]: model.body_jntadr[b] for b in np.flatnonzero(model.body_jntnum == 1)}
    known |= {own: index for index, own in enumerate(names)}
    if name and name in known:
        return int(known[name])
    # Each part once, by the last that it answers to.
    handles = {index: handle for handle, index in known.items() if handle}
    nearest = difflib.get_close_matches(name, handles.values(), len(handles) or 1, cutoff=0)
    listed = [each if each.isdigit() else repr(each) for each in sorted(nearest, key=str.isdigit)]
    more = " and more" if len(listed) > _LISTED else ""
    raise InputError(
        f"{key}: the scene has no {kind} {name!r}. "
        f"It has {', '.join(listed[:_LISTED]) or 'none'}{more}."
    )


def label(model: mujoco.MjModel, kind: str, index: int) -> str:
    if name := _names(model, kind)[index]:
        return f"{kind} {name!r}"
    if kind == "joint":
        return f"joint number {index} of the {label(model, 'body', model.jnt_bodyid[index])}"
    return f"unnamed {kind} number {index}"


def _names(model: mujoco.MjModel, kind: str) -> list[str]:
    """MuJoCo keeps names as the file's bytes, and its own look-ups fail on any but UTF-8."""
    short = {"joint": "jnt", "camera": "cam", "keyframe": "key", "equality": "eq"}.get(kind, kind)
    starts = getattr(model, f"name_{short}adr")
    return [model.names[at:].partition(b"\0")[0].decode(errors="replace") for at in starts]
