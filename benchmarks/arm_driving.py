"""Drives an exported arm in plain MuJoCo, and prints one JSON object. It imports no farreach.

python benchmarks/arm_driving.py POLICY.onnx SCENE.xml [--delay 0.1] [--mass 0.3]

Goals are those of poses without a contact, drawn from the whole travel. Each episode starts in such
a pose too, at rest, or with `--home` where the file says.
"""

import argparse
import copy
import json
import sys
from collections import deque
from pathlib import Path

import mujoco
import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
from drive_scene import Robot


def free_pose(robot, rng, down=False):
    """Puts the robot in one. With `down`, its last joints are turned until the tool points so."""
    model, data, limits = robot.model, robot.data, robot.scene["limits"]
    joints = [limit["joint"] for limit in limits]
    low, high = (np.array([limit[end] for limit in limits]) for end in ("low", "high"))
    places, dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
    while True:
        robot.reset()
        data.qpos[places] = rng.uniform(low, high)
        mujoco.mj_forward(model, data)
        for _ in range(20 * down):
            turning, axis = np.zeros((3, model.nv)), robot.achieved()[3:]
            mujoco.mj_jacBody(model, data, None, turning, model.jnt_bodyid[joints[-1]])
            slopes = np.cross(turning[:, dofs].T, axis).T
            data.qpos[places] += np.linalg.lstsq(slopes, (0, 0, -1) - axis, rcond=1e-2)[0]
            data.qpos[places] = data.qpos[places].clip(low, high)
            mujoco.mj_forward(model, data)
        if not data.ncon and (not down or robot.achieved()[5] < -0.99999):
            break
    for actuator in range(model.nu):  # its servos hold it there, against gravity
        joint = model.actuator_trnid[actuator, 0]
        if joint in joints and model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_JOINT:
            load = data.qfrc_bias[model.jnt_dofadr[joint]] / model.actuator_gainprm[actuator, 0]
            data.ctrl[actuator] = data.qpos[model.jnt_qposadr[joint]] + load


def episodes(robot, scenes, goals, steps, late):
    """For pairs of a model and its data: the achieved goals and the poses, as (step, episode, ...),
    the highest share of a speed limit, and the episodes with a contact at any of MuJoCo's steps."""
    limits, repeat = robot.scene["limits"], round(robot.scene["period"] / robot.model.opt.timestep)
    dofs = robot.model.jnt_dofadr[[limit["joint"] for limit in limits]]
    sent = np.array([data.ctrl for _, data in scenes])
    underway, speeds = deque([sent] * late), np.empty((repeat, robot.model.nv))
    peaks, touched, track, poses = 0, set(), [], []
    for _ in range(steps):
        feed = {name: [getattr(data, name) for _, data in scenes] for name in ("qpos", "qvel")}
        feed |= {"ctrl": sent, "goal": goals}
        sent = robot.session.run(["next_ctrl"], {k: np.float32(v) for k, v in feed.items()})[0]
        underway += [sent] * repeat
        arriving = [underway.popleft() for _ in range(repeat)]
        track.append([])
        for row, (model, data) in enumerate(scenes):
            for moment, controls in enumerate(arriving):
                data.ctrl = controls[row]
                mujoco.mj_step(model, data)
                speeds[moment] = data.qvel
                if data.ncon:
                    touched.add(row)
            mujoco.mj_kinematics(model, data)
            robot.data, peaks = data, np.maximum(peaks, np.abs(speeds[:, dofs]).max(axis=0))
            track[-1].append(robot.achieved())
        poses.append([data.qpos.copy() for _, data in scenes])
    share = (peaks / [limit["speed"] for limit in limits]).max()
    return np.array(track), np.array(poses), share, touched


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy")
    parser.add_argument("scene")
    for name, usual in {"goals": 100, "steps": 600, "seed": 0, "delay": 0.0, "mass": 0.0}.items():
        parser.add_argument(f"--{name}", type=type(usual), default=usual)
    for name in ("home", "down"):
        parser.add_argument(f"--{name}", action="store_true")
    given = parser.parse_args()
    robot, rng = Robot(given.policy, given.scene), np.random.default_rng(given.seed)
    models, scenes, goals = [copy.copy(robot.model) for _ in range(2)], [], []
    for model, factor in zip(models, (1 + given.mass, 1 - given.mass), strict=True):
        model.body_mass, model.body_inertia = factor * model.body_mass, factor * model.body_inertia
        mujoco.mj_setConst(model, robot.data)
    for turn in range(given.goals):
        robot.model = models[turn % 2]  # all too heavy, and then all too light
        free_pose(robot, rng, given.down)
        goals.append(robot.achieved())
        robot.reset() if given.home else free_pose(robot, rng)
        scenes.append((robot.model, copy.copy(robot.data)))
    late, goals = round(given.delay / robot.model.opt.timestep), np.array(goals)
    track, poses, share, touched = episodes(robot, scenes, goals, given.steps, late)
    errors = np.linalg.norm(track[..., :3] - goals[:, :3], axis=2).T
    result = {
        "median_cm_at_100": 100 * np.median(errors[:, 99]),
        "median_cm_at_end": 100 * np.median(errors[:, -1]),
        "worst_cm_at_end": 100 * errors[:, -1].max(),
        "within_3_cm_at_100": np.mean(errors[:, 99] <= 0.03),
        "within_3_cm_at_end": np.mean(errors[:, -1] <= 0.03),
        "highest_share_of_a_speed_limit": share,
        "episodes_with_contact": len(touched),
        "joint_drift_in_second_half": np.abs(poses[-1] - poses[len(poses) // 2]).max(),
    }
    if given.down:
        angles = np.degrees(np.arccos(-track[-1, :, 5].clip(-1, 1)))
        result["within_2_cm_and_10_degrees"] = np.mean((errors[:, -1] <= 0.02) & (angles <= 10))
    assert "farreach" not in sys.modules
    print(json.dumps(result))


if __name__ == "__main__":
    main()
