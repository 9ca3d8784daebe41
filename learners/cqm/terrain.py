"""Learns a `TerrainAgent`'s distance with the losses of `cqm`. See docs/ant.md."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from farreach.core.task import TaskSpec
from farreach.learners.base.method import Context, Method
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.imagined import Scouts
from farreach.learners.cqm.method import CQMConfig
from farreach.learners.cqm.terrain_agent import TerrainAgent, strangeness, strides, way
from farreach.learners.losses import distance as distance_losses

_SHARE = 8  # rows of a batch for each contrastive pair, and for each scout
_PARTNERS = 4  # unrelated positions that each is pushed away from
# Lengths are in strides.
_TEMPERATURE = 5.0
_TOLERANCE = 0.12  # the root mean square by which a pair may exceed the time that it took
_LEAST_PROGRESS = 0.3
_SCATTER = 1.5  # the deviation of the places that the ground's edge is learned from
_GROUND_WEIGHT = 20.0
_TRAP_DELAY = 0.1  # of the run: until the body walks, there is no distance to search for traps


class TerrainCQM(Method[CQMConfig]):
    """Subclasses teach the body to go where the distance falls."""

    Config = CQMConfig
    policy: TerrainAgent
    log_multiplier: Tensor

    def __init__(
        self, config: CQMConfig, spec: TaskSpec, context: Context, policy: TerrainAgent
    ) -> None:
        super().__init__(config, spec, context)
        self.policy = policy
        self.scouts = Scouts(config.batch_size // _SHARE, policy.directions.shape[1])
        self.optimiser = Optimiser(
            policy.encoder.parameters(), config.learning_rate, context.group, context.updates
        )
        self.register_buffer("log_multiplier", torch.zeros(()))

    def learn_distance(self, earlier: Tensor, later: Tensor, took: Tensor) -> dict[str, Tensor]:
        """One update on pairs of places, the second of which came `took` strides of time later."""
        config, policy, scouts, group = self.config, self.policy, self.scouts, self.context.group
        scouts.restart(group.gather(earlier))
        scattered = earlier[::2] + _SCATTER * policy.stride * self.normal(earlier[::2])
        places = [earlier, later, scattered, scouts.states, scouts.goals]
        embedded = policy.embedding(torch.cat(places)).split([len(part) for part in places])
        here, there, beside, scout, scout_goal = embedded
        with torch.no_grad():
            ring, onward = policy.probe(scouts.states, scout_goal)

        everyone = group.gather(there)
        shifted = torch.stack([everyone.roll(shift + 1, dims=0) for shift in range(_PARTNERS)])
        others = shifted.chunk(group.size, dim=1)[group.rank]
        table = way(group.gather(here[::_SHARE]), there[::_SHARE, None])
        sources = group.rows(table)
        losses = {
            "contrast": distance_losses.backward_infonce(table, sources, _TEMPERATURE),
            "spread": distance_losses.spread(way(here, others)),
            # A pair may be as far apart as the time between them, where a step may be one.
            "step": distance_losses.step_excess(way(here, there) + 1 - took),
            "trap": distance_losses.trap(
                strides(scout, scout_goal), onward.amin(dim=1), _LEAST_PROGRESS
            ),
            "ground": softplus(strangeness(here)).mean() + softplus(-strangeness(beside)).mean(),
        }
        searching = self.optimiser.steps[0] > _TRAP_DELAY * self.context.updates
        weights: dict[str, Tensor | float] = {
            "contrast": config.contrast_weight,
            "spread": config.spread_weight,
            "step": (multiplier := self.log_multiplier.exp()),
            "trap": config.trap_weight * searching,
            "ground": _GROUND_WEIGHT,
        }
        self.optimiser.minimise(torch.stack([losses[at] * weights[at] for at in losses]).sum())
        with torch.no_grad():
            scouts.advance(ring, onward)
            excess = group.mean(losses["step"])
            self.log_multiplier += distance_losses.multiplier_change(excess, _TOLERANCE)
        return {name: loss.detach() for name, loss in losses.items()} | {"multiplier": multiplier}

    def normal(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self.context.generator, device=like.device)
