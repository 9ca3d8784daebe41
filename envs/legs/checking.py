"""Refuses a description of a body that its own random steps contradict."""

import numpy as np
from scipy.spatial.transform import Rotation

from farreach.core.errors import InputError
from farreach.core.interface.body import Body, Frame, Relabelling
from farreach.core.task import Array

_AGREEMENT = 0.5  # the least correlation between a rate and the change that it should make
_BETTER = 0.05  # by which another frame must correlate more, to be taken for the true one
_STILL = 0.05  # of the widest axis: one that changes less tells nothing
_UNLIKE = 0.2  # of a sense's changes: how much less a model may explain on the relabelled body
_PACE = 30  # the factor by which a pace may differ from the moves of random actions


def require_true(name: str, body: Body, before: Array, actions: Array, after: Array) -> None:
    """For steps that lead from rows of `before` to those of `after`. The first is from a reset."""

    def refuse(key: str, fault: str) -> InputError:
        value = getattr(body, key)
        shown = "" if isinstance(value, Relabelling) else f"={np.array(value).tolist()}"
        return InputError(f"task.body.{key}{shown} does not fit {name}: {fault}.")

    quaternions = np.vstack([before, after])[:, body.orientation]
    # A reset may add its noise to the quaternion, which the first step then normalises.
    if not np.allclose(np.linalg.norm(after[:, body.orientation], axis=1), 1, atol=0.05):
        raise refuse("orientation", "those four are no unit quaternion")
    if np.square(quaternions[0, 1:3]).sum() > 0.25:
        raise refuse("orientation", "the body would begin on its side or back. Give w first")
    first, second = (Rotation.from_quat(q, scalar_first=True) for q in np.split(quaternions, 2))
    moves = (after - before)[:, [*body.position, body.height]]
    changes = {"velocity": moves, "spin": (second * first.inv()).as_rotvec()}
    for key, change in changes.items():

        def agreement(frame: Frame, key: str = key, change: Array = change) -> Array:
            rates = [each[:, getattr(body, key)] for each in (before, after)]
            if frame == "body":
                rates = [first.apply(rates[0]), second.apply(rates[1])]
            return _agreement(rates[0] + rates[1], change)

        frame: Frame = getattr(body, f"{key}_frame")
        own, other = agreement(frame), agreement("body" if frame == "world" else "world")
        if other.min() > max(own.min() + _BETTER, _AGREEMENT):
            raise refuse(f"{key}_frame", f"its {key} fits the other frame better")
        if key == "velocity" and own[:2].min() >= _AGREEMENT > own[2]:
            raise refuse("height", "it does not change as the last of task.body.velocity says")
        if own.min() < _AGREEMENT:
            what = "position" if key == "velocity" else "orientation, whose w comes first,"
            raise refuse(key, f"task.body.{what} does not change as it says")
    usual = np.linalg.norm(moves[:, :2], axis=1).mean()
    if body.pace > _PACE * usual or _PACE * body.pace < usual:
        raise refuse("pace", f"random actions move it by {usual:.2g} in a step")
    if set(body.senses) & {*body.position}:
        raise refuse("senses", "they hold its position, so a gait would not serve elsewhere")
    for key in ("turn", "mirror"):
        relabelling = getattr(body, key)
        if relabelling and not _alike(relabelling, before, actions, after, body):
            raise refuse(key, "the body, relabelled so, would answer its actions differently")


def _agreement(rates: Array, changes: Array) -> Array:
    """The cosine between them over all steps, for each axis."""
    sizes = np.linalg.norm(changes, axis=0)
    cosines = (rates * changes).sum(axis=0) / (np.linalg.norm(rates, axis=0) * sizes).clip(1e-12)
    still = (sizes <= _STILL * sizes.max()) & (
        rates.std(axis=0) <= _STILL * rates.std(axis=0).max()
    )
    return np.where(still, 1.0, cosines)


def _alike(own: Relabelling, before: Array, actions: Array, after: Array, body: Body) -> bool:
    """Whether a linear model of the senses' changes holds as well for the relabelled steps."""
    (order, signs), (action_order, action_signs) = own.tables()
    senses, changes = before[:, body.senses], (after - before)[:, body.senses]
    ones = np.ones((len(senses), 1))
    plain = np.hstack([senses, actions, ones]), changes
    turned = np.hstack([signs * senses[:, order], action_signs * actions[:, action_order], ones])
    weights = np.linalg.lstsq(*plain, rcond=1e-4)[0]
    errors = [(x @ weights - y) ** 2 for x, y in (plain, (turned, signs * changes[:, order]))]
    sizes = np.maximum(changes.var(axis=0), changes.var(axis=0)[order]).clip(1e-12)
    return bool(((errors[1] - errors[0]).mean(axis=0) / sizes).mean() < _UNLIKE)
