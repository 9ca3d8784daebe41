"""An agent as one function of tensors, from raw input to the environment's units."""

import torch
from torch import Tensor, nn

from farreach.learners.base.agent import Agent


class Graph(nn.Module):
    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent

    def blank_inputs(self, batch: int) -> tuple[Tensor, Tensor]:
        spec = self.agent.spec
        dtype = torch.uint8 if spec.pixels else torch.float32
        observation = torch.zeros(batch, *spec.observation_shape, dtype=dtype)
        if spec.goal_shape is None:
            return observation, observation.clone()
        return observation, torch.zeros(batch, *spec.goal_shape)

    def forward(self, observation: Tensor, goal: Tensor) -> tuple[Tensor, ...]:
        """The action and the distance; then, if the agent samples, each action's chance."""
        agent = self.agent
        codes = agent.encode(observation), agent.encode_goal(goal)
        if not agent.samples:
            return self._in_units(agent.act(*codes)), agent.gap(*codes)
        logits = agent.logits(*codes)
        uniform = torch.rand_like(logits).clamp(1e-30, 1 - 1e-7)  # so that the noise is finite
        drawn = (logits - (-uniform.log()).log()).argmax(dim=1)  # Gumbel-max
        return self._in_units(drawn), agent.gap(*codes), logits.softmax(dim=1)

    def _in_units(self, actions: Tensor) -> Tensor:
        """The twin of `TaskSpec.in_units`."""
        spec = self.agent.spec
        if not spec.action_low:
            return actions
        if spec.discrete:
            return actions + int(spec.action_low[0])
        low, high = torch.tensor(spec.action_low), torch.tensor(spec.action_high)
        return (low + (actions + 1) / 2 * (high - low)).maximum(low).minimum(high)
