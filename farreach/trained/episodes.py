"""A run's episodes as others can use them: in the environment's forms and units."""

from collections.abc import Iterator, Mapping
from contextlib import closing

import numpy as np

from farreach.actors.actor import Actor
from farreach.config.experiment import Experiment
from farreach.core.errors import InputError, RunError
from farreach.core.interface.reading import ACHIEVED
from farreach.core.policy import Collection, LearnerState, Snapshot
from farreach.core.rollout import Grant, Rollout
from farreach.core.streams import draw_seed, stream
from farreach.core.task import MOST_UNSTABLE, STEADYING, Array, TaskSpec
from farreach.replay.datasets.survey import column_of
from farreach.replay.log.records import LogReader, decode

Rows = Mapping[str, Array]
"""Whole episodes end to end, a row for each state, in the layout that `task.dataset` reads."""


def played(
    experiment: Experiment, learner: LearnerState, episodes: int, explore: bool, seed: int
) -> Iterator[Rollout]:
    """Towards the task's training goals, in each training domain in turn."""
    config, task = experiment.config, experiment.build_task()
    policy = experiment.build_policy(task)
    own = draw_seed(stream(seed, "collect"))  # or they would be training's first episodes
    domains, ticket, left, dropped = task.spec.domains, 0, episodes, 0
    most = min(config.actors.simulations, -(-episodes // domains))
    while left:
        count = min(most, left)
        with closing(Actor(task, policy, Collection(), count, own, exploring=explore)) as actor:
            actor.load(Snapshot(learner.updates, learner.policy_weights))
            while left >= count:
                rollout, unstable = actor.collect(Grant(ticket, (ticket % domains,)))
                ticket, left, dropped = ticket + 1, left - count + unstable, dropped + unstable
                if dropped > MOST_UNSTABLE * (episodes + dropped):
                    raise RunError(f"{dropped} episodes gave NaN, or diverged. {STEADYING}")
                if rollout:
                    yield rollout


def logged(log: LogReader) -> Iterator[Rollout]:
    if not (entries := log.contents().entries):
        raise InputError(
            "This run's durable log is empty or gone, so it has no replay to write. Leave out "
            "--replay for episodes of its policy."
        )
    return (decode(log.read(entry), entry) for entry in entries)


def require_writable(spec: TaskSpec) -> None:
    seen, goal = spec.readings
    unplaced = [part for part in seen.parts if not column_of(part.path)]
    unplaced += [part for part in goal.parts if part.path]
    coarse = [part for at in (seen, goal) for part in at.parts if part.levels and not at.pixels]
    if unplaced or coarse:
        raise InputError(
            f"A data set cannot hold this environment's `{(unplaced + coarse)[0].name or 'goal'}`. "
            "It takes an `observation` and goals that are one array each, and pictures only where "
            "the policy sees them whole."
        )


def rows_of(rollout: Rollout, spec: TaskSpec) -> Iterator[Rows]:
    """For each domain that it was seen in."""
    seen, goal = spec.readings
    sizes = rollout.lengths + 1
    ends = np.cumsum(sizes)
    last = np.isin(np.arange(ends[-1]), ends - 1)
    actions = np.insert(spec.in_units(rollout.action), np.cumsum(rollout.lengths), 0, axis=0)
    for view, domain in enumerate(rollout.domains):
        achieved = rollout.observation if rollout.achieved is None else rollout.achieved
        parts = zip(seen.parts, seen.undone(rollout.observation[view]), strict=True)
        failed = last & np.repeat(rollout.terminated[view], sizes)
        yield {column_of(part.path): values for part, values in parts} | {
            column_of(ACHIEVED): goal.undone(achieved[view])[0],
            "desired_goals": np.repeat(goal.undone(rollout.desired[view])[0], sizes, axis=0),
            "actions": actions,
            "rewards": np.where(failed, -1, 0).astype(np.float32),
            "terminals": failed,
            "timeouts": last & ~failed,
            "valids": ~last,
            "domains": np.full(len(last), domain, np.int16),
        }
