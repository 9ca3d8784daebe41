"""`cqm` for a body with legs: a distance between positions, and a gait. See docs/ant.md."""

import torch
from torch import Tensor

from farreach.core.batches import Field, Request
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context, Phase
from farreach.learners.cqm.heading_agent import STRIDE, HeadingAgent
from farreach.learners.cqm.legged import CONTROL, ENTROPY
from farreach.learners.cqm.method import CQMConfig
from farreach.learners.cqm.terrain import TerrainCQM
from farreach.learners.cqm.terrain_agent import unit
from farreach.learners.sac.trainer import SoftTrainer

_FIELDS: tuple[Field, ...] = (
    *("observation", "action", "next_observation", "terminated"),
    *("achieved", "future_achieved", "future_steps"),
)
_SWAY = 0.3  # radians between a step's heading in hindsight and where the body then went


class HeadingCQM(TerrainCQM):
    policy: HeadingAgent

    def __init__(self, config: CQMConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context, self.build_policy(config, spec))
        self.trainer = SoftTrainer(self.policy.gait, CONTROL, context, ENTROPY, context.updates)

    @classmethod
    def build_policy(cls, config: CQMConfig, spec: TaskSpec) -> HeadingAgent:
        return HeadingAgent(spec)

    def phase(self, update: int) -> Phase:
        if update == 0:
            sample = Request(32 * self.config.batch_size, ("observation",))
            return Phase("calibrate", 1, {"sample": sample}, self._calibrate)
        steps = Request(self.config.batch_size, _FIELDS, discount=1 - 1 / STRIDE)
        return Phase("train", self.context.updates, {"steps": steps}, self._train)

    def _calibrate(self, batches: Batches) -> dict[str, Tensor]:
        self.policy.calibrate(self.context.group.gather(batches["sample"]["observation"]))
        return {}

    def _train(self, batches: Batches) -> dict[str, Tensor]:
        steps = batches["steps"]
        earlier, later = steps["achieved"], steps["future_achieved"]
        transitions = self.policy.gait.transitions(steps, self._headings(later - earlier))
        losses = self.learn_distance(earlier, later, steps["future_steps"] / STRIDE)
        return losses | self.trainer.update(transitions)

    def _headings(self, moves: Tensor) -> Tensor:
        """Any heading is valid for a step. Half are about where the body went, and half random."""
        hindsight = torch.atan2(moves[:, 1], moves[:, 0])
        noise = self.normal(hindsight)
        noise[::2] *= _SWAY
        noise[1::2] *= 4  # a normal this wide is even around the circle
        return unit(hindsight + noise)
