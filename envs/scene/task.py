"""A user's scene as actors, learners and the evaluator see it."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from farreach.core.errors import InputError
from farreach.core.streams import stream
from farreach.core.task import Array, Pairs, Scoring, TaskSpec
from farreach.envs.domains import built_in
from farreach.envs.domains.choice import choose
from farreach.envs.domains.domain import Domain
from farreach.envs.rendering import backend
from farreach.envs.scene import archive, filming
from farreach.envs.scene.config import SceneConfig
from farreach.envs.scene.motors import Motors
from farreach.envs.scene.names import find
from farreach.envs.scene.poses import Poses
from farreach.envs.scene.puppet import Puppet
from farreach.envs.scene.simulation import Rig, SceneSimulation
from farreach.envs.scene.starts import Starts

_SURVEY = 300  # pairs, the farthest of which ends the last bin
_BINS = 3
_FAR_SHARE = 0.03  # of those pairs, that must lie beyond an edge for a bin to begin there


class SceneTask:
    Config = SceneConfig

    def __init__(self, config: SceneConfig, inputs: Mapping[str, bytes]) -> None:
        if config.mjcf is None:
            raise InputError("This task needs a MuJoCo file. Set task.mjcf=FILE.xml.")
        packed = archive.packed_reacher() if config.mjcf == archive.REACHER else inputs[config.mjcf]
        with archive.unpacked(packed) as scene:
            filming.place_camera(scene, config)
            model = scene.compile()
        motors, puppet = Motors(model, config), Puppet(model, config)
        self._poses = poses = Poses(puppet, motors, config)
        starts = Starts(puppet, motors, poses.statics, poses.rest)
        sites = [find(model, "site", name, "task.observed_sites") for name in config.observed_sites]
        self._config, self._rig = (
            config,
            Rig(model, puppet, motors, starts, config.action_repeat, sites),
        )
        self._domains: tuple[Domain, ...] = ()
        if config.observation == "pixels":
            ours = (*built_in.TRAIN, *built_in.VALIDATION, *built_in.UNSEEN)
            self._domains = choose(ours, config.domains, config.train_domains)
            subject, size = puppet.point(poses.rest), config.picture_size
            layer = filming.stage(model, puppet.data, config, subject)
            self._camera = cache(lambda at: filming.SceneCamera(layer, at.look(inputs), size))
            for domain in config.domains:  # a bad image is refused here, and not in a worker
                self._camera(domain)
            backend()
        radius, near = config.success_radius, config.train_radius
        poses.require_held(stream(0, "held goals"))
        survey = self.evaluation_pairs(stream(0, "survey"), _SURVEY, radius, np.inf)
        edges = _doubling(near, survey.distance) if near else _even(radius, survey.distance.max())
        if near:
            poses.require_near(stream(0, "near goals"), radius, near)
        labels = tuple(domain.label for domain in self._domains)
        self.scoring = Scoring("m", radius, (radius, *edges), near, False, labels)
        view = self.simulate(1).reset(self.training_pairs(stream(0, "survey"), 1), 0)
        self.spec = TaskSpec(
            observation_shape=view.observation.shape[1:],
            goal_shape=None if labels else (3,),
            pixels=bool(labels),
            action_size=motors.action_size,
            episode_steps=config.episode_steps,
            domains=sum(label.split == "train" for label in labels) or 1,
            pose_size=poses.chart_size,
        )

    def require_sound(self) -> None:
        if self._rig.sites and self.spec.pixels:
            raise InputError(
                "task.observed_sites has no effect on pictures. Remove it, or set "
                "task.observation=state."
            )
        self._poses.require_sound()

    def simulate(self, count: int, domain: int = 0) -> SceneSimulation:
        camera = self._camera(self._domains[domain]) if self._domains else None
        return SceneSimulation(self._rig, count, camera)

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        edges = self.scoring.edges
        return self.evaluation_pairs(rng, count, edges[0], self._config.train_radius or edges[-1])

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        drawn = [self._poses.pair(rng, low, high) for _ in range(count)]
        starts, goals, distances = map(np.array, zip(*drawn, strict=True))
        # A goal beyond the training radius is given as much more time as it is farther.
        farther = np.maximum(distances / (self._config.train_radius or np.inf), 1)
        limits = np.ceil(self._config.episode_steps * farther).astype(int)
        return Pairs(starts, goals, distances, limits)


def _even(least: float, most: float) -> list[float]:
    """The upper edges of bins of one width."""
    digits = 2 - int(np.floor(np.log10(most - least)))
    edges: list[float] = np.linspace(least, most, _BINS + 1)[1:].round(digits).tolist()
    return edges


def _doubling(radius: float, distances: Array) -> list[float]:
    """The upper edges of a bin within the training radius, and of those that the scene can fill."""
    edges, far = [radius], np.quantile(distances, 1 - _FAR_SHARE)
    if far <= radius:
        raise InputError(
            f"task.train_radius is {radius:g} m, and nearly all goals are within {far:.3g} m, so "
            "none would be left to test beyond it. Lower it, or widen task.goals."
        )
    while edges[-1] < far:
        edges.append(2 * edges[-1])
    return edges
