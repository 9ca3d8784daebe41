"""The contrastive quasimetric critic. docs/cqm.md explains each loss."""

from dataclasses import dataclass

import torch
from torch import Tensor

from farreach.core.batches import Request
from farreach.core.errors import InputError
from farreach.core.options import option
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context, Method, Phase
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.agent import CQMAgent
from farreach.learners.cqm.imagined import Scouts
from farreach.learners.heads import one_way_norm
from farreach.learners.losses import distance as distance_losses
from farreach.learners.networks.features import FourierFeatures

_PARTNERS = 6  # unrelated states that each state is pushed away from
_SHARE = 8  # transitions in a batch for each contrastive pair, and for each scout
_TEMPERATURE = 5.0  # steps
_TOLERANCE = 0.12  # steps: the root mean square by which a transition may exceed one
_LEAST_PROGRESS = 0.3  # steps; a scout that gains less is trapped
_TRAP_DELAY = 600  # updates before the distance is worth searching for traps
_MAX_ACTIONS = 4  # dimensions; the agent tries every corner of the action box


@dataclass(frozen=True)
class CQMConfig:
    batch_size: int = option(
        256, "Transitions in an update, over all learners; a multiple of 8.", ge=8, le=65536
    )
    learning_rate: float = option(3e-3, "Adam's first rate, which falls along a cosine.", gt=0)
    contrast_weight: float = option(1.0, "Of the InfoNCE loss on later states.", ge=0)
    spread_weight: float = option(1.0, "Of the loss that pushes unrelated states apart.", ge=0)
    trap_weight: float = option(2.0, "Of the loss that fills in local minima.", ge=0)
    support_weight: float = option(
        0.0, "Keeps the agent to where replay has been, as a data set needs. In steps a nat.", ge=0
    )
    coarseness: float = option(
        1.0,
        "Stretches the distance's features and its range, for a world whose walls are many steps "
        "apart. Only where goals are whole states.",
        gt=0,
    )
    lookahead: int = option(
        0,
        "Steps for which each of 3ⁿ − 1 directions is imagined held, for wide corridors. With 0, "
        "only the corners of the action box are tried. Only where goals are whole states.",
        ge=0,
        le=64,
    )

    def __post_init__(self) -> None:
        if self.batch_size % _SHARE:
            raise ValueError(f"agent.batch_size must be a multiple of {_SHARE}")


def plans_on_states(spec: TaskSpec) -> bool:
    """Whether goals are whole states, and there are few enough actions to try them all."""
    by_state = len(spec.observation_shape) == 1 and spec.goal_shape is None
    return by_state and (spec.discrete or spec.action_size <= _MAX_ACTIONS)


class CQM(Method[CQMConfig]):
    """A method for pictures may hold one as a part, with a spec whose states are its latents."""

    Config = CQMConfig
    policy: CQMAgent
    log_multiplier: Tensor
    head = staticmethod(one_way_norm)

    def __init__(self, config: CQMConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.policy = self.build_policy(config, spec)
        self.scouts = Scouts(config.batch_size // _SHARE, *spec.observation_shape)
        self.optimiser = Optimiser(
            self.policy.parameters(), config.learning_rate, context.group, context.updates
        )
        self.register_buffer("log_multiplier", torch.zeros(()))

    @classmethod
    def build_policy(cls, config: CQMConfig, spec: TaskSpec) -> CQMAgent:
        if not plans_on_states(spec):
            raise InputError(
                "This form of cqm needs observations and goals that are one state vector, with "
                f"discrete actions or at most {_MAX_ACTIONS} continuous ones. "
                "`farreach list` shows the other methods."
            )
        return CQMAgent(spec, config.support_weight, cls.head, config.coarseness, config.lookahead)

    def contrast(self, distances: Tensor, sources: Tensor) -> Tensor:
        """`distances[g, s]` runs from state `s` to goal `g`, which followed state `sources[g]`."""
        return distance_losses.backward_infonce(distances, sources, _TEMPERATURE)

    def spread(self, distances: Tensor) -> Tensor:
        """Of the distances from each state to some unrelated ones, as (state, other)."""
        return distance_losses.spread(distances)

    def phase(self, update: int) -> Phase:
        size = self.config.batch_size
        if update == 0:
            sample = Request(32 * size, ("observation", "next_observation"))
            return Phase("calibrate", 1, {"steps": sample}, self._calibrate)
        requests = {
            "steps": Request(size, ("observation", "action", "next_observation")),
            "pairs": Request(size // _SHARE, ("observation", "future_observation")),
        }
        return Phase("train", self.context.updates, requests, self._train)

    def _calibrate(self, batches: Batches) -> dict[str, Tensor]:
        steps = batches["steps"]
        for features in (at for at in self.policy.modules() if isinstance(at, FourierFeatures)):
            features.calibrate(steps["observation"], steps["next_observation"], self.context.group)
        return {}

    def _train(self, batches: Batches) -> dict[str, Tensor]:
        config, policy, scouts, group = self.config, self.policy, self.scouts, self.context.group
        steps, pairs = batches["steps"], batches["pairs"]
        # Every learner has the same scouts, so that they are one state in a checkpoint.
        scouts.restart(group.gather(steps["observation"]))
        states = [
            *(steps["observation"], steps["next_observation"]),
            *(pairs["observation"], pairs["future_observation"]),
            *(scouts.states, scouts.goals),
        ]
        embedded = policy.embedding(torch.cat(states)).split([len(part) for part in states])
        here, there, earlier, later, scout, scout_goal = embedded
        with torch.no_grad():
            ahead, onward = policy.options(scouts.states, scout_goal)

        partners = group.rows(here)[:, None] + torch.arange(1, _PARTNERS + 1, device=here.device)
        everyone = group.gather(there)
        others = everyone.index_select(0, partners.flatten() % len(everyone))
        losses = {
            "contrast": self.contrast(
                self.head(group.gather(earlier), later[:, None]), group.rows(later)
            ),
            "spread": self.spread(self.head(here[:, None], others.unflatten(0, partners.shape))),
            "step": distance_losses.step_excess(self.head(here, there)),
            "trap": distance_losses.trap(
                policy.wary(self.head(scout, scout_goal), scouts.states),
                onward.amin(dim=1),
                _LEAST_PROGRESS,
            ),
            "model": policy.dynamics.loss(
                steps["observation"], policy.pushes(steps["action"]), steps["next_observation"]
            ),
        }
        if policy.support is not None:
            losses["support"] = policy.support.loss(steps["observation"], self.context.generator)
        multiplier = self.log_multiplier.exp()
        self.optimiser.minimise(
            config.contrast_weight * losses["contrast"]
            + config.spread_weight * losses["spread"]
            + multiplier * losses["step"]
            + config.trap_weight * (self.optimiser.steps[0] > _TRAP_DELAY) * losses["trap"]
            + losses["model"]
            + losses.get("support", 0)
        )
        with torch.no_grad():
            scouts.advance(ahead, onward)
            excess = group.mean(losses["step"])
            self.log_multiplier += distance_losses.multiplier_change(excess, _TOLERANCE)
        return {"multiplier": multiplier, **{name: loss.detach() for name, loss in losses.items()}}
