"""One update of soft actor-critic."""

import copy
import math

import torch
from torch import Tensor, nn

from farreach.learners.base.method import Context
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.sac.agent import (
    LOG_STD_RANGE,
    SoftAgent,
    SoftControlConfig,
    Transitions,
    soft_target,
    squash,
)


class SoftTrainer(nn.Module):
    """Trains an agent's actor and critics, and the temperature, in one step of Adam.

    The networks are so small that autograd's own work would be a third of an update, so the
    gradients are written out. The losses, which the tests give to autograd to compare, are:

        critics      mean (Q(s, a) − target)²
        actor        mean temperature · ln π(a′ | s) − min Q(s, a′), for a′ drawn from π
        temperature  ln temperature · (entropy − the wanted entropy)
    """

    def __init__(
        self,
        agent: SoftAgent,
        config: SoftControlConfig,
        context: Context,
        entropy: float = -1.0,
        decay_steps: int | None = None,
    ) -> None:
        """The temperature is tuned to `entropy` for each dimension of the action."""
        super().__init__()
        self._entropy = entropy * agent.spec.action_size
        self._agent = (agent,)  # not a submodule: the method holds its weights once, as `policy`
        self._config, self._context = config, context
        self.targets = copy.deepcopy(agent.critics).requires_grad_(False)
        self.log_temperature = nn.Parameter(torch.tensor([math.log(config.temperature)]))
        trained = [*agent.actor.parameters(), *agent.critics.parameters(), self.log_temperature]
        self.optimiser = Optimiser(trained, config.learning_rate, context.group, decay_steps)

        self._targets: list[Tensor] = list(self.targets.parameters())
        self._followed: list[Tensor] = list(agent.critics.parameters())

    @torch.no_grad()
    def update(self, batch: Transitions) -> dict[str, Tensor]:
        noise = torch.randn(
            (2, *batch.actions.shape), generator=self._context.generator, device=batch.codes.device
        )
        gradients, losses = self.gradients(batch, noise)
        self.optimiser.descend(gradients)
        torch._foreach_lerp_(self._targets, self._followed, self._config.target_rate)
        return losses

    def gradients(
        self, batch: Transitions, noise: Tensor
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        """`noise` draws the next states' actions, and then the states' own."""
        (agent,), (count, size) = self._agent, batch.actions.shape
        critics, temperature = agent.critics, self.log_temperature[0].exp()
        both = agent.features(
            torch.cat([batch.next_codes, batch.codes]), batch.goal_codes.repeat(2, 1)
        )
        outputs, actor_saw = agent.actor.trace(both)
        mean, unclamped = outputs[0].chunk(2, dim=1)
        log_std = unclamped.clamp(*LOG_STD_RANGE)
        actions, log_density = squash(mean, log_std, noise.flatten(0, 1))
        following, chosen = torch.cat([both, actions], dim=1).chunk(2)

        values = self.targets.trace(following)[0].amin(0)[:, 0] - temperature * log_density[:count]
        target = soft_target(batch.rewards, values, batch.terminated, self._config.discount)
        estimates, seen = critics.trace(torch.cat([both[count:], batch.actions], dim=1))
        errors = estimates - target[:, None]
        to_critics = critics.to_parameters(seen, errors / count)

        estimates, seen = critics.trace(chosen)
        values = estimates.amin(0)
        least = (estimates == values).float()
        to_actions = critics.to_inputs(seen, least / -least.sum(0), size)
        # For a = tanh u, the slope of a is 1 − a² and that of ln π is 2a.
        actions, log_std = actions[count:], log_std[count:]
        to_mean = torch.addcmul(to_actions, actions, 2 * temperature - to_actions * actions)
        to_log_std = to_mean * log_std.exp() * noise[1] - temperature
        to_log_std *= log_std == unclamped[count:]
        to_actor = agent.actor.to_parameters(
            [each[:, count:] for each in actor_saw],
            torch.cat([to_mean, to_log_std], dim=1)[None] / count,
        )

        entropy = -log_density[count:].mean()
        return [*to_actor, *to_critics, entropy[None] - self._entropy], {
            "critic": errors.square().mean(),
            "actor": -values.mean() - temperature * entropy,
            "entropy": entropy,
            "temperature": temperature,
        }
