"""Draws a scene's starts and goals, as poses."""

from collections import Counter
from contextlib import suppress

import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene import ranges
from farreach.envs.scene.config import SceneConfig
from farreach.envs.scene.linkage import Linkage, rigid_rows
from farreach.envs.scene.motors import Motors
from farreach.envs.scene.names import label
from farreach.envs.scene.puppet import Puppet
from farreach.envs.scene.robot.chain import ancestors
from farreach.envs.scene.statics import Statics

_OVERLAP = 0.002  # m by which geoms may overlap more than they do in the pose that is varied
_PATIENCE = 2000  # draws in a row that may be refused
_TRIALS = 60  # goals, of which most must be held if their ranges are the user's
_TURNS, _ALIGNED = 12, 1e-4  # steps towards `goal_direction`, and the radians that may be left
_PULLS = 3  # tries to bring a goal within a distance, since points do not move in step with joints
_NEAR_FOUND, _NEAR_DRAWS = 20, 500  # with fewer near goals, `_PATIENCE` might run out in training
_OVERLAPPING = (
    "Geoms overlap in nearly all of the poses that task.starts and task.goals give. "
    "Narrow those ranges."
)


class _Unfit(Exception):
    """A drawn pose that is no use, with what to say if few are better."""


class _Unheld(_Unfit):
    pass


