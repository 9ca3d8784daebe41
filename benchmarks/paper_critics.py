"""Trains the horizon paper's grid critics as its appendix has them, and varies them.

    python benchmarks/paper_critics.py runs/critics [ARM ...] [--seeds 3]

It shares no method with `crl` or `cmd1`. A critic has 2×32 Swish units on plain coordinates and 16
outputs, and learns by the backward loss with batch 256 and Adam at 3e-3. It scores two states, and
the policy asks it about the state that each action truly leads to. What has been measured is kept
in the folder, and the table is `results.json` there.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from farreach.analysis.measures.consistency import bellman_error
from farreach.analysis.results.seeds import SeedMean
from farreach.core import machine
from farreach.core.task import Array
from farreach.envs.grid.moves import MOVES
from farreach.envs.grid.task import Grid, GridConfig, SMazeConfig
from farreach.envs.maze.text import FLOOR
from farreach.learners.all_pairs import l2_pairs, mrn_pairs
from farreach.learners.networks.layers import network
from farreach.replay.fields import future_steps
from farreach.rundir.results import row, table, write_results

BATCH, WALKS, PAIRS = 256, 3000, 200
TEMPERATURES = (0.1, 0.3, 1.0, 2.4)
CORRIDOR = SMazeConfig(bins=(100, 112))
OTHER_WALLS = GridConfig(maze="grids/fins.txt")


@dataclass(frozen=True)
class Arm:
    head: str
    grid: GridConfig = GridConfig()  # noqa: RUF009
    actions: bool = False  # it scores a state with an action, as `crl` and `cmd1` do
    updates: int = 2000


ARMS = {
    "mrn": Arm("mrn"),
    "l2": Arm("l2"),
    "mrn with actions": Arm("mrn", actions=True),
    "mrn, longer": Arm("mrn", updates=20_000),
    "mrn, other walls": Arm("mrn", OTHER_WALLS),
    "l2, other walls": Arm("l2", OTHER_WALLS),
    "mrn, other walls, longer": Arm("mrn", OTHER_WALLS, updates=20_000),
    "l2, other walls, longer": Arm("l2", OTHER_WALLS, updates=20_000),
    "mlp, other walls, longer": Arm("mlp", OTHER_WALLS, updates=20_000),
    "squared l2, other walls": Arm("squared", OTHER_WALLS),
    "mlp, other walls": Arm("mlp", OTHER_WALLS),
    "l2, corridor": Arm("l2", CORRIDOR, updates=1000),
    "mlp, corridor": Arm("mlp", CORRIDOR, updates=1000),
    "l2, corridor, longer": Arm("l2", CORRIDOR, updates=10_000),
    "mlp, corridor, longer": Arm("mlp", CORRIDOR, updates=10_000),
    "l2 with actions, corridor": Arm("l2", CORRIDOR, actions=True, updates=1000),
}


class World:
    """States are the numbers of floor cells."""

    def __init__(self, config: GridConfig, rng: np.random.Generator) -> None:
        file = Path(__file__).parent / config.maze
        self.task = Grid(config, {config.maze: file.read_bytes()} if file.exists() else {})
        self.limit, self.rng = config.time_limit, rng
        self.cells = np.argwhere(self.task.floor_plan() == FLOOR)[:, ::-1]
        self.after = np.stack([self.numbers(self.cells + move) for move in MOVES], axis=1)
        self.after = np.where(self.after < 0, np.arange(len(self.cells))[:, None], self.after)
        self.actions = rng.integers(len(MOVES), size=(config.episode_steps, WALKS))
        states = [rng.integers(len(self.cells), size=WALKS)]
        for actions in self.actions:
            states.append(self.after[states[-1], actions])
        self.states = np.stack(states)

    def numbers(self, places: Array) -> Array:
        same = (places[:, None] == self.cells).all(axis=2)
        return np.where(same.any(axis=1), same.argmax(axis=1), -1)

    def batch(self) -> tuple[Array, Array, Array]:
        """States, their actions, and later states."""
        step, walk = self.rng.integers(self.actions.shape, size=(BATCH, 2)).T
        later = step + future_steps(self.rng, len(self.actions) - step, 0.9)
        return self.states[step, walk], self.actions[step, walk], self.states[later, walk]

    def success(self, costs: Array, low: float, high: float, temperature: float) -> float:
        """Of a Boltzmann policy on costs by (state, action, goal)."""
        rng = np.random.default_rng(0)
        pairs = self.task.evaluation_pairs(rng, PAIRS, low, high)
        here, goals = self.numbers(pairs.start), self.numbers(pairs.goal)
        reached = np.zeros(PAIRS, bool)
        for noise in rng.gumbel(size=(self.limit, PAIRS, len(MOVES))):
            here = self.after[here, (noise - costs[here, :, goals] / temperature).argmax(axis=1)]
            reached |= here == goals
        return float(reached.mean())


class Critic(nn.Module):
    def __init__(self, arm: Arm, cells: Array) -> None:
        super().__init__()
        self.arm = arm
        self.places = torch.tensor(cells - cells.mean(axis=0), dtype=torch.float32)
        if arm.head == "mlp":
            self.joint = network(4, 32, 32, 1)
        else:
            sizes = 2 + len(MOVES) * arm.actions, 32, 32, 16
            self.source = network(*sizes)
            self.goal = self.source if arm.head == "mrn" else network(*sizes)

    def forward(self, states: Array, actions: Array, goals: Array) -> Tensor:
        """Minus the logits, as (state, goal)."""
        if self.arm.head == "mlp":  # each pair of cells is scored once
            (starts, rows), (ends, columns) = (
                np.unique(at, return_inverse=True) for at in (states, goals)
            )
            pairs = torch.broadcast_tensors(self.places[starts, None], self.places[ends])
            return self.joint(torch.cat(pairs, dim=2))[..., 0][rows][:, columns]
        starts, ends = self.places[states], self.places[goals]
        if self.arm.actions:  # a goal has the action of staying
            starts = torch.cat([starts, torch.eye(len(MOVES))[actions]], dim=1)
            ends = torch.cat([ends, torch.eye(len(MOVES))[0 * goals]], dim=1)
        starts, ends = self.source(starts), self.goal(ends)
        if self.arm.head == "mrn":
            return mrn_pairs(starts, ends, 4)
        return l2_pairs(starts, ends) ** (2 if self.arm.head == "squared" else 1)


@torch.no_grad()
def errors(critic: Critic, world: World) -> dict[str, float]:
    """The divergence that the paper's listing means, and the number that it computes."""
    states, actions, goals = world.batch()
    following = world.after[states, actions]
    here, there = critic(states, actions, goals), critic(following, actions, goals)
    arrived = following[:, None] == goals
    target = 0.1 * torch.tensor(arrived) + 0.9 * (-there).softmax(dim=1)
    logs = (-here).log_softmax(dim=1)
    return {
        "bellman_error": bellman_error(here.numpy(), there.numpy(), arrived, 0.9),
        # It takes the target's probabilities for logarithms. The sum is negative: this is its size.
        "minus_listed_error": float((logs.exp() * (target - logs)).sum(dim=1).mean()),
    }


