"""Puts a policy to work for the sections of a report that no stored record holds."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from farreach.actors.evaluation import BATCH, Outcomes, join, openings, play, select
from farreach.analysis.pages import picture_sections
from farreach.analysis.pages.maze_sections import Route, Survey, map_section, route_section
from farreach.analysis.pages.page import Section
from farreach.analysis.pages.picture_sections import Film
from farreach.analysis.pages.run_sections import calibration_section
from farreach.analysis.pages.walk_section import Walk, walk_section
from farreach.analysis.results.tables import Record
from farreach.core.task import Array, Pairs, View
from farreach.reporting.attention import Look, attention_section
from farreach.trained.evaluator import Evaluator

CALIBRATION_PAIRS = 120  # for each bin
ROUTES = 6
LATENT_STATES = 100
FILMS = 4
WORST, WORST_OF = 3, 40  # domains, and episodes of each


@runtime_checkable
class Maze(Protocol):
    """A task whose states and goals are positions on a floor plan."""

    def floor_plan(self) -> Array: ...

    def true_distance(self, starts: Array, goals: Array) -> Array: ...


@runtime_checkable
class Legged(Maze, Protocol):
    """A task whose body walks over a floor plan, and is seen whole."""

    cell: float  # the side of the plan's cells, in m

    def skeleton(self, observations: Array) -> tuple[Array, Array]:
        """The ends of the body's capsules, as (observation, capsule, end, 3), and their radii."""


@runtime_checkable
class Autoencoder(Protocol):
    """A policy that can decode a picture's latent into a training domain."""

    def reconstruct(self, pictures: Array, domain: int) -> Array: ...


def behaviour(evaluator: Evaluator, evaluation: Record) -> list[Section]:
    """What the evaluator's policy, with its weights loaded, believes and does."""
    task, policy = evaluator.task, evaluator.policy
    trial = evaluator.trial(CALIBRATION_PAIRS)
    pairs = join(trial.groups)
    starts, _, goals, distance = openings(task, 0, pairs, trial.reset_seed)
    sections = [calibration_section(distance, policy.distance(starts, goals), task.scoring)]
    domains = evaluator.shown_domains
    if isinstance(task, Maze):
        goal = pairs.goal[pairs.distance.argmax()]
        sections.insert(0, _map(evaluator, task, goal, domains[0]))
        sections += _routes(evaluator, task.floor_plan(), evaluation["bins"], domains[0])
    if task.spec.pixels and task.spec.goal_shape is None:
        sections.append(_films(evaluator, domains))
    return sections


def perception(evaluator: Evaluator, evaluation: Record) -> list[Section]:
    """How the policy sees a task's domains."""
    policy, domains = evaluator.policy, list(evaluator.domains.values())
    gallery = evaluator.gallery(LATENT_STATES)
    latents = [policy.embed(seen) for seen in gallery.pictures]
    space = picture_sections.latent_section(domains, latents, gallery.states)
    if not evaluator.task.spec.pixels:
        return [space]
    # Far from the mean state, which even a collapsed encoder would reconstruct.
    extremes = [gallery.states[:, 0].argmax(), gallery.states[:, 0].argmin()]
    samples = np.stack([seen[extremes] for seen in gallery.pictures])
    sections = [picture_sections.scenery_section(domains, samples)]
    looks = [Look(each, seen, "") for each, seen in zip(domains, samples, strict=True)]
    sections.append(attention_section(policy, looks))
    if evaluator.task.spec.goal_shape is None:
        sections.append(attention_section(policy, _worst(evaluator, evaluation), worst=True))
    if isinstance(policy, Autoencoder):
        pictures = samples[:, 0]
        decoded = [policy.reconstruct(pictures, at) for at in range(evaluator.task.spec.domains)]
        sections.append(picture_sections.reconstruction_section(domains, pictures, decoded))
    return [*sections, space]


def _replay(
    evaluator: Evaluator, group: int, count: int, domain: int, watch: Callable[[View], object]
) -> tuple[Pairs, Array, Outcomes]:
    """The final evaluation's first episodes of a group again: pairs, goals and outcomes.

    They are no more than the task may simulate at once.
    """
    trial, task = evaluator.trial(evaluator.config.episodes), evaluator.task
    count = min(count, task.scoring.batch or count)
    pairs, towards = select(trial.groups[group], slice(count)), evaluator.policy.towards
    with closing(task.simulate(len(pairs), domain)) as simulation:
        outcomes = play(simulation, task.scoring, pairs, towards, trial.reset_seed, watch)
        return pairs, simulation.desired(), outcomes


def _worst(evaluator: Evaluator, evaluation: Record) -> list[Look]:
    """In the held-out domains with the largest errors, the last group's worst episode."""
    by_name = {each["name"]: each for each in evaluation["domains"]}
    labels, scoring, looks = evaluator.domains, evaluator.task.scoring, []
    scores = {at: by_name[labels[at].name] for at in evaluator.shown_domains}
    for domain in sorted(scores, key=lambda at: -scores[at]["error"])[:WORST]:
        views: list[View] = []
        alike = scoring.ends_at_goal and scores[domain]["success"][-1] == 1  # all end at the goal
        _, goals, ends = _replay(evaluator, -1, 1 if alike else WORST_OF, domain, views.append)
        row = ends.error.argmax()
        pictures = np.stack([views[ends.steps[row]].observation[row], goals[row]])
        note = f": ends {ends.error[row]:.3f} {scoring.unit} away"
        looks.append(Look(labels[domain], pictures, note))
    return looks


