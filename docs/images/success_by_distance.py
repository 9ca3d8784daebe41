"""Redraws the README's picture from a finished run, with the report's own code.

farreach train point-maze --out runs/demo
python docs/images/success_by_distance.py runs/demo
"""

import argparse
from pathlib import Path

from farreach.analysis.figures.canvas import styled
from farreach.analysis.figures.plots import run_success
from farreach.rundir.run import Run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path)
evaluation = Run(parser.parse_args().run).evaluation
if evaluation is None:
    parser.error("that run has not finished")
with styled():
    figure = run_success(evaluation, evaluation["method"])
    figure.savefig(Path(__file__).with_name("success-by-distance.png"), dpi=240)
