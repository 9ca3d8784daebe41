"""A user's scene as actors, learners and the evaluator see it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from farreach.core.errors import InputError
from farreach.core.interface.servos import Servos
from farreach.core.streams import stream
from farreach.core.task import Array, DomainLabel, Pairs, Scoring, TaskSpec
from farreach.envs.domains import built_in
from farreach.envs.domains.choice import choose
from farreach.envs.domains.domain import Domain
from farreach.envs.rendering import backend
from farreach.envs.scene import archive, filming
from farreach.envs.scene.config import SceneConfig
from farreach.envs.scene.robot.arm import Arm
from farreach.envs.scene.robot.assembly import assemble
from farreach.envs.scene.robot.drawing import Drawing
from farreach.envs.scene.simulation import SceneSimulation

_SURVEY = 300  # pairs, the farthest of which ends the last bin
_BINS = 3
_IN_VIEW = 60  # of those pairs' goals
_ONWARD = 0.75  # of an arm's training episodes, which start where a goal might be
_FAR_SHARE = 0.03  # of those pairs, that must lie beyond an edge for a bin to begin there


class SceneTask:
    Config = SceneConfig

    def __init__(self, config: SceneConfig, inputs: Mapping[str, bytes]) -> None:
        if config.mjcf is None:
            raise InputError("This task needs a MuJoCo file. Set task.mjcf=FILE.xml.")
        packed = archive.packed_reacher() if config.mjcf == archive.REACHER else inputs[config.mjcf]
        self.config = config
        with archive.unpacked(packed) as scene:
            filming.place_camera(scene, config)
            self._poses, self.rig = poses, rig = assemble(scene, config)
        self.rest = poses.rest
        model, puppet, arm = rig.model, rig.puppet, rig.motors.arm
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
        self._steps = config.episode_steps or (arm.episode_steps if arm else config.STEPS)
        radius, near = config.success_radius, config.train_radius
        poses.require_held(stream(0, "held goals"))
        survey = self.evaluation_pairs(stream(0, "survey"), _SURVEY, radius, np.inf)
        self._goals_in_view = survey.goal[:_IN_VIEW]
        edges = _doubling(near, survey.distance) if near else _even(radius, survey.distance.max())
        if near:
            poses.require_near(stream(0, "near goals"), radius, near)
        labels = tuple(domain.label for domain in self._domains)
        trained = sum(label.split == "train" for label in labels) or 1
        if config.held_out_physics:
            labels = labels or (DomainLabel("training physics", "train"),)
            labels += (DomainLabel("held-out physics", "physics"),)
        self.scoring = Scoring(
            "m", radius, (radius, *edges), near, False, labels, termination="contact"
        )
        view = self.simulate(1).reset(self.training_pairs(stream(0, "survey"), 1), 0)
        self.spec = TaskSpec(
            observation_shape=view.observation.shape[1:],
            goal_shape=None if self._domains else view.achieved.shape[1:],
            pixels=bool(self._domains),
            action_size=len(rig.motors.entries),
            episode_steps=self._steps,
            domains=trained,
            pose_size=poses.chart_size,
            fails=rig.avoid_contact,
            servos=self._servos(arm) if arm else None,
        )

    def _servos(self, arm: Arm) -> Servos:
        strides, low, high, hinges = (
            tuple(each.tolist()) for each in (arm.strides, arm.low, arm.high, arm.hinges)
        )
        places = () if self._domains else self.rig.senses.places(arm)
        return Servos(strides, low, high, hinges, arm.period, arm.settling, arm.sweep, *places)

    def require_sound(self) -> None:
        if self.rig.senses.sites and self.spec.pixels:
            raise InputError(
                "task.observed_sites has no effect on pictures. Remove it, or set "
                "task.observation=state."
            )
        self._poses.require_sound()
        if self.rig.motors.arm:
            self.rig.motors.arm.require_limited()

    def simulate(self, count: int, domain: int = 0) -> SceneSimulation:
        physics, held_out = self.config.physics, self.config.held_out_physics
        if held_out and domain == len(self.scoring.domains) - 1:
            physics, domain = held_out, 0
        camera = self._camera(self._domains[domain]) if self._domains else None
        return SceneSimulation(self.rig, count, camera, physics)

    def drawing(self) -> Drawing:
        """From the config's camera. Without one, it has the robot and its goals in view."""
        rig, config, points = self.rig, self.config, []
        for pose in (self.rest, *self._goals_in_view):
            rig.puppet.place(pose)
            moving = rig.model.body_treeid[rig.model.geom_bodyid] >= 0
            points += [rig.puppet.point(), *rig.puppet.data.geom_xpos[moving].copy()]
        named = config.camera is not None or config.camera_position
        return Drawing(
            rig, filming.chosen_camera(rig.model, config) if named else None, np.array(points)
        )

    def drawn(self, domain: int) -> tuple[SceneSimulation, Callable[[], Array]] | None:
        if self.spec.pixels:
            return None
        simulation, drawing = self.simulate(1, domain), self.drawing()
        return simulation, lambda: drawing.picture(simulation.batch.state[0], simulation.goal[0])

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        """An arm must take a new goal wherever the last has left it."""
        low, high = self.scoring.edges[0], self.config.train_radius or self.scoring.edges[-1]
        onward = rng.random(count) < _ONWARD if self.rig.motors.arm else np.zeros(count, bool)
        return self._pairs([self._poses.pair(rng, low, high, each) for each in onward])

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        return self._pairs([self._poses.pair(rng, low, high) for _ in range(count)])

    def _pairs(self, drawn: Sequence[tuple[Array, Array, float]]) -> Pairs:
        starts, goals, distances = map(np.array, zip(*drawn, strict=True))
        # A goal beyond the training radius is given as much more time as it is farther.
        farther = np.maximum(distances / (self.config.train_radius or np.inf), 1)
        limits = np.ceil(self._steps * farther).astype(int)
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
