"""Finds the local minima of a learned distance by walking into them."""

import torch
from torch import Tensor, nn

from farreach.learners.cqm.quasimetric import Quasimetric

_ARRIVED = 1.5  # moves from the goal
_LIFETIME = 300  # updates


class ImaginedRollouts(nn.Module):
    """Each makes one greedy move towards its goal in every update.

    Random pairs of states seldom land on a trap, which is small. A rollout that falls into one
    stays there until it is gone, so traps are met in proportion to the episodes they would end.
    """

    states: Tensor
    goals: Tensor
    life: Tensor

    def __init__(self, count: int, state_size: int) -> None:
        super().__init__()
        self.register_buffer("states", torch.zeros(count, state_size))
        self.register_buffer("goals", torch.zeros(count, state_size))
        self.register_buffer("life", torch.zeros(count))

    def restart(self, pool: Tensor, quasimetric: Quasimetric, candidates: int) -> None:
        """Give those that are done a start and a goal from `pool`, of two rows for each or more.

        The start is the farthest from the goal of so many candidates. The longest paths are the
        rarest, and the likeliest to begin at a trap.
        """
        pool = pool[: 2 * len(self.life)]
        done, (states, goals) = self.life[:, None] <= 0, pool.chunk(2)
        if candidates > 1:
            rows = torch.arange(len(states), device=pool.device)
            rows = (rows[:, None] + torch.arange(candidates, device=pool.device)) % len(states)
            with torch.no_grad():
                starts, ends = quasimetric.embed(pool).chunk(2)
                farthest = quasimetric.between(starts[rows], ends[:, None]).argmax(dim=1)
            states = states[rows.gather(1, farthest[:, None])[:, 0]]
        self.states.copy_(states.where(done, self.states))
        self.goals.copy_(goals.where(done, self.goals))
        self.life.masked_fill_(done[:, 0], _LIFETIME)

    def advance(self, ahead: Tensor, distances: Tensor) -> None:
        """Move to the nearest of each one's next states, given as (rollout, choice, ...)."""
        nearest, choice = distances.min(dim=1)
        self.states.copy_(ahead.take_along_dim(choice[:, None, None], dim=1)[:, 0])
        self.life.sub_(1).mul_(nearest > _ARRIVED)
