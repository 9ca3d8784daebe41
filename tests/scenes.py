"""Small MuJoCo scenes as tasks, and what a test does with them."""

import numpy as np

from farreach.actors.evaluation import idle, play
from farreach.config.load import load_experiment


def scene_task(folder, xml, **keys):
    """By state, with the site `tip` as its goal, unless the keys say otherwise."""
    (folder / "scene.xml").write_text(xml)
    keys = {"mjcf": str(folder / "scene.xml"), "goal_site": "tip", "observation": "state"} | keys
    return load_experiment("scene", {"task": keys}).build_task()


def between(joint, low, high):
    return {"joint": joint, "low": low, "high": high}


def pairs_of(task, count=4):
    return task.training_pairs(np.random.default_rng(0), count)


def idle_drift(task, pairs):
    """The farthest that the goal's point comes from its start, in any episode of doing nothing."""
    points, simulation = [], task.simulate(len(pairs))
    outcomes = play(
        simulation, task.scoring, pairs, idle(task.spec), 0, lambda view: points.append(view.state)
    )
    assert not outcomes.unstable.any()
    return np.linalg.norm(np.array(points) - points[0], axis=-1).max()
