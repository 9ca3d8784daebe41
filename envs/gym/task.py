"""A Gymnasium goal environment, on its own starts and goals and by its own test of success."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from farreach.core.errors import InputError
from farreach.core.streams import stream
from farreach.core.task import Array, Drift, Pairs, Scoring, TaskSpec, Terms, alike
from farreach.envs.domains.choice import choose
from farreach.envs.gym import contract, mazes
from farreach.envs.gym.config import GymConfig, GymDomain
from farreach.envs.gym.contract import Goal, Sight
from farreach.envs.gym.loading import Env, blamed, distance_function, maker
from farreach.envs.gym.simulation import ATTEMPTS, GymSimulation, Rules, Stock, begin

_BATCH = 32  # environments at a time in evaluation; a MuJoCo one takes over 10 MB
_SURVEY = 40  # resets by which the bins are chosen
_BINS = 4  # at most
_PROBE_STEPS = 20
_DRIFT_EPISODES = 8
_DRIFT_SHARE = 0.05  # of the median distance to a goal: allowed where a goal's radius is unknown


def straight_line(achieved: Array, desired: Array) -> float:
    difference = np.subtract(achieved, desired, dtype=np.float32).ravel()
    return math.sqrt(difference @ difference)


class GymTask:
    Config = GymConfig

    def __init__(self, config: GymConfig, inputs: Mapping[str, bytes]) -> None:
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
        self._stocks = [Stock(partial(make, config.kwargs | each.kwargs)) for each in self._domains]
        distance = distance_function(config.distance, inputs) if config.distance else straight_line
        self._rules = Rules(config.reset_options or ({},), distance, config.success_radius)
        with blamed(self._name, "failed in its first episodes"):
            spec, self._limit, aim = self._probe(0)
            for index, domain in enumerate(self._domains[1:], start=1):
                if self._probe(index)[:2] != (spec, self._limit):
                    raise InputError(
                        f"The domain {domain.name} has other shapes, action bounds or a time limit "
                        f"than {self._domains[0].name}. Domains must share them."
                    )
            survey = self.training_pairs(stream(0, "survey"), _SURVEY)
        self._survey = survey
        if len(self._domains) > 1 and contract.is_picture(aim.state):
            raise InputError(
                f"{self._name} gives only pictures, by which domains cannot be compared. Put the "
                "coordinates behind its goals in `info`, as `state_achieved_goal` and "
                "`state_desired_goal`."
            )
        self.spec = replace(spec, domains=sum(each.split == "train" for each in self._domains))
        labels = tuple(domain.label for domain in self._domains)
        self.scoring = Scoring(
            unit=config.unit,
            threshold=config.success_radius or 0.0,
            edges=_edges(survey.distance),
            train_radius=None,
            ends_at_goal=config.success_step == "any",
            domains=labels if config.domains or spec.pixels else (),
            terms=self._terms(aim),
            batch=_BATCH,
        )

    def simulate(self, count: int, domain: int = 0) -> GymSimulation:
        return GymSimulation(self._stocks[domain], count, self.spec, self._rules)

    def drawn(self, domain: int) -> tuple[GymSimulation, Callable[[], Array]] | None:
        with self._borrowed(domain) as env:
            if "rgb_array" not in env.metadata.get("render_modes", ()):
                return None
        kwargs = self._config.kwargs | self._domains[domain].kwargs
        env = self._make(kwargs | {"render_mode": "rgb_array"})

        def render() -> Array:
            with blamed(self._name, "failed to render"):
                picture = np.array(env.render())
            if not contract.is_picture(picture) or picture.shape[2] not in (3, 4):
                raise InputError(
                    f"The `render` of {self._name} gave {picture.dtype} of shape {picture.shape}. "
                    "Make it give uint8 of shape (height, width, 3)."
                )
            return picture[..., :3]

        return GymSimulation(Stock(lambda: env), 1, self.spec, self._rules), render

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        return self._draw(rng, count, int(rng.integers(len(self._rules.options))))

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        """At any distance: the environment chooses."""
        return self._draw(rng, count, 0)

    def drift(self) -> dict[str, Drift]:
        """Under random actions, each held for a few steps, for as long as both episodes last."""
        if len(self._domains) == 1:
            return {}
        rng, count = stream(0, "drift"), _DRIFT_EPISODES
        pairs, shape = self._draw(rng, count, 0), self._state_shape
        largest = np.zeros((len(self._domains), count))
        with ExitStack() as stack:
            simulations = [
                stack.enter_context(closing(self.simulate(count, index)))
                for index in range(len(self._domains))
            ]
            views, live = [each.reset(pairs, 0) for each in simulations], largest == 0
            for step in range(self.spec.episode_steps + 1):
                live &= [~(view.unstable | views[0].unstable) for view in views]
                for index, row in np.argwhere(live[1:]) + np.array([1, 0]):
                    ends = (views[at].state[row].reshape(shape) for at in (index, 0))
                    largest[index, row] = max(largest[index, row], self._rules.distance(*ends))
                live &= [~(view.ended | views[0].ended) for view in views]
                if step % 5 == 0:
                    actions = self.spec.random_actions(rng, count)
                views = [simulation.step(actions) for simulation in simulations]
        return {
            domain.name: Drift(mean=float(own.mean()), largest=float(own.max()))
            for domain, own in zip(self._domains, largest, strict=True)
        }

    def require_twins(self, aligned: bool) -> None:
        if len(self._domains) > 1:
            self._require_apart()
        if not aligned:
            return
        remedy = "Or use a method that aligns nothing, such as skew-fit."
        if not all(map(self._repeats, range(self.spec.domains))):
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
        with self._borrowed(0) as env:
            starts = np.stack([self._opening(env, row)[0].achieved for row in range(_SURVEY)])
            # A wrapper may have changed the coordinates. Then the maze's own starts do not fit.
            if starts.shape[1] < 2 or mazes.in_walls(env.unwrapped, starts).any():
                return np.zeros(len(goals), bool)
            return mazes.in_walls(env.unwrapped, goals)

    @contextmanager
    def _borrowed(self, domain: int) -> Iterator[Env]:
        envs = self._stocks[domain].lend(1)
        try:
            yield envs[0]
        finally:
            self._stocks[domain].take_back(envs)

    def _probe(self, domain: int) -> tuple[TaskSpec, int, Goal]:
        """The spec, the time limit and a goal, from an episode of random actions."""
        name, config = self._name, self._config
        with self._borrowed(domain) as env:
            seen, info = begin(env, 0, self._rules.options[0])
            contract.require_goals(name, env, info)
            limit = (env.spec and env.spec.max_episode_steps) or config.episode_steps
            if not limit:
                raise InputError(f"{name} has no time limit. Set task.episode_steps.")
            steps = min(limit, config.episode_steps or limit)
            sights, aim = [contract.sight(seen, info)], contract.goal(seen, info)
            spec = contract.describe(name, env, sights, aim, steps)
            self._state_shape = aim.state.shape
            if shape := np.shape(self._rules.distance(sights[0].state, aim.state)):
                raise InputError(f"task.distance must give one number, not an array of {shape}.")
            for action in spec.in_units(spec.random_actions(stream(0, "probe"), limit)):
                seen, _, terminated, truncated, info = env.step(
                    action.astype(env.action_space.dtype)
                )
                sights.append(contract.sight(seen, info))
                if terminated or truncated or (len(sights) > _PROBE_STEPS and self._tested(sights)):
                    break
            if not self._tested(sights):
                raise InputError(
                    f"{name} has no test of success: its `info` holds neither `success` nor "
                    "`is_success`. Add one, or set task.success_radius."
                )
            return contract.describe(name, env, sights, aim, steps), limit, aim

    def _require_apart(self) -> None:
        """A new instance must show what it did, after one of each other domain has been made."""
        envs, views = [], []
        for domain in self._domains:
            envs.append(self._make(self._config.kwargs | domain.kwargs))
            newest = self._opening(envs[-1], 0)[0].observation
            views.append((newest, self._opening(envs[0], 0)[0].observation))
        for stock, env in zip(self._stocks, envs, strict=True):
            stock.take_back([env])
        if not alike(*views[0]):  # observations that never repeat can tell nothing
            return
        for domain, (_, view) in zip(self._domains, views, strict=True):
            if not alike(views[0][0], view):
                raise InputError(
                    f"The domain {self._domains[0].name} of {self._name} looks different once "
                    f"{domain.name} has been made. Let its instances share nothing: each must "
                    "make its own OpenGL context current before it draws."
                )

    def _repeats(self, domain: int) -> bool:
        """Whether seeds give their starts and goals again."""
        with self._borrowed(domain) as env:
            first, second = (
                [[part.state for part in self._opening(env, row)] for row in range(_DRIFT_EPISODES)]
                for _ in range(2)
            )
        return np.allclose(first, second, rtol=1e-3, atol=1e-3 * self._survey.distance.min())

    def _opening(self, env: Env, row: int) -> tuple[Sight, Goal]:
        """Of one of the survey's pairs."""
        seed, turn = self._survey.start[row].tolist()
        answer = begin(env, seed, self._rules.options[turn])
        return contract.sight(*answer), contract.goal(*answer)

    def _judged(self, env: Env, seed: int, turn: int) -> tuple[float, bool]:
        """The distance from its goal at which a reset begins, and whether that is reached."""
        answer = begin(env, seed, self._rules.options[turn])
        return self._rules.judge(contract.sight(*answer), contract.goal(*answer))

    def _tested(self, sights: list[Sight]) -> bool:
        return self._rules.radius is not None or any(one.success is not None for one in sights)

    def _draw(self, rng: np.random.Generator, count: int, first_turn: int) -> Pairs:
        turns = [(first_turn + row) % len(self._rules.options) for row in range(count)]
        with self._borrowed(0) as env:
            seeds, distances = zip(*(self._start(env, rng, turn) for turn in turns), strict=True)
        starts = np.array([seeds, turns]).T
        return Pairs(starts, starts, np.array(distances), np.full(count, self._limit))

    def _start(self, env: Env, rng: np.random.Generator, turn: int) -> tuple[int, float]:
        """The seed of a reset that does not begin at its goal, and the distance to that."""
        for _ in range(ATTEMPTS):
            seed = int(rng.integers(2**31))
            distance, reached = self._judged(env, seed, turn)
            if not 0 <= distance < math.inf:
                raise InputError(
                    f"A start of {self._name} is at a distance of {distance} from its goal. "
                    "Goals must be finite, and task.distance finite and never negative."
                )
            if distance and not reached:
                return seed, distance
        raise InputError(
            f"{self._name} began at its goal in {ATTEMPTS} resets in a row. "
            "Check its `reset`, task.distance and task.success_radius."
        )

    def _terms(self, aim: Goal) -> Terms:
        config = self._config
        goals = "the pixels of goal pictures" if contract.is_picture(aim.state) else "goals"
        own = config.distance and f"the function {config.distance.rpartition(':')[2]}"
        near = f"a distance of at most {config.success_radius or 0:g} {config.unit}"
        return Terms(
            distance=own or f"the straight line between {goals}",
            success="the environment's own test" if config.success_radius is None else near,
        )


def _edges(distances: Array) -> tuple[float, ...]:
    """Powers of two that hold the distances, with some in the first bin."""
    least, top = np.ceil(np.log2(np.quantile(distances, [0.1, 1]))).astype(int).tolist()
    return (0.0, *(2.0**power for power in range(max(least, top - _BINS + 1), top + 1)))
