"""`eval --video`: some of an evaluation's episodes, one after another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from farreach.actors.evaluation import Outcomes, play, select
from farreach.analysis.figures import video as video_files
from farreach.analysis.pages.maze_sections import Route
from farreach.analysis.pages.walk_section import Walk, walk_frame
from farreach.config.experiment import Experiment
from farreach.core import extras
from farreach.core.errors import InputError
from farreach.core.policy import Behaviour
from farreach.core.task import Array, Pairs, SelfDrawing, Task, View
from farreach.reporting.sections import Legged, Maze
from farreach.trained.evaluator import Evaluator

EPISODES = 4
_FRAMES = 250  # of an episode, at most
_REST = 15  # frames for which an episode's end is held


@dataclass
class _Take:
    """One episode, in a batch of one."""

    pair: Pairs
    domain: int
    seed: int
    views: list[View] = field(default_factory=list)
    actions: list[Array] = field(default_factory=list)
    rendered: dict[int, Array] = field(default_factory=dict)  # by step
    goal: Array = field(init=False)
    outcome: Outcomes = field(init=False)


def _check_name(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise InputError(f"--video must end in .mp4 or .gif, unlike {path}.")
    if path.suffix.lower() == ".mp4":
        extras.require("video", "An .mp4, unlike a .gif,")


def film(
    experiment: Experiment, evaluator: Evaluator, path: Path, episodes: int | None = None
) -> bytes:
    """The first pairs of the farthest bin, by the evaluator's policy with its weights loaded."""
    _check_name(path)
    trial = evaluator.trial(evaluator.config.episodes)
    pairs, domains = trial.groups[-1], evaluator.shown_domains
    count = min(episodes or EPISODES, len(pairs))

    def frames(row: int) -> Iterator[Array]:
        take = _Take(
            select(pairs, slice(row, row + 1)), domains[row % len(domains)], trial.reset_seed + row
        )
        _play(evaluator, take)
        draw, last = _painter(experiment, evaluator.task, take), len(take.views) - 1
        title = f"Episode {row + 1} of {count}"
        if label := evaluator.domains.get(take.domain):
            title += f", in {label.name} ({label.split})"
        for step in list(take.rendered)[:-1] or range(0, last, last // _FRAMES + 1):
            yield video_files.frame(draw(step), title, f"Step {step}")
        verdict = "reached" if take.outcome.success[0] else "not reached"
        away = f"{take.outcome.error[0]:.3g} {evaluator.task.scoring.unit} away"
        yield from [video_files.frame(draw(last), title, f"Step {last}: {verdict}, {away}")] * _REST

    encode = video_files.gif if path.suffix.lower() == ".gif" else video_files.mp4
    return encode(chain.from_iterable(map(frames, range(count))))


def _play(evaluator: Evaluator, take: _Take) -> None:
    task = evaluator.task
    drawn = task.drawn(take.domain) if isinstance(task, SelfDrawing) else None
    simulation, render = drawn or (task.simulate(1, take.domain), None)
    skip = int(take.pair.time_limit[0]) // _FRAMES + 1  # the episode's length is not yet known

    def watch(view: View) -> None:
        if render and len(take.views) % skip == 0:
            take.rendered[len(take.views)] = render()
        take.views.append(view)

    def steering(goals: Array) -> Behaviour:
        take.goal, behaviour = goals[0], evaluator.policy.towards(goals)

        def act(observations: Array) -> Array:
            take.actions.append(behaviour(observations))
            return take.actions[-1]

        return act

    with closing(simulation):
        take.outcome = play(simulation, task.scoring, take.pair, steering, take.seed, watch)
        if render:
            take.rendered[len(take.views) - 1] = render()


def _painter(experiment: Experiment, task: Task, take: _Take) -> Callable[[int], list[Array]]:
    """From a step to the pictures that stand side by side."""
    parts: list[Callable[[int], Array]] = []
    goal = take.goal
    if take.rendered:
        parts.append(take.rendered.__getitem__)
    elif task.spec.pixels:
        parts.append(lambda step: take.views[step].observation[0])
    elif not isinstance(task, Maze):
        pictures, goal = _through_a_camera(experiment, take)
        parts.append(pictures.__getitem__)
    if goal.dtype == np.uint8:
        parts.append(lambda step: goal)
    if isinstance(task, Maze):
        walk = _walk(task, task.scoring.threshold, take)
        parts.append(lambda step: walk_frame(walk, step))
    return lambda step: [part(step) for part in parts]


def _walk(maze: Maze, threshold: float, take: _Take) -> Walk:
    positions = np.concatenate([view.state for view in take.views])
    seen, cell = np.empty((len(positions), 0)), 1.0
    body = np.empty((len(positions), 0, 2, 3)), np.empty(0)
    if isinstance(maze, Legged):
        cell = maze.cell
    if isinstance(maze, Legged) and not take.rendered:
        seen = np.concatenate([view.observation for view in take.views])
        body = maze.skeleton(seen)
    route = Route(
        positions, take.pair.goal[0], take.pair.distance[0], take.outcome.success[0], seen
    )
    return Walk(route, *body, maze.floor_plan(), cell, threshold)


def _through_a_camera(experiment: Experiment, take: _Take) -> tuple[Sequence[Array], Array]:
    """An episode that was seen by state, replayed in the same task by picture; and its goal."""
    config = experiment.config
    if not hasattr(config.task, "observation"):
        raise InputError(
            "This environment cannot be drawn. For --video, it needs `rgb_array` among the "
            "`render_modes` of its `metadata`, a `render_mode` argument and a `render` method."
        )
    pictured = replace(config, task=replace(config.task, observation="pixels"))
    with closing(replace(experiment, config=pictured).build_task().simulate(1)) as simulation:
        views, goal = [simulation.reset(take.pair, take.seed)], simulation.desired()[0]
        views += map(simulation.step, take.actions)
    if not np.allclose(views[-1].state, take.views[-1].state, atol=1e-4, equal_nan=True):
        raise InputError(
            "An episode by state is filmed by replaying its actions before a camera, and this one "
            "went another way. The same seed and actions must give the same episode."
        )
    return [view.observation[0] for view in views], goal
