"""Trains bodies with legs, and tabulates every run that is scored in a folder.

    pip install gymnasium-robotics ogbench
    python benchmarks/legs.py runs/legs --menagerie mujoco_menagerie       # every row
    python benchmarks/legs.py runs/legs ant:0 umaze medium                 # some, or one seed

A row is scored on the pairs of `evaluation.seed=0`, but without the random policy and the steps
after a success, which cost a robot as much as its training. The table is the folder's
`results.json`. A row that takes another's gait needs that one first.
"""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from farreach.actors.evaluation import run_episodes
from farreach.analysis.measures.intervals import wilson
from farreach.config.load import load_experiment
from farreach.config.stored import Stored
from farreach.core.policy import Behaviour
from farreach.core.task import Array
from farreach.deploy.training.driver import drive
from farreach.learners.base.agent import tensor
from farreach.rundir import checkpoints
from farreach.rundir.results import row, table, write_results
from farreach.rundir.run import Run
from farreach.trained.evaluator import Evaluator

PAIRS = 100
UNSCORED = {"evaluation.episodes": 1, "evaluation.interim": 0, "evaluation.critic_batch": 8}


@dataclass(frozen=True)
class Row:
    preset: str
    keys: dict[str, Any] = field(default_factory=dict)
    seeds: int = 1
    robot: str | None = None  # a file in the Menagerie, or among the examples
    gait: str | None = None  # the row that gives it
    bins: int = 0  # how many of the farthest are scored; 0 for all
    straight: bool = False  # also score its gait, steered by the straight line to the goal


GO1, DOG = "unitree_go1/scene.xml", str(Path(__file__).parents[1] / "examples/dog.xml")
SHORT, SHORTER = {"budget.updates": 8000}, {"budget.updates": 5000}  # than their presets
ROWS = {
    "ant": Row("ant", seeds=3),
    "ant-maze": Row("ant-maze", seeds=2, straight=True),
    "umaze": Row("gym-legs", {"task.gym_id": "AntMaze_UMaze-v5"}),
    "medium": Row("gym-legs", {"task.gym_id": "AntMaze_Medium-v5"} | SHORT, gait="umaze"),
    "go1": Row("scene-legs", robot=GO1, bins=1),
    "spot": Row("scene-legs", SHORTER, robot="boston_dynamics_spot/scene.xml", bins=1),
    "motors": Row("scene-legs", SHORTER, robot=DOG, bins=1),
    "go1-maze": Row("scene-legs", {"task.maze": "horns"}, robot=GO1, gait="go1", bins=1),
    "op3": Row("scene-legs", {"budget.updates": 120_000}, robot="robotis_op3/scene.xml"),
    "point-origin": Row("point-maze", {"task.resets": "origin", "budget.updates": 10000}, seeds=3),
    "ant-origin": Row("ant-maze", {"task.resets": "origin"}),
}


def train(folder: Path, menagerie: Path, name: str, seed: int) -> None:
    """And scores. The process must be new, since its whole time counts."""
    own, out = ROWS[name], folder / f"{name}-{seed}"
    keys = own.keys | UNSCORED | {"runtime": "inline", "seed": seed}
    keys |= {"task.mjcf": str(menagerie / own.robot)} if own.robot else {}
    keys |= {"agent.controller_from": str(folder / f"{own.gait}-0")} if own.gait else {}
    run = drive(load_experiment(own.preset, keys), out, resume=False, report=False)
    assert run.evaluation
    cost = {key: run.evaluation[key] for key in ("updates", "env_steps")}
    cost["cpu_minutes"] = time.process_time() / 60
    (out / "score.json").write_text(json.dumps({"cost": cost, "endings": score(run, name)}))


def score(run: Run, name: str) -> dict[str, dict[str, dict[str, int]]]:
    """How many episodes ended in each way, by who steered and by the bin's upper edge."""
    evaluator, own = Evaluator(Stored(run).experiment()), ROWS[name]
    evaluator.policy.load(checkpoints.require_newest(run.path).learner.policy_weights)
    task, trial = evaluator.task, evaluator.trial(PAIRS)

    def straight(goals: Array) -> Behaviour:
        @torch.no_grad()
        def act(observations: Array) -> Array:
            line = tensor(goals - observations[:, :2])
            gait = evaluator.policy.controller.low_level
            return gait.walk(tensor(observations), line / line.norm(dim=1, keepdim=True)).numpy()

        return act

    steerings = {name: evaluator.policy.towards}
    steerings |= {f"{name}, straight line": straight} if own.straight else {}
    edges = ["all"] if task.scoring.terms else trial.edges[1:]
    found: dict[str, dict[str, dict[str, int]]] = {who: {} for who in steerings}
    for who, steering in steerings.items():
        for edge, pairs in list(zip(edges, trial.groups, strict=True))[-own.bins :]:
            endings = run_episodes(task, 0, [pairs], steering, trial.reset_seed).endings("fall")
            causes = ("success", "fall", "clock", "unstable")
            found[who][str(edge)] = {cause: int((endings == cause).sum()) for cause in causes}
    return found


def tabulate(folder: Path) -> None:
    rows, hardware = [], set()
    for name, own in ROWS.items():
        runs = [folder / f"{name}-{seed}" for seed in range(own.seeds)]
        runs = [run for run in runs if (run / "score.json").exists()]
        if not (scores := [json.loads((run / "score.json").read_text()) for run in runs]):
            continue
        machines = {json.loads((run / "run.json").read_text())["hardware"] for run in runs}
        hardware |= machines
        for who, bins in scores[0]["endings"].items():
            for edge in bins:
                counts = [each["endings"][who][edge] for each in scores]
                totals = {cause: sum(each[cause] for each in counts) for cause in counts[0]}
                pooled = totals.pop("success") / (PAIRS * len(counts))
                rows.append(
                    row(who, "success", [pooled], None if edge == "all" else float(edge))
                    # Seeds share their pairs, so each pair counts once.
                    | {"interval": np.round(wilson(pooled * PAIRS, PAIRS), 4).tolist()}
                    | {"seeds": len(counts), "successes": [each["success"] for each in counts]}
                    | {"failures": totals}
                )
        rows += [row(name, key, [at["cost"][key] for at in scores]) for key in scores[0]["cost"]]
        rows[-1]["hardware"] = "; ".join(sorted(machines))  # of its CPU time
    write_results(folder, "legs", "; ".join(sorted(hardware)), rows, pairs=PAIRS)
    print(table(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=f"of {', '.join(ROWS)}")
    parser.add_argument("--menagerie", type=Path, default=Path("mujoco_menagerie"))
    given = parser.parse_intermixed_args()
    wanted = [
        (name, seed)
        for name, _, one in (each.partition(":") for each in given.rows)
        for seed in ([int(one)] if one else range(ROWS[name].seeds))
        if not (given.folder / f"{name}-{seed}/score.json").exists()
    ]
    if len(wanted) == 1:
        train(given.folder, given.menagerie, *wanted[0])
    else:
        for name, seed in wanted:
            words = given.folder, f"{name}:{seed}", "--menagerie", given.menagerie
            subprocess.run([sys.executable, __file__, *words], check=True)
    tabulate(given.folder)
