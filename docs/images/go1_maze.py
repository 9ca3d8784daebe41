"""Draws go1-maze.gif: the first episode of the farthest bin, whatever its outcome.

python benchmarks/legs.py runs/legs go1 go1-maze --menagerie mujoco_menagerie
python docs/images/go1_maze.py runs/legs/go1-maze-0
"""

import argparse

import numpy as np
from gif import write_gif
from PIL import Image

from farreach.actors.evaluation import play, select
from farreach.analysis.figures.video import frame
from farreach.analysis.pages.maze_sections import Route
from farreach.analysis.pages.walk_section import Walk, walk_frame
from farreach.config.stored import Stored
from farreach.rundir import checkpoints
from farreach.rundir.run import Run
from farreach.trained.evaluator import Evaluator

SLOW, SKIP, FAST_SKIP = 96, 2, 14  # steps at the true speed; and steps a frame, then and after

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Run)
run = parser.parse_args().run
evaluator = Evaluator(Stored(run).experiment())
evaluator.policy.load(checkpoints.require_newest(run.path).learner.policy_weights)
task, trial = evaluator.task, evaluator.trial(100)
pair, (simulation, render) = select(trial.groups[-1], slice(1)), task.drawn(0)
places, pictures = [], {}


def watch(view):
    if len(places) % (SKIP if len(places) < SLOW else FAST_SKIP) == 0:
        pictures[len(places)] = render()
    places.append(view.state[0])


outcome = play(simulation, task.scoring, pair, evaluator.policy.towards, trial.reset_seed, watch)
pictures[len(places) - 1] = render()
route = Route(np.array(places), pair.goal[0], pair.distance[0], outcome.success[0], np.empty(0))
walk = Walk(route, np.empty(0), np.empty(0), task.floor_plan(), task.cell, task.scoring.threshold)
near, far = task.scoring.train_radius, route.distance
title = f"Trained on goals within {near:g} m. This one is {far:.0f} m away."
frames = []
for step, picture in pictures.items():
    speed = "" if step < SLOW else f", at {FAST_SKIP // SKIP} times the speed"
    status = f"{step * task.robot.seconds:.0f} s{speed}"
    plan = walk_frame(walk, step)[::-1]  # with y upwards, as the camera has it
    frames.append(Image.fromarray(frame([picture, plan], title, status)))
write_gif("go1-maze.gif", frames, 1000 * SKIP * task.robot.seconds, 110, Image.Quantize.MAXCOVERAGE)
