"""The keys of the task `gym`."""

from dataclasses import dataclass
from typing import Any, Literal

from farreach.core.options import code_option, mapping_option, option
from farreach.envs.domains.domain import NamedDomain


@dataclass(frozen=True)
class GymDomain(NamedDomain):
    kwargs: dict[str, Any] = mapping_option("Keyword arguments that are laid over `task.kwargs`.")


@dataclass(frozen=True)
class GymConfig:
    gym_id: str | None = code_option(
        "A Gymnasium id; `MODULE:ID` or `FILE.py:ID` names the code that registers it."
    )
    kwargs: dict[str, Any] = mapping_option("Keyword arguments of `gymnasium.make`.")
    reset_options: tuple[dict[str, Any], ...] = option(
        (), "The `options` of `reset`, which episodes take in turn."
    )
    episode_steps: int | None = option(
        None,
        "The most steps in a training episode. Unset: the environment's own limit, which always "
        "holds in evaluation.",
        ge=1,
        le=100_000,
    )
    distance: str | None = code_option(
        "`MODULE:FUNCTION` or `FILE.py:FUNCTION`, of an achieved and a desired goal. "
        "Unset: the straight line."
    )
    unit: str = option(
        "units", "The unit of the distance, for labels.", pattern=r"^[\w /°%-]{1,20}$"
    )
    success_radius: float | None = option(
        None,
        "A goal is reached within this distance. Unset: when `info` has a true `success` or "
        "`is_success`.",
        ge=0,
    )
    success_step: Literal["any", "last"] = option(
        "any", "The step of an episode at which its goal must be reached."
    )
    train_radius: float | None = option(
        None,
        "Train only on resets whose goal is within this distance, and evaluate in bins beyond it.",
        gt=0,
    )
    domains: tuple[GymDomain, ...] = option(
        (), "Variants of the environment in which the same actions should do the same."
    )
