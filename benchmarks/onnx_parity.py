"""Exports finished runs, and sets ONNX Runtime beside torch.

    python benchmarks/onnx_parity.py benchmarks/onnx.json NAME=RUN_DIR ...

Each drives the same episodes: the evaluation's pairs, 25 a bin, in one held-out domain if there is
one, with the same random draws. Outputs are compared on every fifth step of torch's episodes.
If their outcomes differ, torch drives them again with every state moved to the next float32.
Rows of the file that have other names are kept.
"""

import itertools
import json
import runpy
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

import farreach
from farreach.config.load import load_experiment
from farreach.core import machine
from farreach.learners.base.agent import tensor
from farreach.rundir.results import results_text, row, table
from farreach.trained.evaluator import Evaluator
from farreach.trained.loading import restore

Policy = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "run_onnx.py"))["Policy"]
EPISODES = 25
TOLERANCE = 1e-4


def differences(agent, exported, observations, goals):
    """By output, the largest difference in each row."""
    names = list(exported.contract["outputs"])
    given = {"observation": observations, "goal": goals}
    got = dict(zip(names, exported.session.run(names, given), strict=True))
    if agent.samples:  # two draws cannot be compared, so the likeliest actions are
        got["action"] = agent.spec.in_units(got["probabilities"].argmax(axis=1))
    with torch.no_grad():
        codes = agent.encode(tensor(observations)), agent.encode_goal(tensor(goals))
        own = {"action": agent.spec.in_units(agent.act(*codes).numpy())}
        own["distance"] = agent.gap(*codes).numpy()
        if agent.samples:
            own["probabilities"] = agent.logits(*codes).softmax(dim=1).numpy()
    found = {name: np.abs(got[name] - own[name]).reshape(len(goals), -1).max(1) for name in names}
    return found | {"relative distance": found["distance"] / np.maximum(1, np.abs(own["distance"]))}


def from_units(spec, actions):
    """Simulations take actions as a run has them, and convert them for the environment."""
    if not spec.action_low:
        return actions
    low, high = np.array([spec.action_low, spec.action_high], np.float32)
    return 2 * (actions - low) / (high - low) - 1


def measure(name, run):
    with tempfile.TemporaryDirectory() as folder:
        exported = Policy(farreach.export(run, Path(folder) / "policy.onnx"))
    agent, _ = restore(run)
    evaluator = Evaluator(load_experiment(run / "config.yaml"))
    trial = evaluator.trial(EPISODES)
    domain = next((at for at, each in evaluator.domains.items() if each.split != "train"), 0)
    steps, seen = itertools.count(), defaultdict(list)

    def by_torch(goals):
        behaviour = agent.towards(goals)

        def act(observations):
            if next(steps) % 5 == 0:
                for output, gaps in differences(agent, exported, observations, goals).items():
                    seen[output].extend(gaps.tolist())
            return behaviour(observations)

        return act

    chance = np.random.default_rng(0)  # the noise with which torch draws

    def by_onnx(goals):
        def drawn(observations):
            given = {"observation": observations, "goal": goals}
            (chances,) = exported.session.run(["probabilities"], given)
            with np.errstate(divide="ignore"):
                return (np.log(chances) + chance.gumbel(size=chances.shape)).argmax(axis=1)

        if agent.samples:
            return drawn
        return lambda observations: from_units(agent.spec, exported(observations, goals)[0])

    def by_nudged_torch(goals):
        behaviour = agent.towards(goals)

        def act(observations):
            nudged = np.nextafter(observations, np.float32(np.inf))
            if next(steps) % 5 == 0:
                gaps = agent.distance(nudged, goals) - agent.distance(observations, goals)
                seen["distance, nudged torch"].extend(np.abs(gaps).tolist())
            return behaviour(nudged)

        return act

    first, second = trial.run(by_torch, domain), trial.run(by_onnx, domain)
    figures = {}
    if not agent.spec.pixels and (first.success != second.success).any():
        third = trial.run(by_nudged_torch, domain)
        figures["successes, nudged torch"] = third.success.sum()
        figures["episodes that differ, nudged torch"] = (first.success != third.success).sum()
    figures |= {f"largest difference, {output}": max(gaps) for output, gaps in seen.items()} | {
        "states": len(seen["action"]),
        "actions beyond 1e-4": sum(gap > TOLERANCE for gap in seen["action"]),
        "episodes": len(first.success),
        "successes, torch": first.success.sum(),
        "successes, onnx": second.success.sum(),
        "episodes that differ": (first.success != second.success).sum(),
        "final error, torch": first.error.mean(),
        "final error, onnx": second.error.mean(),
    }
    return [row(name, metric, [float(value)]) for metric, value in figures.items()]


def main():
    torch.set_num_threads(1)
    out = Path(sys.argv[1])
    rows = json.loads(out.read_text())["rows"] if out.exists() else []
    for name, run in (word.split("=", 1) for word in sys.argv[2:]):
        measured = measure(name, Path(run))
        print(table(measured), flush=True)
        rows = [each for each in rows if each["name"] != name] + measured
        out.write_text(results_text("onnx", machine.hardware(), rows))


if __name__ == "__main__":
    main()
