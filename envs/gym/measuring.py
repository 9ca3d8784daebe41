"""Plays random episodes to find how an environment is to be read, once for a run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
from gymnasium import spaces

from farreach.core.errors import InputError
from farreach.core.interface import fitting, pictures
from farreach.core.interface.reading import ACHIEVED, OBSERVATION, Interface, Path, leaves
from farreach.core.machine import held_memory
from farreach.core.streams import stream
from farreach.core.task import Array, TaskSpec
from farreach.envs.gym import contract
from farreach.envs.gym.instances import Instance, Stock

_EFFORT = (32, 50)  # episodes, and the most steps of each
_EFFORT_WITH_PICTURES = (12, 8)
_HEAVY_BYTES = 32 * 2**20

Row = tuple[dict[Path, Array], dict[Path, Array], dict[Path, Array]]  # seen, achieved, desired


def measure(
    name: str, stock: Stock, options: Sequence[Mapping[str, Any]], spec: TaskSpec
) -> Interface:
    """`spec` need only tell the actions and the length of an episode."""
    with stock.lent() as (first,):
        episodes = _record(name, first, options, spec)
        before = held_memory()
        with stock.lent() as (second,):
            second.begin(0, options[0])
            heavy = held_memory() - before > _HEAVY_BYTES
    try:
        observation, goal, whole = fitting.readings(episodes)
    except fitting.Unreadable as fault:
        raise InputError(f"{name} {fault}.") from None
    dtype = "float32" if spec.discrete else str(first.actions.dtype)
    return Interface(observation, goal, whole, dtype, heavy)


def _record(
    name: str, instance: Instance, options: Sequence[Mapping[str, Any]], spec: TaskSpec
) -> fitting.Episodes:
    first = _row(*instance.begin(0, options[0]), None)
    pictured = any(pictures.is_picture(at.shape, at.dtype) for at in first[0].values())
    count, steps = _EFFORT_WITH_PICTURES if pictured else _EFFORT
    rng, rows, stepped = stream(0, "measure"), list[Row](), list[bool]()
    for seed in range(count):
        actions = spec.in_units(spec.held_actions(rng, min(steps, spec.episode_steps), 1))
        episode = list(_episode(instance, seed, options[seed % len(options)], actions[:, 0]))
        rows += episode
        stepped += [at < len(episode) - 1 for at in range(len(episode))]
    if not rows:
        raise InputError(f"Every reset of {name} gives NaN or infinity. Make its values finite.")
    seen, achieved, desired = (_stacked(name, own) for own in zip(*rows, strict=True))
    if {at: own.shape for at, own in achieved.items()} != {
        at: own.shape for at, own in desired.items()
    }:
        raise InputError(
            f"{name} has achieved and desired goals of different shapes. Make them alike."
        )
    space = instance.env.observation_space
    keyed = isinstance(space, spaces.Dict) and "desired_goal" in space.spaces
    choices = dict(_choices(space, ())) if keyed else dict(_choices(space, OBSERVATION))
    choices |= {} if keyed else dict(_choices(space, ACHIEVED))
    return fitting.Episodes(seen, achieved, desired, np.array(stepped), spec.episode_steps, choices)


def _episode(
    instance: Instance, seed: int, options: Mapping[str, Any], actions: Array
) -> Iterator[Row]:
    """Until it ends, or its physics fails."""
    row, over = _row(*instance.begin(seed, options), None), False
    for action in (*actions, None):
        numbers = (at for group in row for at in group.values() if at.dtype.kind == "f")
        if not all(
            pictures.is_picture(at.shape, at.dtype) or np.isfinite(at).all() for at in numbers
        ):
            return
        yield row
        if over or action is None:
            return
        try:
            seen, _, terminated, truncated, info = instance.step(action)
        except mujoco.FatalError:
            return
        row, over = _row(seen, info, row), terminated or truncated


def _row(seen: Any, info: Mapping[str, Any], before: Row | None) -> Row:
    def arrays(value: Any) -> dict[Path, Array]:
        return {path: np.array(leaf) for path, leaf in leaves(value)}

    # `observation` comes first, so that its coordinates keep their places.
    senses = dict(
        sorted(arrays(contract.senses(seen)).items(), key=lambda at: at[0][:1] != OBSERVATION)
    )
    wish = before[2] if before else arrays(contract.desired(seen, info))
    return senses, arrays(contract.keyed(seen)["achieved_goal"]), wish


def _stacked(name: str, rows: Sequence[Mapping[Path, Array]]) -> dict[Path, Array]:
    found = {}
    for path, first in rows[0].items():
        key, own = "/".join(map(str, path)) or "goal", [row.get(path) for row in rows]
        if first.dtype.kind not in "biuf":
            if all(np.array_equal(first, each) for each in own if each is not None):
                continue  # as a mission's text, which then tells nothing
            raise InputError(
                f"The `{key}` of {name} holds {first.dtype} values, which no policy can be shown. "
                "Turn it into numbers with a `gymnasium.ObservationWrapper`."
            )
        if any(each is None or each.shape != first.shape for each in own):
            raise InputError(f"The `{key}` of {name} changes its shape. Pad it to one size.")
        found[path] = np.array(own)
    return found


def _choices(space: Any, path: Path) -> Iterator[tuple[Path, tuple[int, int]]]:
    if isinstance(space, spaces.Discrete):
        yield path, (int(space.start), int(space.n))
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, each in inner:
            yield from _choices(each, (*path, key))
