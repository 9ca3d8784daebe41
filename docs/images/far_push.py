"""Draws far-push.gif: the evaluation's longest pushes, one a domain, whatever their outcome.

farreach train push-far method=pa-cqm --out runs/push-far
python docs/images/far_push.py runs/push-far
"""

import argparse

from gif import write_gif
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from farreach.actors.evaluation import play, select
from farreach.analysis.figures.canvas import INK
from farreach.config.stored import Stored
from farreach.rundir import checkpoints
from farreach.rundir.run import Run
from farreach.trained.evaluator import Evaluator

SIDE, SMALL, GAP, TOP = 192, 96, 8, 34  # pixels: of a view, of a goal, between and above them
SKIP = 2  # steps a frame

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Run)
run = parser.parse_args().run
evaluator = Evaluator(Stored(run).experiment())
evaluator.policy.load(checkpoints.require_newest(run.path).learner.policy_weights)
task, trial = evaluator.task, evaluator.trial(evaluator.config.episodes)
far, farthest = trial.groups[-1], run.evaluation["bins"][-1]
pairs = select(far, far.distance.argsort()[::-1][: len(evaluator.shown_domains)])
font = ImageFont.truetype(str(findfont("DejaVu Sans")), 15)


def episode(row, domain):
    views, simulation = [], task.simulate(len(pairs), domain)
    towards, seed = evaluator.policy.towards, trial.reset_seed
    ends = play(simulation, task.scoring, pairs, towards, seed, views.append)
    pictures = [view.observation[row] for view in views[: ends.steps[row] + 1]]
    return pictures, simulation.desired()[row], ends.success[row]


def enlarged(picture, side):
    return Image.fromarray(picture).resize((side, side), Image.Resampling.NEAREST)


def frame(step):
    sheet = Image.new("RGB", (len(pairs) * (SIDE + GAP) - GAP, TOP + SIDE + GAP + SMALL), "white")
    draw, below = ImageDraw.Draw(sheet), TOP + SIDE + GAP
    title = (
        f"Trained on pushes within {task.scoring.train_radius:g} m, from pictures of "
        f"{task.spec.domains} sceneries. In new ones, it makes {farthest['successes']} of "
        f"{farthest['episodes']} pushes of over {farthest['low']:g} m."
    )
    draw.text((0, 6), title, INK, font)
    for row, (pictures, goal, success) in enumerate(episodes):
        left, ended = row * (SIDE + GAP), step >= len(pictures) - 1
        sheet.paste(enlarged(pictures[min(step, len(pictures) - 1)], SIDE), (left, TOP))
        sheet.paste(enlarged(goal, SMALL), (left, below))
        outcome = ("Reached" if success else "Missed") * ended
        words = f"The goal,\n{pairs.distance[row]:.2f} m off\n\n{outcome}"
        draw.text((left + SMALL + GAP, below + GAP), words, INK, font)
    return sheet


episodes = [episode(row, domain) for row, domain in enumerate(evaluator.shown_domains)]
longest = max(len(pictures) for pictures, _, _ in episodes)
frames = [frame(step) for step in range(0, longest + SKIP, SKIP)]
write_gif("far-push.gif", frames, 80, 255)
