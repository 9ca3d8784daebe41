"""`scene-legs`: a user's robot walks to places on an open floor, or in a maze."""

from collections.abc import Callable, Mapping

import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array, Scoring, TaskSpec
from farreach.envs.legs.config import SceneLegsConfig
from farreach.envs.legs.description import symmetry_in_words
from farreach.envs.legs.filming import Follower, stick_figure
from farreach.envs.legs.robot import work_out
from farreach.envs.legs.simulation import LegsSimulation, poses
from farreach.envs.legs.stance import solid_geoms
from farreach.envs.legs.stride import STRIDE
from farreach.envs.legs.world import build_world
from farreach.envs.locomotion.ground import Ground, OpenFloor, TextMaze, WalkingTask

_FLOOR_RADII = 6  # the side of the open floor's square, in training radii
_FLOOR_BINS, _MAZE_BINS = (0, 1, 2, 4, 5), (2, 4, 8, 10)  # edges, in training radii
_SLACK = 2  # times the steps that a goal takes at the wanted speed
_TURNING = 6 * STRIDE  # further steps, to start and to turn round


class SceneLegs(WalkingTask):
    Config = SceneLegsConfig

    def __init__(self, config: SceneLegsConfig, inputs: Mapping[str, bytes]) -> None:
        if config.mjcf is None:
            raise InputError("This task needs a robot's MuJoCo file. Set task.mjcf=FILE.xml.")
        self._packed, radius = inputs[config.mjcf], config.train_radius
        ground: Ground = OpenFloor(_FLOOR_RADII, radius, radius, 2 * config.success_radius)
        edges, place = tuple(radius * each for each in _FLOOR_BINS), np.zeros(2)
        if config.maze:
            ground = maze = TextMaze(config.maze, inputs, config.cell or radius, radius)
            edges, place = maze.edges(_MAZE_BINS), maze.first_cell
        super().__init__(ground)
        self.robot = robot = work_out(*build_world(self._packed, ground), place, config)
        if config.maze:
            self._require_room()
            maze.make_room(robot.stance.reach)
        self.spec = TaskSpec(
            observation_shape=(robot.body.senses[-1] + 1,),
            goal_shape=(2,),
            pixels=False,
            action_size=len(robot.body.last_action),
            episode_steps=config.episode_steps,
            body=robot.body,
        )
        self.scoring = Scoring("m", config.success_radius, edges, radius, True, termination="fall")

    def time_limit(self, distance: Array) -> Array:
        steps: Array = _SLACK * distance / self.robot.body.pace + _TURNING
        return steps

    def simulate(self, count: int, domain: int = 0) -> LegsSimulation:
        return LegsSimulation(self.robot, count)

    def skeleton(self, observations: Array) -> tuple[Array, Array]:
        return stick_figure(self.robot, poses(self.robot, observations))

    def drawn(self, domain: int) -> tuple[LegsSimulation, Callable[[], Array]]:
        model, _ = build_world(self._packed, self._ground, visible=True)
        camera, simulation = Follower(model, self.robot, self.scoring.threshold), self.simulate(1)
        return simulation, lambda: camera.picture(simulation.batch.qpos[0], simulation.desired()[0])

    def findings(self) -> list[str]:
        robot, stance, model = self.robot, self.robot.stance, self.robot.anatomy.model
        stride = robot.stride
        found = [
            f"The robot stands on {len(stance.feet)} feet in {robot.source}, with its hips at "
            f"{stance.height:.3g} m. It {symmetry_in_words(robot.body)}.",
            f"It is to walk at {robot.body.pace / robot.seconds:.3g} m/s. An action lasts "
            f"{robot.seconds:.3g} s, and {robot.motors} of its {len(robot.scales)} drives are "
            "motors, which get a servo's loop.",
        ]
        if left := model.nactuator - len(robot.scales):
            found.append(f"{left} other actuators are left at a control of zero.")
        for place, each in enumerate(robot.anatomy.drives):
            name = model.joint(each.joint).name or f"joint {each.joint}"
            stiffness, damping = -model.actuator_biasprm[each.index, 1:3] * each.gear**2 + 0.0
            found.append(
                f"  {name}: target {stance.targets[place]:.3f}, scale {robot.scales[place]:.3f}, "
                f"beat {stride.beats[place]:g}, lift {stride.lifts[place]:.3f}, "
                f"sweeps {stride.sweeps[:, place].round(3).tolist()}, "
                f"kp {stiffness:.3g}, kv {damping:.3g}"
            )
        return found

    def _require_room(self) -> None:
        anatomy, width = self.robot.anatomy, 2 * self.robot.stance.reach
        if width >= self.cell:
            raise InputError(
                f"The robot needs {width:.2g} m to turn round, and the maze's cells are "
                f"{self.cell:g} m wide. Raise task.cell, and task.train_radius with it."
            )
        own = solid_geoms(anatomy)
        if not (anatomy.model.geom_contype[own] | anatomy.model.geom_conaffinity[own]).any():
            raise InputError(
                "The robot of task.mjcf touches only what its contact pairs name, so it would walk "
                "through the maze's walls. Give its geoms a contype."
            )
