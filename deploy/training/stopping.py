"""When a run is evaluated, and when it ends before its updates are used up."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from farreach.config.schema import Budget
from farreach.deploy.monitoring.status import Status
from farreach.deploy.training.plan import Plan
from farreach.replay.limiter import RateLimiter

logger = logging.getLogger(__name__)

COOLING = 0.2  # the last share of `budget.minutes`, in which learning rates fall to zero


def stands(stop: Mapping[str, Any] | None, budget: Budget) -> bool:
    """Whether an early stop holds under this budget. Raising or unsetting its key lifts it."""
    if not stop:
        return False
    limit = getattr(budget, stop["key"].removeprefix("budget."))
    return limit is not None and bool(limit <= stop["value"])


@dataclass(eq=False, repr=False)
class Stopping:
    """Ends a run by lowering `Status.budget`, so that it finishes as every run does."""

    _plan: Plan
    _limiter: RateLimiter
    _status: Status

    def __post_init__(self) -> None:
        config, self._tally = self._plan.experiment.config, self._status.tally
        self._budget, self._marks = config.budget, config.evaluation.interim + 1
        stop, self._tally.stopped = self._tally.stopped, None
        if stop and stands(stop, self._budget):  # it was interrupted on its way to the result
            self._stop(stop["key"], stop["value"], stop["updates"])

    def evaluation_due(self, updates: int) -> bool:
        marks, budget = self._marks, self._budget.updates
        return updates * marks // budget > self._tally.evaluated * marks // budget

    def holds(self, updates: int) -> bool:
        """Learners wait for a verdict, so that the weights which pass are the final ones."""
        return self._budget.until_success is not None and self.evaluation_due(updates)

    @property
    def evaluator_has_time(self) -> bool:
        """It may use the simulator during training, and no learner waits for its verdict."""
        return self._marks > 1 and self._budget.until_success is None

    @property
    def rate_share(self) -> float:
        """Of its scheduled learning rate, what an optimiser now takes."""
        if self._budget.minutes is None:
            return 1.0
        left = 1 - self._tally.seconds / 60 / self._budget.minutes
        return min(1.0, max(0.0, left / COOLING))

    def check_time(self, granted: int) -> None:
        minutes = self._budget.minutes
        if minutes is None or self._tally.stopped or self._tally.seconds < 60 * minutes:
            return
        recipe = self._plan.recipe
        end = min((granted // recipe.block + 1) * recipe.block, recipe.updates)
        # At a phase's end a policy may get an encoder that its actor has not been trained on.
        if recipe.specimen().phase(end - 1).until == end:
            end += recipe.block
        self._stop("budget.minutes", minutes, end)

    def check_success(self, updates: int, measures: Mapping[str, Any]) -> None:
        """`measures` are of an evaluation on tuning pairs. Unseen domains have no say."""
        target = self._budget.until_success
        judged = [
            at
            for at in measures["bins"]
            if at["episodes"] and at["split"] in ("train", "validation")
        ]
        if target is None or not judged or updates != self._status.updates:
            return
        if all(at["success"] >= target for at in judged):
            self._stop("budget.until_success", target, updates)

    def _stop(self, key: str, value: float, updates: int) -> None:
        if updates < self._status.budget:
            self._tally.stopped = {"key": key, "value": value, "updates": updates}
            self._status.budget = self._limiter.budget = updates
            logger.info("%s=%g is reached, so training ends at update %d.", key, value, updates)
