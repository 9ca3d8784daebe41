"""The way up a model's tree of bodies."""

import mujoco


def lineage(model: mujoco.MjModel, body: int) -> list[int]:
    """The body, its parent and so on, up to and including the world."""
    return [body, *lineage(model, model.body_parentid[body])] if body else [0]
