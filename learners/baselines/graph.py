"""`graph`: after "Search on the Replay Buffer". It plans on places that replay has seen.

The weights hold a sample of replay's steps. A `Roadmap` is made of them when the policy first
plans, and a learned actor has only to head for its next node.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from farreach.core.batches import Field, Request
from farreach.core.options import option
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.method import Batches
from farreach.learners.baselines.imitation import (
    ImitatingAgent,
    Imitation,
    ImitationConfig,
    advantage_weights,
)
from farreach.learners.baselines.roadmap import Roadmap, cells

_PLACES: tuple[Field, ...] = ("achieved", "next_achieved", "future_achieved")


@dataclass(frozen=True)
class GraphConfig(ImitationConfig):
    nodes: int = option(
        512, "The most places in the graph. Searching it takes the cube of this.", ge=2, le=4096
    )
    transitions: int = option(
        32768, "Steps of replay that the weights keep, to make edges from.", ge=2, le=2**22
    )
    discount: float = option(
        0.8,
        "The actor learns to head for a place k steps later, drawn by this to the power k.",
        gt=0,
        lt=1,
    )
    advantage_weight: float = option(
        2.0, "β: a step is imitated by `exp(β × its progress)`, in typical steps.", ge=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.transitions < max(self.nodes, self.batch_size):
            raise ValueError("agent.transitions must be at least agent.nodes and agent.batch_size")


class GraphAgent(ImitatingAgent):
    directed = True
    steps: Tensor  # (transition, before and after, axis), in typical steps

    def __init__(self, config: GraphConfig, spec: TaskSpec) -> None:
        super().__init__(config, spec)
        self.register_buffer("steps", torch.zeros(config.transitions, 2, self.goal_size))
        self._nodes = config.nodes
        # In NumPy, so that an export which is the first to plan can read them.
        self._loaded: Array = np.zeros((1, 2, self.goal_size), np.float32)
        self._roadmap: Roadmap | None = None

    def load(self, weights: Mapping[str, Array]) -> None:
        super().load(weights)
        if not np.array_equal(self._loaded, weights["steps"]):
            self._loaded, self._roadmap = self.steps.numpy().copy(), None

    @property
    def roadmap(self) -> Roadmap:
        """Actors load weights all the time and never plan, so it is made only when it is needed."""
        if self._roadmap is None:
            self._roadmap = Roadmap.of(self._loaded[:, 0], self._loaded[:, 1], self._nodes)
        return self._roadmap

    def training_aims(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.direction(codes, goal_codes)

    def aims(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """At the next node, or at the goal itself if it is in this cell or no path is known."""
        here, goals = self.places(codes), self.places(goal_codes)
        start, end = self._cells(here), self._cells(goals)
        onward = _like(self.roadmap.onward, codes)[start, end]
        nodes = _like(self.roadmap.nodes, codes)
        return normalize(
            torch.where((onward == start)[:, None], goals, nodes[onward]) - here, dim=1
        )

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """The length of the path between their nodes, in typical steps."""
        start, end = (self._cells(self.places(each)) for each in (codes, goal_codes))
        return _like(self.roadmap.lengths, codes)[start, end]

    def _cells(self, places: Tensor) -> Tensor:
        return cells(places, _like(self.roadmap.nodes, places))


def _like(table: Array, codes: Tensor) -> Tensor:
    return torch.from_numpy(table).to(codes.device)


class Graph(Imitation[GraphConfig, GraphAgent]):
    Config = GraphConfig

    @classmethod
    def build_agent(cls, config: GraphConfig, spec: TaskSpec) -> GraphAgent:
        return GraphAgent(config, spec)

    def request(self) -> Request:
        size, discount = self.config.batch_size, self.config.discount
        return Request(size, ("observation", "action", *_PLACES), discount=discount)

    def calibrate(self, batches: Batches) -> dict[str, Tensor]:
        super().calibrate(batches)
        first, kept = self._steps(batches["sample"]), self.agent.steps
        kept.copy_(first[torch.arange(len(kept), device=kept.device) % len(first)])
        return {}

    def update(self, batches: Batches) -> dict[str, Tensor]:
        """Each batch takes the place of the oldest steps that are kept."""
        new, kept = self._steps(batches["steps"]), self.agent.steps
        rows = torch.arange(len(new), device=new.device) + len(new) * self.optimiser.steps[0].long()
        kept.index_copy_(0, rows % len(kept), new)
        return super().update(batches)

    def losses(self, steps: dict[str, Tensor]) -> dict[str, Tensor]:
        """`−exp(β u·(s′ − s)) log π(a | s, u)`, for the direction `u` in which the episode went."""
        agent = self.agent
        here, there, later = (agent.encode_goal(steps[at]) for at in _PLACES)
        ways = agent.direction(here, later)
        progress = ((agent.places(there) - agent.places(here)) * ways).sum(dim=1)
        weights = advantage_weights(progress, self.config.advantage_weight)
        chosen = agent.outputs(agent.encode(steps["observation"]), ways)
        return {"actor": (weights * agent.surprise(chosen, steps["action"])).mean()}

    def _steps(self, batch: Mapping[str, Tensor]) -> Tensor:
        features, gather = self.agent.inputs.features, self.context.group.gather
        ends = [gather(batch[at].flatten(1)) for at in ("achieved", "next_achieved")]
        return (torch.stack(ends, dim=1) - features.centre) / features.typical_step
