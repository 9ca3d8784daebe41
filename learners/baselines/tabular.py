"""Regression on first-hitting times in a table, with and without path relaxation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from farreach.core.batches import Request
from farreach.core.errors import InputError
from farreach.core.options import option
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.core.theory import path_relaxation
from farreach.learners.base.agent import Agent, boltzmann, tensor
from farreach.learners.base.method import Batches, Context, Method, Phase

MAX_CELLS = 1600  # relaxation takes the cube of this


@dataclass(frozen=True)
class TabularConfig:
    batch_size: int = option(
        1024, "Transitions in an update, each with the rest of its episode.", ge=1, le=65536
    )
    temperature: float = option(
        10.0, "In steps: the policy is in proportion to `exp(−d(s′, g) / temperature)`.", gt=0
    )


class TabularAgent(Agent):
    """A code is a cell's number. The weights are counts, which `load` turns into distances."""

    hits: Tensor  # (from, to): stretches of episodes that led there
    times: Tensor  # (from, to): the sum of the steps that those took
    moves: Tensor  # (from, action): the cell that it was seen to lead to

    def __init__(
        self, spec: TaskSpec, lattice: tuple[int, ...], temperature: float, relax: bool
    ) -> None:
        super().__init__(spec)
        self._lattice, self._temperature, self._relax = lattice, temperature, relax
        cells = math.prod(lattice)
        self.register_buffer("times", torch.zeros(cells, cells))
        self.register_buffer("hits", torch.zeros(cells, cells))
        self.register_buffer("moves", torch.arange(cells)[:, None].repeat(1, spec.action_size))
        self._distances = torch.zeros(cells, cells)

    def load(self, weights: Mapping[str, Array]) -> None:
        super().load(weights)
        means = (self.times / self.hits).where(self.hits > 0, math.inf).fill_diagonal_(0)
        if self._relax:
            means = tensor(path_relaxation(means.numpy()))
        # A pair that nothing joins is farther than any other.
        self._distances = means.nan_to_num(posinf=2 * float(means[means.isfinite()].max()))

    def encode(self, observations: Tensor) -> Tensor:
        cells = torch.zeros_like(observations[..., :1])
        for size, place in zip(self._lattice, observations.split(1, dim=-1), strict=True):
            cells = cells * size + place.round().clamp(0, size - 1)
        return cells.long()

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self._distances[codes[:, 0], goal_codes[:, 0]]

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self._costs(codes, goal_codes).argmin(dim=1)

    def logits(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return -self._costs(codes, goal_codes) / self._temperature

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        def sampled(observations: Array) -> Array:
            costs = self._costs(self.encode(tensor(observations)), goal_codes)
            return boltzmann(costs, self._temperature, rng)

        return sampled

    def _costs(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self._distances[self.moves[codes[:, 0]], goal_codes]


class Tabular(Method[TabularConfig]):
    Config = TabularConfig
    relax: ClassVar[bool] = False
    policy: TabularAgent

    def __init__(self, config: TabularConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.policy = self.build_policy(config, spec)

    @classmethod
    def build_policy(cls, config: TabularConfig, spec: TaskSpec) -> TabularAgent:
        if not spec.discrete or spec.lattice is None or math.prod(spec.lattice) > MAX_CELLS:
            raise InputError(
                f"A tabular method needs a grid of at most {MAX_CELLS:,} cells, walls included, "
                "as the presets grid and s-maze have. `farreach list` shows the other methods."
            )
        return TabularAgent(spec, spec.lattice, config.temperature, cls.relax)

    def phase(self, update: int) -> Phase:
        request = Request(
            self.config.batch_size,
            ("observation", "action", "onward_observation"),
            discount=1.0,
            span=self.spec.episode_steps,
        )
        return Phase("count", self.context.updates, {"stretches": request}, self._count)

    @torch.no_grad()
    def _count(self, batches: Batches) -> dict[str, Tensor]:
        policy, gather = self.policy, self.context.group.gather
        batch = {field: gather(rows) for field, rows in batches["stretches"].items()}
        start = policy.encode(batch["observation"])
        onward = policy.encode(batch["onward_observation"])[..., 0]  # (row, step)
        policy.moves[start[:, 0], batch["action"]] = onward[:, 0]
        # A stable sort keeps a cell's visits in order, so the first of each run is the first hit.
        cells, steps = onward.sort(dim=1, stable=True)
        first = (cells.diff(dim=1, prepend=torch.full_like(start, -1)) != 0).float()
        pairs = (start * len(policy.hits) + cells).flatten()
        policy.hits.view(-1).index_add_(0, pairs, first.flatten())
        policy.times.view(-1).index_add_(0, pairs, (first * (steps + 1)).flatten())
        joined = policy.hits.clamp(max=1).sum(dim=1)
        return {"joined": joined.sum() / joined.clamp(max=1).sum().square()}


class Relaxed(Tabular):
    relax = True