def routes(evaluator: Evaluator, group: int, count: int, domain: int) -> list[Route]:
    """The paths of a group's first episodes in a maze."""
    states: list[Array] = []
    seen: list[Array] = []

    def watch(view: View) -> None:
        states.append(view.state)
        seen.append(
            np.empty((len(view.state), 0)) if evaluator.task.spec.pixels else view.observation
        )

    pairs, _, ends = _replay(evaluator, group, count, domain, watch)
    paths, observations = np.stack(states, axis=1), np.stack(seen, axis=1)
    return [
        Route(
            paths[row, : steps + 1],
            pairs.goal[row],
            pairs.distance[row],
            ends.success[row],
            observations[row, : steps + 1],
        )
        for row, steps in enumerate(ends.steps)
    ]


def _map(evaluator: Evaluator, maze: Maze, goal: Array, domain: int) -> Section:
    task, policy = evaluator.task, evaluator.policy
    survey = Survey(maze.floor_plan(), whole_cells=task.spec.lattice is not None)
    cell = maze.cell if isinstance(maze, Legged) else 1
    ends = cell * survey.positions, np.broadcast_to(goal, survey.positions.shape)
    true = maze.true_distance(*ends)
    if not task.spec.pixels and not task.spec.body:
        return map_section(survey, goal, policy.distance(*ends), true, task.scoring.unit)
    everywhere, learned = Pairs(*ends, true, np.zeros(len(true), int)), []
    for first in range(0, len(everywhere), BATCH):
        pairs = select(everywhere, slice(first, first + BATCH))
        with closing(task.simulate(len(pairs), domain)) as simulation:
            seen = simulation.reset(pairs, first).observation
            learned.append(policy.distance(seen, simulation.desired()))
    section = map_section(survey, goal / cell, np.concatenate(learned), true, task.scoring.unit)
    note = "The body is standing still." if task.spec.body else _seen_in(evaluator, domain)
    return replace(section, caption=f"{section.caption} {note}")


def _seen_in(evaluator: Evaluator, domain: int) -> str:
    label = evaluator.domains[domain]
    return f"The policy has only pictures of {label.name} ({label.split})."


def _routes(
    evaluator: Evaluator, plan: Array, bins: Sequence[Record], domain: int
) -> list[Section]:
    """Episodes of the last bin, beside failures from the farthest bin that has any."""
    split = evaluator.domains[domain].split if evaluator.domains else "train"
    bins = [bin for bin in bins if bin["split"] == split]
    last = len(bins) - 1
    failing = [index for index, bin in enumerate(bins) if bin["successes"] < bin["episodes"]]
    found: list[Route] = []
    for group in {last, *failing[-1:]}:
        # The rarer failures are, the more episodes it takes to meet some again.
        share = 1 - bins[group]["success"] if group in failing else 1
        count = min(round(3 * ROUTES / share), BATCH)
        found += routes(evaluator, group, count, domain)
    failures = [route for route in found if not route.success]
    successes = [route for route in found if route.success]
    failures = _spread(failures, max(ROUTES // 2, ROUTES - len(successes)))
    shown = _spread(successes, ROUTES - len(failures)) + failures
    total = sum(bin["episodes"] for bin in bins)
    failed = total - sum(bin["successes"] for bin in bins)
    origin = f"Of the evaluation's {total:,} episodes at all distances, {failed or 'none'} failed."
    if evaluator.domains:
        origin = f"{_seen_in(evaluator, domain)} {origin[:-1]} in {split} domains."
    if failures:
        origin += " Failures are picked out here, so their share is not the failure rate."
    task, scoring = evaluator.task, evaluator.task.scoring
    if not isinstance(task, Legged):
        return [route_section(plan, shown, origin, scoring.unit)]
    film = Walk(shown[0], *task.skeleton(shown[0].observations), plan, task.cell, scoring.threshold)
    in_cells = [
        replace(one, positions=one.positions / task.cell, goal=one.goal / task.cell)
        for one in shown
    ]
    return [walk_section(film), route_section(plan, in_cells, origin, scoring.unit)]


def _spread(found: Sequence[Route], count: int) -> list[Route]:
    """From the farthest, evenly through the farther half: the very farthest all look alike."""
    ranked = sorted(found, key=lambda route: -route.distance)
    return ranked[:: max(len(ranked) // (2 * count), 1)][:count] if count else []


def _films(evaluator: Evaluator, domains: Sequence[int]) -> Section:
    """The last group's first pairs, each in the next domain."""
    films = []
    for row in range(min(FILMS, evaluator.config.episodes, evaluator.task.scoring.batch or FILMS)):
        views: list[View] = []
        domain = domains[row % len(domains)]
        # With the rows before it, since its place in the batch decides where moving scenery is.
        _, goals, ends = _replay(evaluator, -1, row + 1, domain, views.append)
        frames = np.stack([view.observation[row] for view in views[: ends.steps[row] + 1]])
        films.append(Film(evaluator.domains[domain], frames, goals[row], ends.error[row]))
    return picture_sections.film_section(films, evaluator.task.scoring.unit)
