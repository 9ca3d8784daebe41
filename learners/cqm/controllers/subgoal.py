"""`cqm` for goals that are less than a state: a distance between them, and a pilot.

docs/cqm.md describes it.
"""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from farreach.core.batches import Field, Request
from farreach.core.task import TaskSpec
from farreach.learners.base.group import Group
from farreach.learners.base.method import Batches, Context, Phase
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.method import CQMConfig
from farreach.learners.cqm.subgoal_agent import PILOT, REACH, SubgoalAgent, piloted
from farreach.learners.cqm.terrain import TerrainCQM
from farreach.learners.sac.hindsight import SAC

_FIELDS: tuple[Field, ...] = (
    *("action", "terminated", "desired"),
    *("achieved", "next_achieved", "future_achieved", "future_steps"),
)
_LOCATED = 8  # rows of a batch for each that the locator learns from
_LONGEST_STRIDE = 12  # steps
_BRISK = 0.9  # the quantile of the warm-up's speeds at which a stride is taken


class SubgoalCQM(TerrainCQM):
    policy: SubgoalAgent

    def __init__(self, config: CQMConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context, self.build_policy(config, spec))
        self.pilot = SAC(replace(PILOT, batch_size=config.batch_size), piloted(spec), context)
        self.policy.pilot = self.pilot.policy
        self.locator_optimiser = Optimiser(
            self.policy.locator.parameters(), config.learning_rate, context.group, context.updates
        )

    @classmethod
    def build_policy(cls, config: CQMConfig, spec: TaskSpec) -> SubgoalAgent:
        return SubgoalAgent(spec)

    def phase(self, update: int) -> Phase:
        size = self.config.batch_size
        fields = _FIELDS if self.spec.pixels else (*_FIELDS, "observation", "next_observation")
        if update == 0:
            requests = {
                "steps": Request(32 * size, fields, discount=0.5),
                "seen": Request(4 * size, ("observation", "achieved")),
            }
            return Phase("calibrate", 1, requests, self._calibrate)
        requests = {
            "steps": Request(size, fields, discount=0.85),
            "seen": Request(size // _LOCATED, ("observation", "achieved")),
        }
        return Phase("train", self.context.updates, requests, self._train)

    def _calibrate(self, batches: Batches) -> dict[str, Tensor]:
        """A stride lasts about as long as the body takes to change its velocity."""
        policy, gather = self.policy, self.context.group.gather
        steps, seen = batches["steps"], batches["seen"]
        policy.locator.calibrate(gather(seen["observation"]), gather(seen["achieved"].flatten(1)))
        here, there, later, desired = (
            gather(steps[field].flatten(1))
            for field in ("achieved", "next_achieved", "future_achieved", "desired")
        )
        speeds, second = (there - here).norm(dim=1), gather(steps["future_steps"]) == 2
        changes = (later - 2 * there + here).norm(dim=1)
        inertia = (speeds * second).sum() / (changes * second).sum().clamp(min=1e-12)
        policy.stride_steps.copy_(inertia.clamp(1, _LONGEST_STRIDE))
        # An object that the warm-up seldom moved has no speed to go by.
        least = 0.02 * (desired - here).norm(dim=1).mean()
        policy.stride.copy_((policy.stride_steps * speeds.quantile(_BRISK)).maximum(least))
        places = torch.cat([here, desired])
        policy.features.calibrate(places, places + policy.stride, Group())
        return dict(self.pilot.phase(0).update({"sample": self._legs(steps)}))

    def _train(self, batches: Batches) -> dict[str, Tensor]:
        policy, steps, seen = self.policy, batches["steps"], batches["seen"]
        errors = policy.locator(seen["observation"]) - seen["achieved"].flatten(1)
        missed = errors.abs().mean() / policy.stride
        self.locator_optimiser.minimise(missed)
        earlier, later = steps["achieved"].flatten(1), steps["future_achieved"].flatten(1)
        losses = self.learn_distance(earlier, later, steps["future_steps"] / policy.stride_steps)
        legs = self._legs(steps)
        flown = self.pilot.phase(1).update({"steps": legs, "goals": {"achieved": legs["desired"]}})
        return {**losses, **flown, "locator": missed.detach()}

    def _legs(self, steps: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Steps as the pilot sees them, each towards a random subgoal, since any is valid."""
        here, there = steps["achieved"].flatten(1), steps["next_achieved"].flatten(1)
        lengths = torch.rand(len(here), 1, generator=self.context.generator, device=here.device)
        before = REACH * lengths * normalize(self.normal(here), dim=1)
        after = before + (there - here) / self.policy.stride
        if not self.spec.pixels:
            here, there = steps["observation"].flatten(1), steps["next_observation"].flatten(1)
        arrival = torch.zeros_like(before)
        return {
            "observation": torch.cat([here, before], dim=1),
            "next_observation": torch.cat([there, after], dim=1),
            "achieved": before,
            "next_achieved": after,
            "desired": arrival,
            "future_achieved": arrival,
            "action": steps["action"],
            "terminated": steps["terminated"],
        }
