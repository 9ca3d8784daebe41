"""One update of soft actor-critic."""

import copy
import math

import torch
from torch import Tensor, nn

from farreach.learners.base.method import Context
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.sac.agent import (
    SoftAgent,
    SoftControlConfig,
    Transitions,
    soft_target,
    squash,
)


class SoftTrainer(nn.Module):
    """Trains an agent's actor and critics, and the temperature, in one step of Adam.

    Each of `losses` reaches only its own part's parameters, so one sum trains all three.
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

    def update(self, batch: Transitions) -> dict[str, Tensor]:
        noise = torch.randn(
            (2, *batch.actions.shape), generator=self._context.generator, device=batch.codes.device
        )
        temperature = self.log_temperature.detach()[0].exp()
        losses, entropy = self.losses(batch, noise, temperature)
        tuning = self.log_temperature[0] * (entropy - self._entropy)
        self.optimiser.minimise(losses["critic"] + losses["actor"] + tuning)
        with torch.no_grad():
            torch._foreach_lerp_(self._targets, self._followed, self._config.target_rate)
        logged = {name: loss.detach() for name, loss in losses.items()}
        return logged | {"entropy": entropy, "temperature": temperature}

    def losses(
        self, batch: Transitions, noise: Tensor, temperature: Tensor
    ) -> tuple[dict[str, Tensor], Tensor]:
        """The two losses, and the entropy. `noise` draws the next states' actions, then their own.

        critic   mean (Q(s, a) − target)²
        actor    mean temperature · ln π(a′ | s) − min Q(s, a′), for a′ drawn from π
        """
        (agent,) = self._agent
        with torch.no_grad():
            following = agent.features(batch.next_codes, batch.goal_codes)
            actions, log_density = squash(*agent.gaussian(following), noise[0])
            values = self.targets(torch.cat([following, actions], dim=1)).amin(0)[:, 0]
            soft_values = values - temperature * log_density
            target = soft_target(
                batch.rewards, soft_values, batch.terminated, self._config.discount
            )
        features = agent.features(batch.codes, batch.goal_codes)
        estimates = agent.critics(torch.cat([features, batch.actions], dim=1))[..., 0]
        actions, log_density = squash(*agent.gaussian(features), noise[1])
        values = agent.critics(torch.cat([features, actions], dim=1), frozen=True).amin(0)
        entropy = -log_density.mean()
        critic, actor = (estimates - target).square().mean(), -values.mean() - temperature * entropy
        return {"critic": critic, "actor": actor}, entropy.detach()
