"""Drives an exported arm in plain MuJoCo, and prints one JSON object. It imports no farreach.

python benchmarks/arm_driving.py POLICY.onnx SCENE.xml [--delay 0.1] [--mass 0.3]

Goals are those of poses without a contact, drawn from the whole travel. Each episode starts in such
a pose too, at rest, or with `--home` where the file says.
"""

import argparse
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


def episode(robot, goal, steps, late):
    """Errors and angles at each step, the highest share of a speed limit, and any contact."""
    model, data, limits = robot.model, robot.data, robot.scene["limits"]
    dofs = model.jnt_dofadr[[limit["joint"] for limit in limits]]
    sent, underway = data.ctrl.copy(), deque([data.ctrl.copy()] * late)
    speeds, touched, track, poses = [], False, [], []
    for _ in range(steps):
        sent = robot.controls(goal, ctrl=sent)
        for _ in range(round(robot.scene["period"] / model.opt.timestep)):
            underway.append(sent)
            data.ctrl = underway.popleft()
            mujoco.mj_step(model, data)
            speeds.append(data.qvel[dofs])
            touched |= data.ncon > 0
        mujoco.mj_kinematics(model, data)
        track.append(robot.achieved())
        poses.append(data.qpos.copy())
    track = np.array(track)
    angles = np.degrees(np.arccos((track[:, 3:6] @ goal[3:6]).clip(-1, 1))) * (len(goal) > 3)
    share = (np.abs(speeds) / [limit["speed"] for limit in limits]).max()
    wander = np.abs(poses[-1] - poses[len(poses) // 3]).max()
    return np.linalg.norm(track[:, :3] - goal[:3], axis=1), angles, share, touched, wander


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
    model, rows = robot.model, []
    masses, inertias = model.body_mass.copy(), model.body_inertia.copy()
    for turn in range(given.goals):
        factor = 1 + given.mass * (-1) ** turn  # all too heavy, and then all too light
        model.body_mass, model.body_inertia = factor * masses, factor * inertias
        mujoco.mj_setConst(model, robot.data)
        free_pose(robot, rng, given.down)
        goal = robot.achieved()
        robot.reset() if given.home else free_pose(robot, rng)
        rows.append(episode(robot, goal, given.steps, round(given.delay / model.opt.timestep)))
    errors, angles, shares, touched, wander = map(np.array, zip(*rows, strict=True))
    result = {key: value for key, value in vars(given).items() if key not in ("policy", "scene")}
    result |= {
        "median_cm_at_100": 100 * np.median(errors[:, 99]),
        "median_cm_at_end": 100 * np.median(errors[:, -1]),
        "worst_cm_at_end": 100 * errors[:, -1].max(),
        "within_3_cm_at_100": np.mean(errors[:, 99] <= 0.03),
        "within_3_cm_at_end": np.mean(errors[:, -1] <= 0.03),
        "highest_share_of_a_speed_limit": shares.max(),
        "episodes_with_contact": int(touched.sum()),
        "most_joint_motion_in_last_two_thirds": wander.max(),
    }
    if given.down:
        result["within_2_cm_and_10_degrees"] = np.mean((errors[:, -1] <= 0.02) & (angles[:, -1] <= 10))
    assert "farreach" not in sys.modules
    print(json.dumps(result))


if __name__ == "__main__":
    main()
