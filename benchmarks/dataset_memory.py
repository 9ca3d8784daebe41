"""The peak memory of a run on a data set of the usual size, and on one ten times as large.

States and actions have two coordinates each. So a row of replay is as small as any, and whatever
else is kept for each row shows most. Linux only.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from farreach.core import machine
from farreach.core.scratch import scratch_folder
from farreach.rundir.results import row, table, write_results

sys.path.append(str(Path(__file__).parents[1]))
from tests.datasets import save_d4rl, save_minari, walks

SIZES = (1_000_000, 10_000_000)
WRITERS = {  # with the steps of an episode; Minari takes minutes to write ten thousand episodes
    "a.hdf5": (save_d4rl, 1000),
    "minari-v0": (save_minari, 10_000),
    "a.npz": (lambda path, arrays: np.savez(path, **arrays), 1000),
}


def train(data: Path) -> None:
    """In a process of its own, which holds the driver, the shards and the learner."""
    from farreach.config.load import load_experiment
    from farreach.deploy.training.driver import drive
    from farreach.deploy.training.plan import make_plan

    keys = {"task.dataset": str(data), "runtime": "inline", "learners.device": "cpu"}
    experiment = load_experiment("dataset", keys | {"budget.updates": 5})
    drive(experiment, data.with_name("run"), resume=False, report=False)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    replay = make_plan(experiment).shard_bytes * experiment.config.replay.shards
    print(json.dumps({"peak_mib": peak / 2**20, "replay_mib": replay / 2**20}))


def measure(name: str, steps: int, parent: Path) -> dict[str, float]:
    with scratch_folder(str(parent)) as folder:
        write, length = WRITERS[name]
        write(folder / name, walks(steps // length, length))
        command = [sys.executable, __file__, "--train", folder / name]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.train:
        train(arguments.folder)
        sys.exit()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in WRITERS:
        kind = name.removeprefix("a.").removesuffix("-v0")
        small, large = (measure(name, steps, arguments.folder) for steps in SIZES)
        for steps, figures in zip(SIZES, (small, large), strict=True):
            rows += [row(kind, metric, [value], steps) for metric, value in figures.items()]
        peak, replay = (large[metric] - small[metric] for metric in ("peak_mib", "replay_mib"))
        rows.append(row(kind, "growth_over_replays", [peak / replay]))
        print(table(rows[-5:]), flush=True)
        write_results(arguments.folder, "dataset-memory", machine.hardware(), rows)