def measured(arm: Arm, seed: int) -> list[tuple[str, float, float]]:
    torch.manual_seed(seed)
    world, found = World(arm.grid, np.random.default_rng(seed)), []
    critic = Critic(arm, world.cells)
    optimiser = torch.optim.Adam(critic.parameters(), 3e-3, fused=True)
    for update in range(1, arm.updates + 1):
        optimiser.zero_grad()
        cross_entropy(-critic(*world.batch()).T, torch.arange(BATCH)).backward()
        optimiser.step()
        if arm.grid is CORRIDOR and update in (50, 200, arm.updates):
            draws = [errors(critic, world) for _ in range(8)]
            found += [(name, update, np.mean([at[name] for at in draws])) for name in draws[0]]
    cells = np.arange(len(world.cells))
    with torch.no_grad():
        if arm.actions:
            each = [critic(cells, np.full_like(cells, at), cells) for at in range(len(MOVES))]
            costs = torch.stack(each, dim=1).numpy()
        else:
            costs = critic(cells, cells, cells).numpy()[world.after]
    edges = world.task.scoring.edges
    for temperature in TEMPERATURES:
        for low, high in pairwise(edges):
            rate = world.success(costs, low, high, temperature)
            found.append((f"success_at_{temperature:g}", high, rate))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("arms", nargs="*", default=list(ARMS), metavar="ARM")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    values = defaultdict(dict)
    for name in arguments.arms:
        for seed in range(arguments.seeds):
            kept = arguments.folder / f"{name} {seed}.json"
            if not kept.exists():
                kept.write_text(json.dumps(measured(ARMS[name], seed)))
            for metric, at, value in json.loads(kept.read_text()):
                values[name, metric, at][seed] = round(value, 4)
    rows = []
    for (name, metric, at), by_seed in values.items():
        mean = SeedMean(metric, by_seed)
        interval = mean.interval and [round(bound, 4) for bound in mean.interval]
        about = {"interval": interval, "seeds": len(by_seed), "by_seed": by_seed}
        rows.append(row(name, metric, [mean.value], at) | about)
    write_results(arguments.folder, "paper-critics", machine.hardware(), rows)
    print(table(rows))
