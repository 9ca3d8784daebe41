"""The arm tasks as actors, learners and the evaluator see them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal

import mujoco
import numpy as np

from farreach.core.options import option
from farreach.core.task import Pairs, Scoring, TaskSpec
from farreach.envs.arm import door, pickup, push, reach
from farreach.envs.arm.scene import Scene
from farreach.envs.arm.simulation import ArmSimulation
from farreach.envs.domains import built_in
from farreach.envs.domains.choice import choose
from farreach.envs.domains.domain import Domain
from farreach.envs.rendering import backend
from farreach.envs.rendering.camera import Camera, Stage

SIZE = 48  # pixels
_DRAWN = 256  # goals at a time; fixed, so that fewer pairs are a prefix of more


@dataclass(frozen=True)
class ArmConfig:
    observation: Literal["pixels", "state"] = option(
        "pixels", "`state` gives true coordinates in place of pictures, and has no domains."
    )
    action_noise: float = option(
        0.0, "Standard deviation of noise added to actions, drawn apart in each domain.", ge=0, le=1
    )
    domains: tuple[Domain, ...] = option((), "Your own domains, which join the built-in ones.")
    train_domains: tuple[str, ...] | None = option(
        None, "Names of the domains to train in, of any split. Unset: those of the split `train`."
    )


class ArmTask:
    Config = ArmConfig
    scene: ClassVar[Scene]

    def __init__(self, config: ArmConfig, inputs: Mapping[str, bytes]) -> None:
        scene = self.scene
        self._noise = config.action_noise
        self._model = mujoco.MjModel.from_xml_string(scene.mjcf)
        domains: tuple[Domain, ...] = ()
        if config.observation == "pixels":
            ours = (*built_in.TRAIN, *built_in.VALIDATION, *built_in.UNSEEN[: scene.unseen])
            domains = choose(ours, config.domains, config.train_domains)
            stage = Stage.of(self._model, "eye", ("table",), scene.objects, SIZE)
            self._camera = cache(lambda domain: Camera(stage, domain.look(inputs)))
            for domain in config.domains:  # so that a bad image is refused before a run starts
                self._camera(domain)
            backend()
        self._domains = domains
        start = np.array([scene.start])
        self.spec = TaskSpec(
            observation_shape=(SIZE, SIZE, 3) if domains else scene.features(start).shape[1:],
            goal_shape=None if domains else start[0, scene.scored].shape,
            pixels=bool(domains),
            action_size=len(scene.axes),
            episode_steps=scene.steps,
            domains=sum(domain.split == "train" for domain in domains) or 1,
        )
        self.scoring = Scoring(
            unit=scene.unit,
            threshold=scene.edges[0],
            edges=scene.edges,
            train_radius=None,
            ends_at_goal=False,
            domains=tuple(domain.label for domain in domains),
        )

    def simulate(self, count: int, domain: int = 0) -> ArmSimulation:
        if not self._domains:
            return ArmSimulation(self.scene, self._model, count, None, "", self._noise)
        chosen = self._domains[domain]
        camera = self._camera(chosen)
        return ArmSimulation(self.scene, self._model, count, camera, chosen.name, self._noise)

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        return self.evaluation_pairs(rng, count, self.scene.edges[0], self.scene.edges[-1])

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        scene = self.scene
        if not scene.edges[0] <= low < high <= scene.edges[-1]:
            raise ValueError(f"({low}, {high}] is not within the task's distances, {scene.edges}")
        goals, distances = np.empty((0, len(scene.start))), np.empty(0)
        while len(goals) < count:
            drawn = scene.goals(rng, _DRAWN)
            distance = np.linalg.norm((drawn - scene.start)[:, scene.scored], axis=1)
            within = (low < distance) & (distance <= high)
            goals = np.concatenate([goals, drawn[within]])
            distances = np.concatenate([distances, distance[within]])
        starts = np.tile(scene.start, (count, 1))
        return Pairs(starts, goals[:count], distances[:count], np.full(count, scene.steps))


class Reach(ArmTask):
    scene = reach.SCENE


class Door(ArmTask):
    scene = door.SCENE


class Push(ArmTask):
    scene = push.SCENE


class Pickup(ArmTask):
    scene = pickup.SCENE
