"""`gym-legs`: a Gymnasium goal environment whose goals are places for a body with legs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from farreach.core.errors import InputError
from farreach.core.interface.body import Body
from farreach.core.interface.reading import Interface, Reading
from farreach.core.streams import stream
from farreach.core.task import Array, Pairs, TaskSpec, View
from farreach.envs.gym.instances import Stock
from farreach.envs.gym.loading import blamed
from farreach.envs.gym.simulation import GymSimulation, Rules
from farreach.envs.gym.task import GymTask
from farreach.envs.legs.checking import require_true
from farreach.envs.legs.config import GymLegsConfig
from farreach.envs.legs.description import Sample, describe, mujoco_of, symmetry_in_words

_SAMPLE = 12  # steps in which MuJoCo's state is looked for among the observations
_EPISODES, _STEPS = 16, 60  # of random actions, by which a description is checked


class FallingSimulation(GymSimulation):
    """An episode ends when the body tilts past a right angle, as few environments' own do."""

    def __init__(self, stock: Stock, count: int, spec: TaskSpec, rules: Rules, body: Body) -> None:
        super().__init__(stock, count, spec, rules)
        self._body = body

    def step(self, actions: Array) -> View:
        view = super().step(actions)
        x, y = view.observation[:, self._body.orientation[1:3]].T
        fallen = x * x + y * y > 0.5
        self.rest(fallen)
        return replace(view, terminated=view.terminated | fallen)


class GymLegs(GymTask):
    Config = GymLegsConfig

    def __init__(
        self, config: GymLegsConfig, inputs: Mapping[str, bytes], interface: Interface | None = None
    ) -> None:
        super().__init__(config, inputs, interface)
        if self.spec.pixels or self.spec.discrete:
            raise InputError("gym-legs needs states and continuous actions. Use the preset gym.")
        with blamed(self._name, "failed in its first episodes"):
            sample = self._sample()
        self.body = describe(
            self._name, config.body, sample, self.spec.action_size, config.symmetry
        )
        self.spec = replace(self.spec, body=self.body)
        self.scoring = replace(self.scoring, termination="fall")
        if not config.distance and sample.achieved.shape[1] > 2:
            self._measure_by(
                partial(_on_the_floor, self.body.goal), "the straight line on the floor"
            )

    def _read_as(self, measured: Interface) -> Interface:
        """A description is of the environment's own numbers, which other units would distort."""

        def as_given(reading: Reading | None) -> Reading | None:
            if reading is None or reading.pixels:
                return reading
            return Reading(reading.parts, (reading.shape[0] - len(reading.wrapping),))

        return replace(
            measured, observation=as_given(measured.observation), goal=as_given(measured.goal)
        )

    def simulate(self, count: int, domain: int = 0) -> FallingSimulation:
        return FallingSimulation(self._stocks[domain], count, self.spec, self._rules, self.body)

    def require_sound(self) -> None:
        rng, steps = stream(0, "description"), []
        pairs = self.training_pairs(rng, _EPISODES)
        for row in range(_EPISODES):  # one at a time, since an instance may be dear
            one = Pairs(*(column[row : row + 1] for column in vars(pairs).values()))
            simulation = super().simulate(1)
            view = simulation.reset(one, 0)
            for action in self.body.effort * self.spec.held_actions(rng, _STEPS, 1):
                before, view = view, simulation.step(action)
                if view.ended[0] or view.unstable[0]:
                    break
                steps.append((before.observation, action, view.observation))
            simulation.close()
        if steps:
            require_true(self._name, self.body, *map(np.vstack, zip(*steps, strict=True)))

    def findings(self) -> list[str]:
        body = self.body
        places = ("position", "height", "orientation", "velocity", "spin", "senses")
        return [
            "In an observation, the body has its "
            + "; ".join(f"{key} at {np.array(getattr(body, key)).tolist()}" for key in places)
            + ".",
            f"It {symmetry_in_words(body)}. Its pace is {body.pace:g} a step, and its effort "
            f"{body.effort:g}.",
        ]

    def _sample(self) -> Sample:
        reader, rows = self._rules.reader, []
        actions = self.spec.in_units(self.spec.random_actions(stream(0, "body"), _SAMPLE))
        with self._stocks[0].lent() as (instance,):
            self._rules.begin(instance, 0, 0)
            physics, states = mujoco_of(instance.env), []
            for action in actions:
                seen, _, terminated, truncated, info = instance.step(action)
                sight = reader.sight(seen, info)
                parts = (reader.observation, sight.observation), (reader.goal, sight.achieved)
                rows.append([read([at[None] for at in own]).ravel() for read, own in parts])
                if physics:
                    data = physics[1]
                    states.append((data.qpos.copy(), data.qvel.copy(), data.time))
                if terminated or truncated:
                    break
        observations, achieved = map(np.array, zip(*rows, strict=True))
        if not physics or len(states) < 2:
            return Sample(observations, achieved)
        qpos, qvel, times = map(np.array, zip(*states, strict=True))
        return Sample(observations, achieved, physics[0], qpos, qvel, times[1] - times[0])


def _on_the_floor(places: tuple[int, ...], achieved: Array, desired: Array) -> float:
    return float(np.linalg.norm(np.subtract(achieved, desired).ravel()[list(places)]))
