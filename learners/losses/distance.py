"""Losses on distances that are counted in steps or moves. Each is a mean over rows."""

from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

_MULTIPLIER_RATE = 0.02  # of its logarithm


def backward_infonce(distances: Tensor, sources: Tensor, temperature: float) -> Tensor:
    """`lse_i f_ij − f_jj` with `f = −d / temperature`: each goal must pick out its own state.

    `distances` has shape (goal, state), and `sources` holds the index of each goal's state.
    """
    return cross_entropy(-distances / temperature, sources)


def spread(distances: Tensor) -> Tensor:
    """`40 / (d + 2) − 5 log(d + 2) − 0.03 d`, which pushes unrelated states apart.

    The first term keeps neighbourhoods from folding, and the last keeps the longest paths taut.
    """
    padded = distances + 2
    return (40 * padded.reciprocal() - 5 * padded.log() - 0.03 * distances).mean()


def step_excess(distances: Tensor, moves: Tensor | float = 1.0) -> Tensor:
    """`relu(d(s, s′) − moves)²`: a later state is no farther than it took to get there."""
    return (distances - moves).relu().square().mean()


def ground(visited: Tensor, scattered: Tensor) -> Tensor:
    """The logistic loss of log odds that should be low on replay's points, and high beside them."""
    return softplus(visited).mean() + softplus(-scattered).mean()


def multiplier_change(excess: Tensor, tolerance: float) -> Tensor:
    """What to add to the log of `step_excess`'s weight, to hold that loss at `tolerance²`."""
    return _MULTIPLIER_RATE * (excess / tolerance**2 - 1).clamp(max=1)


def trap(distances: Tensor, onward: Tensor, least_progress: float) -> Tensor:
    """Raises `d(s, g)` where the best next state, at `onward`, is not `least_progress` nearer.

    The push grows from 0 to 1 as progress falls to nothing. As in a TD backup, the next state is a
    fixed target: lowering it would only move the trap there.
    """
    push = (1 - (distances - onward) / least_progress).clamp(0, 1).detach()
    return (push * (onward.detach() + least_progress - distances)).mean()
