"""Scores a policy's weights on start-goal pairs that every method and seed shares."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from farreach.actors.evaluation import (
    Outcomes,
    Steering,
    at_random,
    idle,
    join,
    openings,
    run_episodes,
    select,
)
from farreach.actors.walks import DISCOUNT, Walks, walk
from farreach.analysis.measures.consistency import bellman_error, triangle_violations
from farreach.analysis.measures.horizon import (
    Bin,
    Invariance,
    generalisation,
    invariance,
    success_by_distance,
)
from farreach.analysis.measures.intervals import wilson
from farreach.analysis.measures.latents import chance_error, latent_error_rate, probe_error
from farreach.config.experiment import Experiment
from farreach.core.policy import Policy, Tabulating
from farreach.core.streams import draw_seed, stream
from farreach.core.task import Array, Bisecting, DomainLabel, Drifting, Pairs, Task
from farreach.trained.bins import Bins, bin_edges, drawn_apart

PROBE_STATES = 500
TRIANGLE_STATES = 48
GRID_BATCH = 1024
OUTSIDE_BASELINE = 64  # episodes of the random policy, which run to the limit in Python


@dataclass(frozen=True)
class Gallery:
    """The same states, as each evaluated domain shows them."""

    states: Array
    pictures: list[Array]
    matched: list[bool]  # false for a domain whose resets gave other states


class Part(NamedTuple):
    """Episodes of a final evaluation that depend on no others."""

    kind: Literal["policy", "guided"]
    domain: int = 0
    group: int = 0


class Trial:
    """A fixed set of pairs, and what the baselines score on it."""

    def __init__(self, task: Task, episodes: int, seed: int, bins: Bins = "task") -> None:
        self.task, self.seed = task, seed
        self.reset_seed = draw_seed(stream(seed, "evaluation resets"))
        edges = task.scoring.edges
        self.edges = self._drawn_edges = bin_edges(task, bins)
        if drawn_apart(task.scoring):
            draws = [(episodes, low, min(high, edges[-1])) for low, high in pairwise(self.edges)]
        elif task.scoring.terms:
            draws = [(episodes, edges[0], math.inf)]
        else:  # the score is a mean error, so goals keep the task's own distribution
            draws = [(episodes * (len(edges) - 1), edges[0], edges[-1])]
        self.groups: list[Pairs] = [
            task.evaluation_pairs(stream(seed, "evaluation pairs", index), *draw)
            for index, draw in enumerate(draws)
        ]
        self._widen(self.groups[0].distance)

    def run(
        self, steering: Steering, domain: int = 0, staying: bool = False, group: int | None = None
    ) -> Outcomes:
        if group is not None:
            groups, batch = [self.groups[group]], None
        elif self.task.spec.lattice:  # a step costs little more for all episodes than for one
            groups, batch = [join(self.groups)], GRID_BATCH
        else:
            groups, batch = self.groups, None
        outcomes = run_episodes(
            self.task, domain, groups, steering, self.reset_seed, batch=batch, staying=staying
        )
        self._widen(outcomes.distance)
        return outcomes

    def bins(self, split: str, outcomes: list[Outcomes]) -> list[Bin]:
        """Pooled over the outcomes of several domains."""
        distance = np.stack([one.distance for one in outcomes])
        success = np.stack([one.success for one in outcomes])
        return success_by_distance(split, self.edges, distance, success)

    def _widen(self, distance: Array) -> None:
        """An outside environment may begin an episode beyond the last bin."""
        farthest = distance[np.isfinite(distance)].max(initial=0)
        while self.task.scoring.terms and self.edges[-1] < farthest:
            self.edges = (*self.edges, 2 * self.edges[-1])

    def invariance(
        self, steering: Steering, direct: Outcomes, guided: Outcomes | None = None
    ) -> Invariance | None:
        """On a bin's worth of pairs from beyond the first bin, in the first domain."""
        if not self.bisects:
            return None
        edges, (first, rows) = self._drawn_edges, self._far_rows()
        guided = guided or self.guided(steering)
        return invariance(edges[first], edges[-1], direct.success[rows], guided.success)

    @property
    def bisects(self) -> bool:
        return isinstance(self.task, Bisecting) and self.task.scoring.ends_at_goal

    def guided(self, steering: Steering) -> Outcomes:
        """Those pairs' episodes, aimed at midpoints."""
        assert isinstance(self.task, Bisecting)
        waypoints = partial(self.task.midpoints, rng=stream(self.seed, "midpoints"))
        pairs = select(join(self.groups), self._far_rows()[1])
        return run_episodes(self.task, 0, [pairs], steering, self.reset_seed, waypoints)

    def _far_rows(self) -> tuple[int, Array]:
        first, count = min(1, len(self.groups) - 1), len(self.groups[0])
        return first, np.arange(first * count, sum(map(len, self.groups)), len(self.groups) - first)

    # A baseline looks at nothing and domains share their physics, so one domain speaks for all.

    @cached_property
    def random(self) -> Outcomes:
        steering = at_random(self.task.spec, stream(self.seed, "random policy"))
        if not self.task.scoring.terms:
            return self.run(steering)
        groups = [select(each, slice(OUTSIDE_BASELINE // len(self.groups))) for each in self.groups]
        outcomes = run_episodes(self.task, 0, groups, steering, self.reset_seed)
        self._widen(outcomes.distance)
        return outcomes

    @property
    def random_bins(self) -> list[Bin]:
        return self.bins("train", [self.random])

    @cached_property
    def idle_error(self) -> float:
        return float(self.run(idle(self.task.spec)).error.mean())


def _failures(outcomes: Outcomes, termination: str) -> dict[str, int]:
    endings = outcomes.endings(termination)
    return {cause: int((endings == cause).sum()) for cause in (termination, "clock", "unstable")}


def divisible(task: Task, policy: Policy) -> bool:
    """Whether a final evaluation has parts.

    A policy that samples carries its stream from one batch to the next, and an outside environment
    may be dear to start again.
    """
    return not (getattr(policy, "samples", True) or task.spec.lattice or task.scoring.terms)


class Evaluator:
    def __init__(self, experiment: Experiment) -> None:
        config = experiment.config
        self.task = experiment.build_task()
        self.policy: Policy = experiment.build_policy(self.task)
        self.config = config.evaluation
        self.domains: dict[int, DomainLabel] = {
            index: label
            for index, label in enumerate(self.task.scoring.domains)
            if label.split in ("train", "physics", self.config.held_out)
        }
        held_out = [at for at, label in self.domains.items() if label.split == self.config.held_out]
        self.shown_domains = held_out or [0]  # in which reports and videos show the policy
        self._latest: dict[int, Outcomes] = {}  # by domain
        self._tunes = config.budget.until_success is not None
        self._trials: dict[tuple[int, bool], Trial] = {}
        self._gallery: Gallery | None = None

    def parts(self) -> list[Part]:
        """Those of a final evaluation that other processes could play, the longest first."""
        if not divisible(self.task, self.policy):
            return []
        trial = self.trial(self.config.episodes)
        groups, domains = reversed(range(len(trial.groups))), self.domains or [0]
        own = [Part("policy", domain, group) for group in groups for domain in domains]
        return [Part("guided")] * trial.bisects + own

    def prepare(self) -> None:
        """Plays the episodes of a final evaluation that need no weights, and keeps them."""
        if divisible(self.task, self.policy):
            trial = self.trial(self.config.episodes)
            _ = trial.random, self._needs_idle and trial.idle_error, self._walked and self._walks

    def play(self, weights: Mapping[str, Array], part: Part) -> Outcomes:
        self.policy.load(weights)
        trial = self.trial(self.config.episodes)
        if part.kind == "policy":
            staying = self._stays and not part.domain
            return trial.run(self.policy.towards, part.domain, staying, part.group)
        return trial.guided(self.policy.towards)

    @property
    def _needs_idle(self) -> bool:
        return bool(self.domains) or not self.task.scoring.ends_at_goal

    @property
    def _stays(self) -> bool:
        """A grid's policy samples its moves, and is not meant to stay."""
        return self.task.scoring.ends_at_goal and not self.task.spec.lattice

    def evaluate(
        self,
        weights: Mapping[str, Array],
        final: bool,
        played: Mapping[Part, Outcomes] | None = None,
    ) -> dict[str, Any]:
        """The JSON of docs/reference/evaluation.md. The same weights give the same answer.

        `played` has all of `parts`, or none.
        """
        self.policy.load(weights)
        scoring = self.task.scoring
        episodes = self.config.episodes if final else self.config.interim_episodes
        trial = self.trial(episodes, tuning=self._tunes and not final)
        splits = {index: label.split for index, label in self.domains.items()} or {0: "train"}
        staying, played = final and self._stays, played or {}
        if played:
            groups = range(len(trial.groups))
            outcomes = {at: join([played[Part("policy", at, n)] for n in groups]) for at in splits}
        else:
            outcomes = {at: trial.run(self.policy.towards, at, staying and not at) for at in splits}
        self._latest = outcomes
        baseline = trial.random if final else None  # before any bins, which it may widen
        bins = {
            split: trial.bins(split, [outcomes[at] for at in splits if splits[at] == split])
            for split in dict.fromkeys(splits.values())
        }
        scored = {"bins": [bin for split in bins.values() for bin in split]}
        pooled = join(list(outcomes.values()))
        result: dict[str, Any] = {
            "unit": scoring.unit,
            "train_radius": scoring.train_radius,
            **scored,
            **generalisation(scored),
            "episodes": len(pooled.success),
            "unstable": int(pooled.unstable.sum()),
            "failures": _failures(pooled, scoring.termination),
        }
        if scoring.terms:
            trained = np.stack([outcomes[at].success for at in splits if splits[at] == "train"])
            result["success"] = float(trained.mean())
            result["interval"] = wilson(trained.sum() / len(trained), trained.shape[1])
            result["terms"] = scoring.terms
        if baseline:
            result["random_bins"] = trial.random_bins
            guided = played.get(Part("guided"))
            result["invariance"] = trial.invariance(self.policy.towards, outcomes[0], guided)
        if staying:
            last = replace(outcomes[0], success=outcomes[0].stayed)
            result["last_step_bins"] = trial.bins("train", [last])
        if self.domains:
            result |= self._by_domain(outcomes, trial)
            if final and isinstance(self.task, Drifting) and (drift := self.task.drift()):
                result["drift"] = drift
        elif not scoring.ends_at_goal:
            result["error"] = float(pooled.error.mean())
        if self._needs_idle:
            result["idle_error"] = trial.idle_error
        result |= self._consistency()
        if baseline:
            walks = self._walks.unstable if self._walked else 0
            result["unstable_random"] = int(baseline.unstable.sum()) + walks
        return result

    def episode_rows(self) -> list[dict[str, Any]]:
        """Of the latest evaluation, a final one. docs/reference/evaluation.md has the columns."""
        trial, rows = self.trial(self.config.episodes), []
        pairs = join(trial.groups)
        ends = {} if self.task.scoring.terms else {"start": pairs.start, "goal": pairs.goal}
        for domain, outcomes in self._latest.items():
            label = self.domains.get(domain)
            whose = {"split": label.split if label else "train", "domain": label and label.name}
            upper = np.searchsorted(trial.edges, outcomes.distance).clip(1, len(trial.edges) - 1)
            columns = {
                "pair": np.arange(len(pairs)),
                "distance": outcomes.distance,
                "distance_low": np.take(trial.edges, upper - 1),
                "distance_high": np.take(trial.edges, upper),
                **{at: getattr(outcomes, at) for at in ("success", "steps", "error", "unstable")},
                "ending": outcomes.endings(self.task.scoring.termination),
            }
            for name, places in ends.items():
                flat = places.reshape(len(pairs), -1).T
                columns |= {f"{name}_{axis}": values for axis, values in enumerate(flat)}
            table = zip(*(values.tolist() for values in columns.values()), strict=True)
            rows += [whose | dict(zip(columns, row, strict=True)) for row in table]
        return rows

    def trial(self, episodes: int, tuning: bool = False) -> Trial:
        """Pairs that decide when a run ends are drawn apart from those that score it."""
        if (episodes, tuning) not in self._trials:
            seed = draw_seed(stream(self.config.seed, "tuning")) if tuning else self.config.seed
            self._trials[episodes, tuning] = Trial(self.task, episodes, seed, self.config.bins)
        return self._trials[episodes, tuning]

    def gallery(self, count: int) -> Gallery:
        """States drawn as the task draws its goals, since its starts may all be the same."""
        rng, edges = stream(self.config.seed, "probe states"), self.task.scoring.edges
        pairs = self.task.evaluation_pairs(rng, count, edges[0], edges[-1])
        seed, pairs = draw_seed(rng), replace(pairs, start=pairs.goal)
        pictures, states, *_ = zip(
            *(openings(self.task, index, pairs, seed) for index in self.domains), strict=True
        )
        slack = 0.01 * np.ptp(states[0].astype(float), axis=0).max()
        matched = [np.allclose(own, states[0], rtol=0, atol=slack) for own in states]
        return Gallery(states[0], list(pictures), matched)

    def close(self) -> None:
        """Frees what is kept between evaluations. No simulation outlives the call that made it."""
        self._trials.clear()
        self._gallery = None

    @cached_property
    def _walks(self) -> Walks:
        return walk(self.task, self.config.critic_batch, stream(self.config.seed, "walks"))

    @property
    def _walked(self) -> bool:
        return isinstance(self.policy, Tabulating) and not self.task.spec.pixels

    def _consistency(self) -> dict[str, float | None]:
        error = violations = None
        if isinstance(self.policy, Tabulating):
            table, some = self.policy.distance_table, slice(TRIANGLE_STATES)
            if self._walked and len(self._walks.first):
                walks = self._walks
                here, there = table(walks.first, walks.goals), table(walks.second, walks.goals)
                error = bellman_error(here, there, walks.arrived, DISCOUNT)
                violations = triangle_violations(table(walks.later[some], walks.goals[some]))
            elif self._gallery and self.task.spec.pixels and self.task.spec.goal_shape is None:
                pictures = self._gallery.pictures[0][some]
                violations = triangle_violations(table(pictures, pictures))
        return {"bellman_error": error, "triangle_violations": violations}

    def _by_domain(self, outcomes: Mapping[int, Outcomes], trial: Trial) -> dict[str, Any]:
        gallery = self._gallery = self._gallery or self.gallery(PROBE_STATES)
        latents = [self.policy.embed(pictures) for pictures in gallery.pictures]
        domains = [
            {
                "name": label.name,
                "split": label.split,
                "error": float(outcomes[index].error.mean()),
                "success": [bin["success"] for bin in trial.bins(label.split, [outcomes[index]])],
                "ler": latent_error_rate(seen, latents[0]) if matched else None,
                "probe": probe_error(seen, latents[0], gallery.states) if matched else None,
            }
            for (index, label), seen, matched in zip(
                self.domains.items(), latents, gallery.matched, strict=True
            )
        ]
        return {"domains": domains, "chance_probe": chance_error(gallery.states)}
