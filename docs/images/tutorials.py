"""Draws the tutorials' pictures, from the runs that the tutorials make.

python docs/images/tutorials.py runs/first runs/seeds runs/arm
"""

import argparse
import base64
import io
import tempfile
from pathlib import Path

from PIL import Image, ImageSequence

import farreach
from farreach.analysis.figures.canvas import styled
from farreach.analysis.pages.page import Page
from farreach.config.stored import Stored
from farreach.reporting.comparing import compare, members
from farreach.reporting.run_page import report_page
from farreach.rundir import finished

HERE = Path(__file__).parent


def draw(page: Page, name: str, *beginnings: str) -> None:
    """The page's plots whose descriptions begin so, side by side."""
    panels = [at for part in page.chapters.values() for each in part for at in each.panels]
    tiles = []
    for words in beginnings:
        panel = next(at for at in panels if at.description.startswith(words))
        with styled():
            panel.image.figure.savefig(content := io.BytesIO(), format="png", dpi=130)
        tiles.append(Image.open(content))
    sheet = Image.new("RGB", (len(tiles) * tiles[0].width, tiles[0].height), "white")
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index * tile.width, 0))
    sheet.save(HERE / name, optimize=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("first", type=farreach.Run)
parser.add_argument("seeds", type=Path)
parser.add_argument("arm", type=farreach.Run)
arguments = parser.parse_args()
run = arguments.first

weights = finished.weights(run).learner.policy_weights
report = report_page(run, Stored(run).experiment(), weights, run.evaluation, True, None)
draw(report, "distance-maps.png", "Learned distance to one", "True distance (m) to one")
comparison = compare(members(arguments.seeds), None, None)[0]
draw(comparison, "two-seeds.png", "Success at 32-64 m by environment")

with tempfile.TemporaryDirectory() as folder:
    farreach.evaluate(run, {"evaluation.episodes": 20}, video=Path(folder, "far.gif"))
    frames = [at.convert("RGB") for at in ImageSequence.Iterator(Image.open(f"{folder}/far.gif"))]
short = frames[::3]  # three times as fast, and so a third of the size
short[0].save(HERE / "far-goals.gif", save_all=True, append_images=short[1:], duration=60, loop=0)

run = arguments.arm
weights = finished.weights(run).learner.policy_weights
report = report_page(run, Stored(run).experiment(), weights, run.evaluation, True, None)
draw(report, "own-arm-error.png", "Error (cm) through time")
film = base64.b64decode(report.chapters["Behaviour"][0].panels[0].image.partition(",")[2])
first, *rest = (at.convert("RGB") for at in ImageSequence.Iterator(Image.open(io.BytesIO(film))))
first.save(HERE / "own-arm.gif", save_all=True, append_images=rest, duration=120, loop=0)
