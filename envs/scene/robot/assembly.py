"""Builds the parts of a scene's task, in the order in which they need one another."""

import mujoco

from farreach.envs.scene.actuators import actuators
from farreach.envs.scene.aim import Aim
from farreach.envs.scene.config import SceneConfig
from farreach.envs.scene.linkage import Linkage
from farreach.envs.scene.motors import Motors, joint_limits
from farreach.envs.scene.names import find
from farreach.envs.scene.poses import Poses
from farreach.envs.scene.puppet import Puppet
from farreach.envs.scene.robot import contacts
from farreach.envs.scene.robot.arm import Arm
from farreach.envs.scene.robot.chain import chain, home
from farreach.envs.scene.robot.physics import require_variable
from farreach.envs.scene.senses import Senses
from farreach.envs.scene.simulation import Rig
from farreach.envs.scene.starts import Starts


def assemble(scene: mujoco.MjSpec, config: SceneConfig) -> tuple[Poses, Rig]:
    model = scene.compile()
    aim = Aim.of(model, config)
    servos = chain(model, actuators(model), aim.body, config)
    keyframe = home(model) if servos else None
    if config.keyframe is not None:
        keyframe = find(model, "keyframe", config.keyframe, "task.keyframe")
    puppet = Puppet(model, aim, keyframe)
    linkage = Linkage(puppet)
    rest, limits = linkage.rest, joint_limits(model, config)
    arm = Arm(model, puppet, rest, servos, limits, config) if servos else None
    motors = Motors(model, config, arm)
    repeat = arm.action_repeat if arm else config.action_repeat or config.REPEAT
    poses = Poses(puppet, linkage, motors, config, repeat * model.opt.timestep)
    starts = Starts(puppet, motors, poses.statics, rest)
    sites = [find(model, "site", name, "task.observed_sites") for name in config.observed_sites]
    senses = Senses(model, aim, sites, motors.relative.nonzero()[0], arm)
    require_variable(model, config.physics, "task.physics")
    require_variable(model, config.held_out_physics or config.physics, "task.held_out_physics")
    driven = sorted({*model.dof_jntid[poses.levers.any(axis=0)].tolist()})
    hand = int(model.jnt_bodyid[arm.joints[-1]]) if arm else None
    weights = contacts.add_sensors(scene, puppet, rest, driven, hand)
    rig = Rig(
        scene.compile(),
        puppet,
        motors,
        starts,
        senses,
        repeat,
        driven,
        weights,
        poses.avoid_contact,
    )
    return poses, rig
