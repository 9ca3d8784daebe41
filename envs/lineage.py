"""The way up a model's tree of bodies."""

import mujoco


def lineage(model: mujoco.MjModel, body: int) -> list[int]:
    """The body, its parent and so on, up to and including the world."""
    bodies = [body]
    while bodies[-1]:
        bodies.append(model.body_parentid[bodies[-1]])
    return bodies
