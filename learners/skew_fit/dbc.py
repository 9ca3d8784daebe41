"""`dbc`: an encoder whose distances are a bisimulation metric. Its reward is an oracle's.

After "Learning Invariant Representations for Reinforcement Learning without Reconstruction".
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from farreach.learners.skew_fit.oracle_reward import OracleReward

BISIMULATION_WEIGHT = 0.5  # as in the authors' code
CENTRING_WEIGHT = 0.05  # no other term sees where the latents lie, and without it they drift far


def bisimulation_loss(
    latents: Tensor, rewards: Tensor, predicted: Tensor, discount: float
) -> Tensor:
    """(‖zᵢ − zⱼ‖₁ − |rᵢ − rⱼ| − γ‖ẑ′ᵢ − ẑ′ⱼ‖₂)², averaged over pairs of different rows.

    `rewards` is (batch, goals). Two steps are compared under the same goal, and |rᵢ − rⱼ| is the
    mean over goals. The dynamics are deterministic, so the last term is their Wasserstein distance.
    """

    def differences(rows: Tensor) -> Tensor:
        return rows[:, None] - rows[None]

    with torch.no_grad():
        later = differences(predicted).square().sum(-1).sqrt()
        targets = differences(rewards).abs().mean(-1) + discount * later
    errors = differences(latents).abs().sum(-1) - targets
    return errors.square().sum() / max(1, len(latents) * (len(latents) - 1))


class DBC(OracleReward):
    def encoder_loss(self, steps: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        gather = self.context.group.gather
        latents = self.encoder(steps["observation"])[0]
        with torch.no_grad():
            following = self.encoder(steps["next_observation"])[0]
        predicted = self.dynamics(latents, steps["action"])
        rewards = self.reward(gather(steps["next_state"])[:, None], gather(steps["state"]))
        everyone = gather(latents)
        bisimulation = bisimulation_loss(
            everyone, rewards, gather(predicted.detach()), self.config.discount
        )
        dynamics = mse_loss(predicted, following)
        reward = self.reward_loss(latents, predicted, steps)
        terms = {"bisimulation": bisimulation, "dynamics": dynamics, "reward": reward}
        centring = CENTRING_WEIGHT * everyone.mean(0).square().sum()
        return BISIMULATION_WEIGHT * bisimulation + dynamics + reward + centring, terms
