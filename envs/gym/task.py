"""A Gymnasium goal environment, on its own starts and goals and by its own test of success."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

import numpy as np

from farreach.core.errors import InputError
from farreach.core.interface.reading import OBSERVATION, Interface, Reading
from farreach.core.interface.units import shortest
from farreach.core.streams import stream
from farreach.core.task import Array, Drift, Pairs, Scoring, TaskSpec, Terms
from farreach.envs.domains.choice import choose
from farreach.envs.gym import contract, mazes
from farreach.envs.gym.config import GymConfig, GymDomain
from farreach.envs.gym.contract import Goal, Reader, Sight
from farreach.envs.gym.instances import Stock
from farreach.envs.gym.loading import Distance, blamed, distance_function, maker
from farreach.envs.gym.measuring import measure
from farreach.envs.gym.simulation import GymSimulation, Rules
from farreach.envs.gym.starts import NEAR_SURVEY, Starts, edges_beyond, natural_edges
from farreach.envs.gym.twins import Twins

_BATCH = 32  # environments at a time; a MuJoCo one takes over 10 MB
_HEAVY_BATCH = 4
_SURVEY = 40  # resets by which the bins are chosen
_PROBE_STEPS = 20
_DRIFT_SHARE = 0.05  # of the median distance to a goal: allowed where a goal's radius is unknown
# Large instances are shared by the tasks of a process, as an inline run's actor and evaluator have.
_in_use = WeakValueDictionary[object, Stock]()


def straight_line(achieved: Array, desired: Array, periods: tuple[float, ...] = ()) -> float:
    difference = np.subtract(achieved, desired, dtype=np.float64).ravel()
    difference = shortest(difference, periods) if periods else difference
    return math.sqrt(difference @ difference)


class GymTask:
    Config = GymConfig
    measured = True  # it takes the `Interface` of a run, or else finds one

    def __init__(
        self, config: GymConfig, inputs: Mapping[str, bytes], interface: Interface | None = None
    ) -> None:
        if not config.gym_id:
            raise InputError(
                "Name the environment, as in task.gym_id=PointMaze_UMaze-v3. For a data set, name "
                "the one that it was recorded in, as in task.gym_id=ogbench:pointmaze-large-v0."
            )
        if config.domains and all(domain.split != "train" for domain in config.domains):
            raise InputError("None of task.domains is for training. Give one `split: train`.")
        self._config, self._name = config, config.gym_id.rpartition(":")[2]
        self._domains = choose((), config.domains or (GymDomain("default", "train"),), None)
        self._make = make = maker(config.gym_id, inputs)
        makers = [partial(make, config.kwargs | each.kwargs) for each in self._domains]
        self._stocks = [Stock(self._name, each) for each in makers]
        sources = [(repr(config), *inputs.items(), at) for at in range(len(makers))]
        if interface and interface.heavy:
            self._stocks = list(map(_in_use.setdefault, sources, self._stocks))
        own = distance_function(config.distance, inputs) if config.distance else None
        options = config.reset_options or ({},)
        with blamed(self._name, "failed in its first episodes"):
            actions, self._limit, reader = self._outline(0)
            interface = interface or self._read_as(
                measure(self._name, self._stocks[0], options, actions)
            )
            if interface.heavy:
                _in_use.update(zip(sources, self._stocks, strict=True))
            if interface.observation and interface.goal:
                reader = Reader(interface.observation, interface.goal)
            periods = reader.goal.period if any(reader.goal.period) else ()
            distance = own or partial(straight_line, periods=periods)
            self._rules = Rules(options, reader, distance, config.success_radius)
            actions = replace(actions, interface=interface)
            spec, aim = self._probe(0, actions)
            for index, domain in enumerate(self._domains[1:], start=1):
                if (
                    self._outline(index) != self._outline(0)
                    or self._probe(index, actions)[0] != spec
                ):
                    raise InputError(
                        f"The domain {domain.name} has other shapes, action bounds or a time limit "
                        f"than {self._domains[0].name}. Domains must share them."
                    )
            self._starts = Starts(self._name, self._stocks[0], self._rules, self._limit)
            size = NEAR_SURVEY if config.train_radius else _SURVEY
            survey = self._survey = self._in_turn(stream(0, "survey"), size, math.inf)
        if len(self._domains) > 1 and aim.state.dtype == np.uint8:
            raise InputError(
                f"{self._name} gives only pictures, by which domains cannot be compared. Put the "
                "coordinates behind its goals in `info`, as `state_achieved_goal` and "
                "`state_desired_goal`."
            )
        self.spec = replace(spec, domains=sum(each.split == "train" for each in self._domains))
        self._twins = Twins(self._name, self._stocks, self.spec, self._rules, survey.start)
        labels = tuple(domain.label for domain in self._domains)
        self.scoring = Scoring(
            unit=config.unit,
            threshold=config.success_radius or 0.0,
            edges=self._edges(),
            train_radius=config.train_radius,
            ends_at_goal=config.success_step == "any",
            domains=labels if config.domains or spec.pixels else (),
            terms=self._terms(aim),
            batch=_HEAVY_BATCH if interface.heavy else _BATCH,
        )

    def simulate(self, count: int, domain: int = 0) -> GymSimulation:
        return GymSimulation(self._stocks[domain], count, self.spec, self._rules)

    def drawn(self, domain: int) -> tuple[GymSimulation, Callable[[], Array]] | None:
        with self._stocks[domain].lent() as (instance,):
            if "rgb_array" not in instance.env.metadata.get("render_modes", ()):
                return None
        kwargs = self._config.kwargs | self._domains[domain].kwargs
        env = self._make(kwargs | {"render_mode": "rgb_array"})

        def render() -> Array:
            with blamed(self._name, "failed to render"):
                picture = np.array(env.render())
            if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] not in (3, 4):
                raise InputError(
                    f"The `render` of {self._name} gave {picture.dtype} of shape {picture.shape}. "
                    "Make it give uint8 of shape (height, width, 3)."
                )
            return picture[..., :3]

        return GymSimulation(Stock(self._name, lambda: env), 1, self.spec, self._rules), render

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        return self._in_turn(rng, count, self._config.train_radius or math.inf)

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        """Without a training radius they are at any distance: the environment chooses."""
        bounds = (low, high) if self._config.train_radius else (0, math.inf)
        return self._starts.draw(rng, count, 0, *bounds)

    def drift(self) -> dict[str, Drift]:
        if len(self._domains) == 1:
            return {}
        return dict(zip((each.name for each in self._domains), self._twins.drift(), strict=True))

    def require_twins(self, aligned: bool) -> None:
        with blamed(self._name, "failed with two instances in one process"):
            self._twins.require_independent()
        if len(self._domains) > 1:
            self._twins.require_apart([domain.name for domain in self._domains])
        if not aligned:
            return
        remedy = "Or use a method that aligns nothing, such as skew-fit."
        if not all(map(self._twins.repeats, range(self.spec.domains))):
            raise InputError(
                f"{self._name} gave another start or goal for the same seed, so its domains cannot "
                "be aligned. In `reset`, call `super().reset(seed=seed)` and draw from "
                f"`self.np_random`. {remedy}"
            )
        radius, unit = self._config.success_radius, self._config.unit
        allowed = radius / 2 if radius else _DRIFT_SHARE * np.median(self._survey.distance)
        for name, drift in list(self.drift().items())[1 : self.spec.domains]:
            if drift["largest"] > allowed:
                raise InputError(
                    f"Under the same actions, the domain {name} drifts {drift['largest']:.3g} "
                    f"{unit} from {self._domains[0].name}, and aligning them allows {allowed:.3g}. "
                    f"Let training domains differ in looks alone. {remedy}"
                )

    def in_walls(self, goals: Array) -> Array:
        with self._stocks[0].lent() as (instance,):
            begun = (self._rules.begin(instance, *row) for row in self._survey.start.tolist())
            starts, maze = np.stack([at.state.ravel() for at, _ in begun]), instance.env.unwrapped
            # A wrapper may have changed the coordinates. Then the maze's own starts do not fit.
            if starts.shape[1] < 2 or mazes.in_walls(maze, starts).any():
                return np.zeros(len(goals), bool)
            return mazes.in_walls(maze, goals)

    def _read_as(self, measured: Interface) -> Interface:
        return measured

    def _measure_by(self, distance: Distance, words: str) -> None:
        """Takes another distance between goals, and so other bins."""
        self._rules = replace(self._rules, distance=distance)
        self._starts = replace(self._starts, rules=self._rules)
        self._survey = self._in_turn(stream(0, "survey"), len(self._survey), math.inf)
        assert self.scoring.terms
        terms = Terms(distance=words, success=self.scoring.terms["success"])
        self.scoring = replace(self.scoring, edges=self._edges(), terms=terms)

    def _outline(self, domain: int) -> tuple[TaskSpec, int, Reader]:
        """A spec of the actions alone, the time limit, and a reader that changes nothing."""
        name, config = self._name, self._config
        with self._stocks[domain].lent() as (instance,):
            seen, info = instance.begin(0, next(iter(config.reset_options), None))
        env, whole = instance.env, contract.keyed(seen)
        contract.require_goals(name, env, seen, info)
        limit = (env.spec and env.spec.max_episode_steps) or config.episode_steps
        if not limit:
            raise InputError(f"{name} has no time limit. Set task.episode_steps.")
        blank = TaskSpec((), None, False, 0, min(limit, config.episode_steps or limit))

        def plain(path: tuple[str | int, ...], value: object) -> Reading:
            given = np.asarray(None if isinstance(value, tuple) else value)
            return Reading.as_it_is(path, given.shape, given.dtype == np.uint8 and given.ndim == 3)

        reader = Reader(
            plain(OBSERVATION, whole.get("observation")), plain((), whole["achieved_goal"])
        )
        return contract.with_actions(name, instance.actions, blank), limit, reader

    def _probe(self, domain: int, actions: TaskSpec) -> tuple[TaskSpec, Goal]:
        """The whole spec and a goal, from an episode of random actions."""
        name, rules, reader = self._name, self._rules, self._rules.reader
        with self._stocks[domain].lent() as (instance,):
            first, aim = rules.begin(instance, 0, 0)
            reader.require_shapes(name, first, aim)
            if shape := np.shape(rules.distance(first.state, aim.state)):
                raise InputError(f"task.distance must give one number, not an array of {shape}.")
            sights, tested = [first], rules.radius is not None or first.success is not None
            for action in actions.in_units(actions.random_actions(stream(0, "probe"), self._limit)):
                seen, _, terminated, truncated, info = instance.step(action)
                sights.append(reader.sight(seen, info))
                tested |= sights[-1].success is not None
                if terminated or truncated or (len(sights) > _PROBE_STEPS and tested):
                    break
        if not tested:
            raise InputError(
                f"{name} has no test of success: its `info` holds neither `success` nor "
                "`is_success`. Add one, or set task.success_radius."
            )
        whole = actions.interface.whole if actions.interface.goal else _whole(sights)
        shapes = reader.observation.shape, None if whole else reader.goal.shape
        known = actions.interface.goal is not None  # the runs of 0.1.0 lack the parts for this
        return replace(
            actions,
            observation_shape=shapes[0],
            goal_shape=shapes[1],
            pixels=reader.observation.pixels,
            fails=known,
        ), aim

    def _in_turn(self, rng: np.random.Generator, count: int, farthest: float) -> Pairs:
        first = int(rng.integers(len(self._rules.options)))
        return self._starts.draw(rng, count, first, 0, farthest)

    def _edges(self) -> tuple[float, ...]:
        if not (radius := self._config.train_radius):
            return natural_edges(self._survey.distance)
        with blamed(self._name, "failed in its first episodes"):
            repeats = all(map(self._twins.repeats, range(len(self._domains))))
        if not repeats:
            raise InputError(
                f"task.train_radius chooses resets by their seeds, but {self._name} gave another "
                "start or goal for the same seed. In `reset`, call `super().reset(seed=seed)` and "
                "draw from `self.np_random`."
            )
        return edges_beyond(self._name, radius, self._survey.distance)

    def _terms(self, aim: Goal) -> Terms:
        config = self._config
        goals = "the pixels of goal pictures" if aim.state.dtype == np.uint8 else "goals"
        goals += ", the short way round" if any(self._rules.reader.goal.period) else ""
        own = config.distance and f"the function {config.distance.rpartition(':')[2]}"
        near = f"a distance of at most {config.success_radius or 0:g} {config.unit}"
        return Terms(
            distance=own or f"the straight line between {goals}",
            success="the environment's own test" if config.success_radius is None else near,
        )


def _whole(sights: list[Sight]) -> bool:
    """Whether achieved goals are the observations, as float32."""
    pairs = ([at[0].astype(np.float32) for at in (one.observation, one.achieved)] for one in sights)
    return all(np.array_equal(seen, own, equal_nan=True) for seen, own in pairs)
