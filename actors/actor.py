"""Collects training episodes, many simulations at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np

from farreach.actors.evaluation import Steering, at_random, require_finite, select
from farreach.actors.roaming import Roamer
from farreach.core.policy import Collection, Policy, Snapshot
from farreach.core.rollout import Grant, Rollout, joined
from farreach.core.streams import draw_seed, stream
from farreach.core.task import Array, Pairs, Roaming, Simulation, Task, View


@dataclass(frozen=True)
class _Trace:
    """One domain's episodes, as (episode, time, ...), stepped on past their ends."""

    observation: Array
    achieved: Array | None
    state: Array | None
    action: Array
    desired: Array  # the last, where goals move
    terminated: Array
    ended: Array  # by termination, or by the environment's truncation
    unstable: Array


class Actor:
    def __init__(
        self,
        task: Task,
        policy: Policy,
        collection: Collection,
        simulations: int,
        seed: int,
        index: int = 0,
        incarnation: int = 0,
        exploring: bool = True,
    ) -> None:
        self._task, self._policy, self._collection = task, policy, collection
        self._count, self._seed = simulations, seed
        self._index, self._incarnation = index, incarnation
        self._exploring = exploring
        self._instances: dict[int, Simulation] = {}  # one for each domain
        self._snapshot = Snapshot(0, {})
        self._roamer: Roamer | None = None
        if isinstance(task, Roaming) and task.origin is not None:
            self._roamer = Roamer(task, task.origin, task.scoring.edges[1], simulations)

    def load(self, snapshot: Snapshot) -> None:
        self._policy.load(snapshot.weights)
        self._snapshot = snapshot

    def collect(self, grant: Grant) -> tuple[Rollout | None, int]:
        """The sound episodes, if any, and how many were dropped because their physics diverged."""
        rng = stream(self._seed, "rollout", grant.ticket)
        roamer = self._roamer
        pairs = roamer.pairs(rng) if roamer else self._task.training_pairs(rng, self._count)
        reset_seed = draw_seed(rng)
        size = self._task.scoring.batch or self._count
        batches = (select(pairs, slice(at, at + size)) for at in range(0, self._count, size))
        made = [self._assemble(grant, self._traces(grant, at, reset_seed, rng)) for at in batches]
        sound = [rollout for rollout in made if rollout]
        dropped = self._count - sum(len(rollout.lengths) for rollout in sound)
        return joined(sound) if sound else None, dropped

    def _simulation(self, count: int, domain: int) -> AbstractContextManager[Simulation]:
        if self._task.scoring.batch:  # the task keeps what is dear to make, and lends it again
            return closing(self._task.simulate(count, domain))
        if domain not in self._instances:
            self._instances[domain] = self._task.simulate(count, domain)
        return nullcontext(self._instances[domain])

    def _traces(
        self, grant: Grant, pairs: Pairs, reset_seed: int, rng: np.random.Generator
    ) -> list[_Trace]:
        traces: list[_Trace] = []
        for domain in grant.domains:
            with self._simulation(len(pairs), domain) as simulation:
                begin = (
                    partial(self._roamer.begin, simulation) if self._roamer else simulation.reset
                )
                start = begin(pairs, reset_seed)
                goals = self._goals(simulation, start, domain, rng)
                if traces:
                    script = iter(traces[0].action.swapaxes(0, 1))
                    steps = traces[0].action.shape[1]
                    trace = self._run(simulation, start, goals, _replaying(script), steps)
                elif not self._exploring:
                    trace = self._run(simulation, start, goals, self._policy.towards)
                elif self._task.spec.random_walks:
                    trace = self._run(simulation, start, goals, at_random(self._task.spec, rng))
                else:
                    steering = partial(self._policy.towards, rng=rng)
                    trace = self._run(simulation, start, goals, steering)
                traces.append(trace)
        if self._roamer:
            paths = trace.observation if trace.achieved is None else trace.achieved
            self._roamer.note(paths, (trace.terminated | trace.unstable)[:, -1])
        return traces

    def close(self) -> None:
        for simulation in self._instances.values():
            simulation.close()

    def _goals(
        self, simulation: Simulation, start: View, domain: int, rng: np.random.Generator
    ) -> Array:
        if not self._collection.replay_goals:
            return simulation.desired()
        if self._snapshot.goals is None:  # replay is still empty
            return start.achieved
        pool = self._snapshot.goals[domain]
        goals: Array = pool[rng.integers(len(pool), size=len(start.error))]
        return goals

    def _run(
        self,
        simulation: Simulation,
        start: View,
        goals: Array,
        steering: Steering,
        steps: int | None = None,
    ) -> _Trace:
        """For so many steps, or else until every episode has ended."""
        views, actions, behaviour = [start], [], steering(goals)
        for _ in range(steps or self._task.spec.episode_steps):
            actions.append(require_finite(behaviour(views[-1].observation)))
            views.append(simulation.step(actions[-1]))
            if views[-1].desired is not None and not self._collection.replay_goals:
                goals = views[-1].desired
                behaviour = steering(goals)
            if steps is None and views[-1].ended.all():
                break
        separate = self._task.spec.goal_shape is not None
        oracle = self._collection.true_state
        return _Trace(
            observation=_by_episode([view.observation for view in views]),
            achieved=_by_episode([view.achieved for view in views]) if separate else None,
            state=_by_episode([view.state for view in views]) if oracle else None,
            action=_by_episode(actions),
            desired=goals,
            terminated=_by_episode([view.terminated for view in views[1:]]),
            ended=_by_episode([view.ended for view in views[1:]]),
            unstable=_by_episode([view.unstable for view in views[1:]]),
        )

    def _assemble(self, grant: Grant, traces: list[_Trace]) -> Rollout | None:
        # A tuple ends when its first view does, and is dropped whole if any view diverged.
        terminated = np.stack([trace.terminated for trace in traces])
        over = np.asarray(np.any([trace.ended for trace in traces], axis=0))
        over[:, -1] = True
        lengths = over.argmax(axis=1) + 1
        last = (slice(None), np.arange(len(lengths)), lengths - 1)
        sound = ~np.asarray(np.stack([trace.unstable for trace in traces])[last].any(axis=0))
        if not sound.any():
            return None
        states = (np.arange(over.shape[1] + 1) <= lengths[:, None]) & sound[:, None]
        achieved = [trace.achieved[states] for trace in traces if trace.achieved is not None]
        truth = [trace.state[states] for trace in traces if trace.state is not None]
        return Rollout(
            ticket=grant.ticket,
            actor=self._index,
            incarnation=self._incarnation,
            version=self._snapshot.version,
            domains=np.array(grant.domains),
            lengths=lengths[sound],
            action=traces[0].action[states[:, 1:]],
            observation=np.stack([trace.observation[states] for trace in traces]),
            achieved=np.stack(achieved) if achieved else None,
            desired=np.stack([trace.desired[sound] for trace in traces]),
            terminated=terminated[last][:, sound],
            state=np.stack(truth) if truth else None,
        )


def _replaying(script: Iterator[Array]) -> Steering:
    return lambda goals: lambda observations: next(script)


def _by_episode(steps: list[Array]) -> Array:
    return np.array(steps).swapaxes(0, 1)  # `np.stack` loops in Python
