"""The critics of `crl` and `cmd1`. Their distances are minus logits, and so in nats."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from farreach.core.task import TaskSpec
from farreach.learners import heads
from farreach.learners.all_pairs import l2_pairs, mrn_pairs
from farreach.learners.baselines.critic_agent import Critic, CriticConfig
from farreach.learners.networks.inputs import rest_size
from farreach.learners.networks.layers import network


class ContrastiveCritic(Critic):
    """`φ(s, a)`. A state by itself takes the mean over discrete actions, or the action zero."""

    def __init__(self, config: CriticConfig, spec: TaskSpec, code_size: int) -> None:
        super().__init__()
        self._spec = spec
        inputs = code_size + (0 if spec.discrete else spec.action_size)
        self.trunk = network(inputs, *config.hidden).append(nn.SiLU())
        self.latent = nn.Linear(config.hidden[-1], config.latent_size)
        if spec.discrete:  # what each action adds, which is little beside the state's own part
            self.offsets = nn.Linear(config.hidden[-1], spec.action_size * config.latent_size)
            for parameter in self.offsets.parameters():
                nn.init.zeros_(parameter)

    def source(self, codes: Tensor, actions: Tensor) -> Tensor:
        latents: Tensor = self.latent(self.trunk(torch.cat([codes, actions], dim=1)))
        return latents

    def sources(self, codes: Tensor) -> Tensor:
        hidden = self.trunk(codes)
        offsets = self.offsets(hidden).unflatten(1, (self._spec.action_size, -1))
        latents: Tensor = (self.latent(hidden) - offsets.mean(dim=1))[:, None] + offsets
        return latents

    def state(self, codes: Tensor) -> Tensor:
        size = 0 if self._spec.discrete else self._spec.action_size
        return self.source(codes, codes.new_zeros(codes.shape[0], size))

    @abstractmethod
    def pairs(self, sources: Tensor, targets: Tensor) -> Tensor:
        """`head` from every source to every target."""


class MRNCritic(ContrastiveCritic):
    """One encoder for states and goals, so its distance is a quasimetric."""

    def __init__(self, config: CriticConfig, spec: TaskSpec, code_size: int, parts: int) -> None:
        super().__init__(config, spec, code_size)
        self._parts = parts

    def head(self, sources: Tensor, targets: Tensor) -> Tensor:
        return heads.mrn(sources, targets, self._parts)

    def pairs(self, sources: Tensor, targets: Tensor) -> Tensor:
        return mrn_pairs(sources, targets, self._parts)


class TwoEncoderCritic(ContrastiveCritic):
    """Goals have their own encoder, `ψ(g)`, which reads the position in any code."""

    def __init__(self, config: CriticConfig, spec: TaskSpec, code_size: int, forward: bool) -> None:
        super().__init__(config, spec, code_size)
        self._position, self._forward = code_size - rest_size(spec), forward
        self.goal_encoder = network(self._position, *config.hidden, config.latent_size)

    def target(self, goal_codes: Tensor) -> Tensor:
        latents: Tensor = self.goal_encoder(goal_codes[:, : self._position])
        return latents

    def distance(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """The successor distance `f(g, g) − f(s, g)`, in which any offset for `g` cancels.

        The forward loss leaves an offset for `s` instead, so it takes `f(s, s) − f(s, g)`.
        """
        source, target = self.state(codes), self.target(goal_codes)
        own = (source, self.target(codes)) if self._forward else (self.state(goal_codes), target)
        return (self.head(source, target) - self.head(*own)).relu()


class L2Critic(TwoEncoderCritic):
    def head(self, sources: Tensor, targets: Tensor) -> Tensor:
        return heads.l2(sources, targets)

    def pairs(self, sources: Tensor, targets: Tensor) -> Tensor:
        return l2_pairs(sources, targets)


class MLPCritic(TwoEncoderCritic):
    """The encoders' last layers are the first of a network that reads both."""

    def __init__(self, config: CriticConfig, spec: TaskSpec, code_size: int, forward: bool) -> None:
        super().__init__(config, spec, code_size, forward)
        self.joint = network(config.latent_size, config.latent_size, 1).insert(0, nn.SiLU())

    def head(self, sources: Tensor, targets: Tensor) -> Tensor:
        distances: Tensor = self.joint(sources + targets)[..., 0]
        return distances

    def pairs(self, sources: Tensor, targets: Tensor) -> Tensor:
        return self.head(sources[:, None], targets)