class Poses:
    def __init__(
        self, puppet: Puppet, linkage: Linkage, motors: Motors, config: SceneConfig, period: float
    ) -> None:
        self._puppet, self._motors, self._config, model = puppet, motors, config, puppet.model
        self._linkage, self.rest = linkage, linkage.rest
        self.levers = ranges.levers(puppet, motors, self.rest)
        self._starts = ranges.given(model, config.starts, "task.starts")
        self._goals = ranges.given(model, config.goals, "task.goals")
        self._endless: list[int] = []
        if not config.goals:
            self._goals, self._endless = ranges.driven(
                puppet, motors, self.rest, self.levers, config.held_goals
            )
        self.chart_size = self._goals.chart_size
        for still in motors.still:
            if config.goals and self._goals.dofs[model.dof_jntid == still.joint].any():
                raise InputError(
                    f"task.goals varies the joint of the {label(model, 'actuator', still.index)}, "
                    "which stays still. Leave the joint out, or set task.arm=false."
                )
        self.avoid_contact = bool(
            motors.arm if config.avoid_contact is None else config.avoid_contact
        )
        self._allowed_overlap = puppet.overlap(self.rest) + (0 if self.avoid_contact else _OVERLAP)
        self._carriers = self._tied(ancestors(model, puppet.aim.body))
        self._tolerance = config.success_radius / 2
        horizon = max(1.0, 4 * period)
        involved = self._tied(self.levers.any(axis=0) | self._goals.dofs) | self._carriers
        self.statics = Statics(puppet, motors, involved, self._tolerance, horizon)

    def pair(
        self, rng: np.random.Generator, low: float, high: float, onward: bool = False
    ) -> tuple[Array, Array, float]:
        """A start, a goal and their points' distance, which is in (low, high].

        With `onward` the start is drawn as a goal is, as if an earlier episode had ended there.
        """
        faults: Counter[str] = Counter()
        for _ in range(_PATIENCE):
            try:
                start, goal, distance = self._draw(rng, low, high, onward)
            except _Unfit as fault:
                faults[str(fault)] += 1
                continue
            if low < distance <= high:
                return start, goal, distance
        if faults.total() > _PATIENCE / 2:
            raise InputError(faults.most_common(1)[0][0])
        self._require_ranges()
        raise InputError(
            f"Hardly any goal is more than {low:g} m from its start. Let task.goals vary the "
            "joints that move the goal's site or body, such as an object's free joint, or lower "
            "task.success_radius."
        )

    def require_held(self, rng: np.random.Generator) -> None:
        """Refuses ranges of which so little can be held that the task would be another one."""
        faults, held = Counter[str](), 0
        for _ in range(_PATIENCE if self._config.held_goals else 0):
            try:
                self._draw(rng)
                held += 1
            except _Unheld as fault:
                faults[str(fault)] += 1
            except _Unfit:
                continue
            if 2 * held >= _TRIALS or (held and not self._config.goals):
                return
            if 2 * faults.total() > _TRIALS:
                raise InputError(faults.most_common(1)[0][0])

    def require_near(self, rng: np.random.Generator, low: float, high: float) -> None:
        found = 0
        for _ in range(_NEAR_DRAWS):
            with suppress(_Unfit):
                found += low < self._draw(rng, low, high)[2] <= high
            if found == _NEAR_FOUND:
                return
        raise InputError(
            f"task.train_radius: only {found} of {_NEAR_DRAWS} goals could be put between {low:g} "
            f"and {high:g} m from their starts. Raise it, or let the ranges of task.starts and "
            "task.goals overlap."
        )

    def require_sound(self) -> None:
        """Refuses a scene whose goals or actions would silently leave out what it can do."""
        self._require_ranges()
        carrying = self.levers[:, self._carriers].any(axis=1)
        self._motors.require_aim(np.flatnonzero(carrying if carrying.any() else ~carrying).tolist())

    def _require_ranges(self) -> None:
        for joint in self._endless:
            raise ranges.without_range(self._puppet.model, joint)

    def _draw(
        self, rng: np.random.Generator, low: float = 0, high: float = np.inf, onward: bool = False
    ) -> tuple[Array, Array, float]:
        """A start, a goal and their distance, which is often but not always in (low, high]."""
        drawn = self._starts.varied(self.rest, rng)
        start = self._taken(self.rest, self._linkage.carrying(drawn), self._starts, "task.starts")
        if onward:
            start = self._taken(start, self._goals.varied(start, rng), self._goals, "task.goals")
        here, crowded = self._puppet.point(start), self._crowded(start)
        goal = self._taken(start, self._goals.varied(start, rng), self._goals, "task.goals")
        if self._config.train_radius and self._away(goal, here) > high:
            goal = self._pulled(start, here, goal, rng.uniform(low, high), high)
        if self._config.goal_direction:
            goal = self._pointed(goal, np.array(self._config.goal_direction))
        if crowded or self._crowded(goal):
            raise _Unfit(_OVERLAPPING)
        goal = self._held(goal) if self._config.held_goals else goal
        return start, goal, self._away(goal, here)

    def _away(self, pose: Array, point: Array) -> float:
        return float(np.linalg.norm(self._puppet.point(pose) - point))

    def _pulled(self, start: Array, here: Array, far: Array, aim: float, most: float) -> Array:
        """A goal on the way from `start` to `far`, about `aim` from `here`.

        Among the poses of an arm, near ones are too rare to wait for.
        """
        goal, share = far, 1.0
        for _ in range(_PULLS):
            if (distance := self._away(goal, here)) <= most:
                break
            share *= aim / distance
            nearer = self._goals.between(start, far, share)
            goal = self._taken(start, nearer, self._goals, "task.goals")
        return goal

    def _pointed(self, goal: Array, direction: Array) -> Array:
        """The pose near `goal` whose axis has this direction, by Gauss-Newton steps."""
        puppet, drawn, pose = self._puppet, self._goals.dofs, goal
        direction = direction / np.linalg.norm(direction)
        for _ in range(_TURNS):
            axis, turning = puppet.axis(pose)
            if np.linalg.norm(direction - axis) < _ALIGNED:
                return self._taken(goal, pose, self._goals, "task.goals")
            slopes = np.cross(turning.T * drawn[:, None], axis)
            change = slopes @ np.linalg.solve(
                slopes.T @ slopes + 1e-2 * np.eye(3), direction - axis
            )
            if np.abs(change).max() < _ALIGNED**2:
                break
            pose = puppet.moved(pose, change / max(1, np.abs(change).max()))
            pose = self._goals.between(pose, pose, 1)
        raise _Unfit(
            "Hardly any goal can point along task.goal_direction. Let task.goals vary the joints "
            "that turn it, or choose another axis with task.goal_orientation."
        )

    def _crowded(self, pose: Array) -> bool:
        return self._puppet.overlap(pose) > self._allowed_overlap

    def _taken(self, before: Array, drawn: Array, varied: ranges.Ranges, key: str) -> Array:
        """The drawn pose, with the joints that are tied to the drawn ones moved along."""
        puppet, linkage = self._puppet, self._linkage
        if not (broken := linkage.broken(drawn)):
            return drawn
        pose = linkage.mended(before, drawn, varied.dofs)
        fault = linkage.broken(pose)
        if not fault and (varied is self._starts or self._config.goals):
            asked, got = (np.abs(puppet.change(before, to)[varied.dofs]) for to in (drawn, pose))
            if (got < 1e-3 * asked).any() or varied.departed(pose) is not None:
                fault = broken
        if fault:
            raise _Unfit(
                f"Nearly all of the poses that {key} gives break {fault}. Vary other joints, "
                "or narrow those ranges."
            )
        return pose

    def _held(self, goal: Array) -> Array:
        """The goal, once the joints that no action can keep as they are have come to rest."""
        puppet, statics = self._puppet, self.statics
        if statics.holds(goal):
            return goal
        # What a start has tipped over, such as a pole on a cart, may balance as it is written.
        tipped = self._starts.dofs & ~self._goals.dofs & self._carriers
        if tipped.any():
            upright = puppet.moved(goal, puppet.change(goal, self.rest) * tipped)
            fits = not (self._linkage.broken(upright) or self._crowded(upright))
            if fits and statics.holds(upright):
                return upright
        settled = statics.settled(goal)
        if settled is not None and self._config.goals:
            asked = puppet.moved(settled, puppet.change(settled, goal) * self._goals.dofs)
            if np.linalg.norm(puppet.point(asked) - puppet.point(settled)) > self._tolerance:
                settled = None
        if settled is None:
            raise _Unheld(self._why_unheld(statics.shortfall(goal)))
        return settled

    def _why_unheld(self, joint: int) -> str:
        model = self._puppet.model
        drivers = np.flatnonzero(self.levers[:, model.dof_jntid == joint].any(axis=1))
        cause = "no actuator holds it"
        if len(drivers):
            cause = (
                f"the {label(model, 'actuator', drivers[0])} cannot hold it within its ctrlrange, "
                "actrange and forcerange, at this task.action_scale"
            )
        return (
            f"The scene cannot stay in most of the goals: the {label(model, 'joint', joint)} gives "
            f"way, since {cause}. Keep task.goals to poses that can be held. If the agent is to "
            "carry or balance something there, set task.held_goals=false."
        )

    def _tied(self, dofs: Array) -> Array:
        """These degrees of freedom, with all that equality constraints tie to them."""
        self._puppet.place(self.rest)
        ties = self._puppet.constraint_jacobian(np.flatnonzero(rigid_rows(self._puppet))) != 0
        while (more := ties[ties @ dofs].any(axis=0) & ~dofs).any():
            dofs = dofs | more
        return dofs
