"""The keys of `cqm`."""

from dataclasses import dataclass, replace
from typing import TypeVar

from farreach.core.options import option
from farreach.learners.networks.layers import check_widths
from farreach.learners.sac.agent import SoftControlConfig

_MOST_ROWS = 65536  # in an update
SHARE = 8  # rows of a batch for each contrastive pair
_RATE = 3e-3
SOFTNESS = 0.25  # moves; a probe that is this much farther than another has 1/e of its say

LOW_LEVEL_KEYS = frozenset({"low_level_hidden", "low_level_learning_rate", "low_level_discount"})
CONTROLLER_KEYS = LOW_LEVEL_KEYS | {
    *("support_weight", "coarseness", "lookahead", "final_approach"),
    *("ground_weight", "subgoal_steps", "noise_correlation"),
    *("goal_radius", "subgoals", "rest"),
    *("steadiness", "softness", "controller_from", "jerk_cost"),
}
"""Those that not every controller reads."""
TRAP_KEYS = ("trap_progress", "trap_rollouts", "trap_candidates")

S = TypeVar("S", bound=SoftControlConfig)


@dataclass(frozen=True)
class CQMConfig:
    """The `agent.*` keys of `cqm`."""

    batch_size: int = option(
        256, "Transitions in an update, over all learners; a multiple of 8.", ge=8, le=_MOST_ROWS
    )
    learning_rate: float = option(
        _RATE,
        "Adam's first rate, which falls along a cosine. A low-level policy's is in proportion.",
        gt=0,
    )
    contrast_weight: float = option(
        1.0,
        "The weight of the InfoNCE loss on later states. The default is 0 where `greedy` explores "
        "on states with continuous actions, unless a subclass replaces this loss.",
        ge=0,
    )
    spread_weight: float = option(
        1.0, "The weight of the loss that pushes unrelated states apart.", ge=0
    )
    trap_weight: float = option(2.0, "The weight of the loss that fills in local minima.", ge=0)
    support_weight: float = option(
        0.0,
        "`greedy`: keeps the agent to where replay has been, in steps a nat. With `task.dataset` "
        "alone, the default is 8.",
        ge=0,
    )
    coarseness: float = option(
        1.0,
        "`greedy`: stretches the distance's features and its range, for a world whose walls are "
        "many steps apart.",
        gt=0,
        in_weights=True,
    )
    lookahead: int = option(
        0,
        "`greedy`: steps for which each of 3ⁿ − 1 directions is imagined held, for wide corridors. "
        "With 0, only the corners of the action box are tried.",
        ge=0,
        le=64,
    )
    final_approach: int = option(
        0,
        "`greedy`: steps from the goal within which it heads straight there, unless the distance "
        "is over three times as many. For goals that may lie off a data set.",
        ge=0,
        le=1000,
    )
    controller: str = option(
        "auto",
        "How the agent acts on the distance: `greedy`, `heading`, `subgoal`, `actor`, `servo` or "
        "`imitation`. `auto` takes the one that suits the task.",
    )
    controller_turns: int = option(
        1,
        "Steps of the controller's networks in an update, each on a batch of its own. The "
        "distance takes one. More suit a body that is harder to learn than its world.",
        ge=1,
        le=64,
    )
    hidden: tuple[int, ...] = option((128, 128), "Units in each layer of the distance's network.")
    contrast_temperature: float = option(
        5.0, "The temperature of the InfoNCE loss, in moves.", gt=0
    )
    pair_discount: float | None = option(
        None,
        "A state k steps later is drawn in proportion to this to the power k. Unset: 0.9 for "
        "`greedy`, 1 − 1/`subgoal_steps` for `heading`, 0.85 for `subgoal`, and 0.97 for `actor` "
        "and `imitation`.",
        gt=0,
        lt=1,
    )
    step_tolerance: float = option(
        0.12, "The root mean square by which a pair may exceed its time apart, in moves.", gt=0
    )
    trap_progress: float = option(
        0.3, "An imagined rollout that gains less than this in a move is trapped.", gt=0
    )
    trap_rollouts: float = option(
        1 / SHARE, "Imagined rollouts for each row of the batch.", ge=1 / SHARE, le=0.5
    )
    trap_candidates: int = option(
        1, "An imagined rollout starts at the farthest from its goal of so many.", ge=1, le=64
    )
    noise_correlation: float | None = option(
        None,
        "The correlation of exploration noise. Unset: 0.97 for `heading`, 0.9 for `subgoal`, "
        "0.8 for `actor` and `imitation`, and otherwise 0.95.",
        ge=0,
        le=1,
    )
    ground_weight: float = option(
        20.0,
        "Not `greedy` or `imitation`: of the loss that learns where replay has been.",
        ge=0,
    )
    subgoal_steps: int | None = option(
        None,
        "`heading`, `subgoal`: the steps in a move. Unset: 10 for `heading`, and `subgoal` "
        "measures it.",
        ge=2,
        le=1000,
        in_weights=True,
    )
    low_level_hidden: tuple[int, ...] | None = option(
        None,
        "Units in each layer of a low-level policy. Unset: [96, 96] for `subgoal`, "
        "[128, 128, 128] for `actor`, [256, 256, 256] for `imitation`, and otherwise [128, 128].",
    )
    low_level_learning_rate: float | None = option(
        None,
        "Adam's rate for a low-level policy. Unset: two thirds of `learning_rate`, or one third "
        "for `sac` under `pa-cqm`.",
        gt=0,
    )
    low_level_discount: float | None = option(
        None,
        "A low-level policy's discount. Unset: 0.96 for `heading` and `actor`, 0.93 for "
        "`subgoal`, and 0.95 for `sac` under `pa-cqm`.",
        ge=0,
        lt=1,
    )
    goal_radius: float | None = option(
        None,
        "`actor`, `heading`: within which the agent counts itself at its goal, in the goal's "
        "units. The default is half the task's radius of success, if it has one.",
        gt=0,
    )
    subgoals: bool = option(True, "`actor`: follow the distance. Off: head straight for far goals.")
    rest: bool = option(True, "`greedy`, `heading`: stop at the goal. Off: keep full speed there.")
    steadiness: float = option(
        1.0,
        "`heading`: scales the costs of bouncing, tilting and falling that grow in training.",
        ge=0,
    )
    softness: float = option(
        SOFTNESS,
        "`heading`: once trained, it averages over the directions within about this many moves of "
        "the best. More keeps the body clear of corners.",
        gt=0,
    )
    controller_from: str | None = option(
        None,
        "`heading`: a run with the same body, whose low-level policy is taken and trained no more.",
        pattern=".",
    )
    jerk_cost: float = option(
        0.2,
        "`servo`: the weight of an action's departure from the joints' present speeds.",
        ge=0,
        le=10,
    )

    def __post_init__(self) -> None:
        if self.batch_size % SHARE:
            raise ValueError(f"agent.batch_size must be a multiple of {SHARE}")
        if self.controller_turns * self.batch_size > _MOST_ROWS:
            raise ValueError(
                f"agent.controller_turns times agent.batch_size must be at most {_MOST_ROWS:,}"
            )
        check_widths("hidden", self.hidden)
        if self.low_level_hidden is not None:
            check_widths("low_level_hidden", self.low_level_hidden)


def low_level_config(config: CQMConfig, usual: S) -> S:
    """A low-level policy's `usual` settings, changed by the keys that reach it."""
    rate = usual.learning_rate * (config.learning_rate / _RATE)
    discount, correlation = config.low_level_discount, config.noise_correlation
    return replace(
        usual,
        batch_size=config.batch_size,
        hidden=config.low_level_hidden or usual.hidden,
        learning_rate=config.low_level_learning_rate or rate,
        discount=usual.discount if discount is None else discount,
        noise_correlation=usual.noise_correlation if correlation is None else correlation,
    )
