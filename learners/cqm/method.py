"""The contrastive quasimetric critic. docs/methods/cqm.md explains each loss."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context, Method, Phase, TaskFacts
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.agent import CQMAgent
from farreach.learners.cqm.choice import choose, known
from farreach.learners.cqm.config import CONTROLLER_KEYS, SHARE, TRAP_KEYS, CQMConfig
from farreach.learners.cqm.controller import Losses, Pairs
from farreach.learners.cqm.imagined import ImaginedRollouts
from farreach.learners.cqm.quasimetric import strangeness
from farreach.learners.heads import one_way_norm
from farreach.learners.losses import distance as distance_losses

PARTNERS = range(1, 7)  # how many rows on lie the unrelated points that each is pushed away from
_OFFLINE_SUPPORT_WEIGHT = 8.0
_OF_TRAINING_A_GAIT = (
    "low_level_learning_rate",
    "low_level_discount",
    "steadiness",
    "controller_turns",
)


class CQM(Method[CQMConfig]):
    """The contrastive quasimetric critic. A method for pictures may hold one, on its latents."""

    Config = CQMConfig
    policy: CQMAgent
    log_multiplier: Tensor
    head = staticmethod(one_way_norm)

    def __init__(self, config: CQMConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.policy = self.build_policy(config, spec)
        quasimetric = self.policy.quasimetric
        turns = replace(context, updates=config.controller_turns * context.updates)
        self.controller_trainer = self.policy.controller.trainer(turns)
        rollouts = int(config.trap_rollouts * config.batch_size)
        imagines = self.policy.controller.imagines
        self.imagined = ImaginedRollouts(rollouts if imagines else 0, quasimetric.space.size)
        trained = nn.ModuleList([quasimetric, *self.extra_models()]).parameters()
        self.optimiser = Optimiser(trained, config.learning_rate, context.group, context.updates)
        self.register_buffer("log_multiplier", torch.zeros(()))

    @classmethod
    def build_policy(cls, config: CQMConfig, spec: TaskSpec) -> CQMAgent:
        return CQMAgent(config, spec, cls.head)

    @classmethod
    def derived_keys(cls, config: CQMConfig, facts: TaskFacts) -> dict[str, Any]:
        name = choose(config.controller, facts.spec, facts.by_contact, facts.offline)
        derived: dict[str, Any] = {"controller": name}
        ablated = name == "greedy" and not (facts.offline or facts.spec.discrete)
        if ablated and cls.contrast is CQM.contrast:  # it earns nothing there
            derived["contrast_weight"] = 0.0
        if facts.success_radius:  # so that an object which is left at its edge is well inside
            derived["goal_radius"] = facts.success_radius / 2
        return derived | ({"support_weight": _OFFLINE_SUPPORT_WEIGHT} if facts.offline else {})

    @classmethod
    def idle_keys(cls, config: CQMConfig, facts: TaskFacts) -> dict[str, str]:
        name = choose(config.controller, facts.spec, facts.by_contact, facts.offline)
        unread = CONTROLLER_KEYS - known()[name].keys(facts.spec)
        unread |= set() if known()[name].imagines else {"trap_weight", *TRAP_KEYS}
        idle = dict.fromkeys(unread, f"the {name} controller does not use it on this task")
        if not config.rest and "rest" not in idle:
            for key in ("goal_radius", "final_approach"):
                idle.setdefault(key, "agent.rest is false")
        if config.controller_from and "controller_from" not in idle:
            for key in _OF_TRAINING_A_GAIT:
                idle[key] = "the low-level policy of agent.controller_from is trained no more"
        if not config.contrast_weight:
            unused = ["contrast_temperature", *(["pair_discount"] if name == "greedy" else [])]
            idle |= dict.fromkeys(unused, "agent.contrast_weight is 0")
        if not config.trap_weight:
            idle |= dict.fromkeys(TRAP_KEYS, "agent.trap_weight is 0")
        return idle | facts.unless_exploring("noise_correlation")

    @classmethod
    def has_gait(cls, config: CQMConfig) -> bool:
        return config.controller == "heading"

    def contrast(self, distances: Tensor, sources: Tensor) -> Tensor:
        """`distances[g, s]` runs from point `s` to goal `g`, which followed point `sources[g]`."""
        temperature = self.config.contrast_temperature
        return distance_losses.backward_infonce(distances, sources, temperature)

    def spread(self, distances: Tensor) -> Tensor:
        """Of the distances from each point to some unrelated ones, as (point, other)."""
        return distance_losses.spread(distances)

    def extra_losses(self, pairs: Pairs) -> Mapping[str, Tensor]:
        """Further terms, which are added to the distance's loss and logged under their names."""
        return {}

    def extra_models(self) -> Sequence[nn.Module]:
        """Builds any networks that `extra_losses` trains, and keeps them as attributes."""
        return []

    def embed(self, points: Tensor) -> Tensor:
        """For `extra_losses`: the coordinates that `head` takes."""
        quasimetric = self.policy.quasimetric
        return quasimetric.embed(points)[..., int(quasimetric.space.ground) :]

    def phase(self, update: int) -> Phase:
        trainer = self.controller_trainer
        if update == 0:
            return Phase("calibrate", 1, trainer.calibration_requests(), self._calibrate)
        requests = {
            name: replace(request, size=self.config.controller_turns * request.size)
            for name, request in trainer.requests().items()
        }
        return Phase("train", self.context.updates, requests, self._train)

    def _calibrate(self, batches: Batches) -> Losses:
        self.controller_trainer.calibrate(batches, self.policy.quasimetric.features)
        return {}

    def _train(self, batches: Batches) -> Losses:
        turns, losses = self.config.controller_turns, Losses()
        for turn in range(turns):
            own = {
                name: {field: values[turn::turns] for field, values in batch.items()}
                for name, batch in batches.items()
            }
            learn_distance = (lambda pairs: {}) if turn else self._learn_distance
            losses |= self.controller_trainer.update(own, learn_distance)
        return losses

    def _learn_distance(self, pairs: Pairs) -> Losses:
        config, group, imagined = self.config, self.context.group, self.imagined
        quasimetric, imagines = self.policy.quasimetric, self.policy.controller.imagines
        points = {"here": pairs.earlier, "there": pairs.later}
        if pairs.contrasted and config.contrast_weight:
            points["sources"], points["goals"] = pairs.contrasted
        if pairs.scattered is not None:
            points["scattered"] = pairs.scattered
        if imagines:
            # Every learner imagines the same rollouts, so that they are one state in a checkpoint.
            imagined.restart(group.gather(pairs.earlier), quasimetric, config.trap_candidates)
            points |= {"walkers": imagined.states, "aims": imagined.goals}
        together = quasimetric.embed(torch.cat([*points.values()]))
        at = dict(zip(points, together.split([*map(len, points.values())]), strict=True))
        here, there = at["here"], at["there"]

        others, losses = self._unrelated(there), {}
        if config.contrast_weight:
            sources, goals = at.get("sources", here[::SHARE]), at.get("goals", there[::SHARE])
            across = quasimetric.travel(group.gather(sources), goals[:, None])
            losses["contrast"] = self.contrast(across, group.rows(goals))
        losses |= {
            "spread": self.spread(quasimetric.travel(here[:, None], others)),
            "step": distance_losses.step_excess(quasimetric.travel(here, there), pairs.moves),
        }
        if imagines:
            losses["trap"], onward = self._trap(at["walkers"], at["aims"])
        if "scattered" in at:
            scattered = strangeness(at["scattered"])
            losses["ground"] = distance_losses.ground(strangeness(here), scattered)
        delay = 0 if self.context.trained else self.controller_trainer.trap_delay
        searching = self.optimiser.steps[0] > delay / config.controller_turns
        weights: dict[str, Tensor | float] = {
            "contrast": config.contrast_weight,
            "spread": config.spread_weight,
            "step": (multiplier := self.log_multiplier.exp()),
            "trap": config.trap_weight * searching,
            "ground": config.ground_weight,
        }
        # Under a prefix, so that a term can never take the place of a built-in one.
        losses |= {f"extra_{name}": loss for name, loss in self.extra_losses(pairs).items()}
        terms = [weights.get(name, 1.0) * loss for name, loss in losses.items()]
        self.optimiser.minimise(torch.stack(terms).sum())
        with torch.no_grad():
            if imagines:
                imagined.advance(*onward)
            excess = group.mean(losses["step"])
            self.log_multiplier += distance_losses.multiplier_change(excess, config.step_tolerance)
        return {"multiplier": multiplier} | {name: loss.detach() for name, loss in losses.items()}

    def _trap(self, walkers: Tensor, aims: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """From the imagined rollouts' embeddings: the loss, and their neighbours with the costs."""
        controller, states = self.policy.controller, self.imagined.states
        with torch.no_grad():
            ahead = controller.neighbours(states)
            onward = controller.penalised(self.policy.cost(aims)(ahead), ahead)
            onward = onward + controller.risks(states)
        now = controller.penalised(self.policy.quasimetric.between(walkers, aims), states)
        loss = distance_losses.trap(now, onward.amin(dim=1), self.config.trap_progress)
        return loss, (ahead, onward)

    def _unrelated(self, rows: Tensor) -> Tensor:
        """For each of this learner's rows some others of the whole batch, as (row, other, size)."""
        group = self.context.group
        offsets = torch.arange(PARTNERS.start, PARTNERS.stop, device=rows.device)
        partners, everyone = group.rows(rows)[:, None] + offsets, group.gather(rows)
        others = everyone.index_select(0, partners.flatten() % len(everyone))
        return others.view(*partners.shape, -1)
