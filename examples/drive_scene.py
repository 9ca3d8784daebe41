"""Drives any exported scene in plain MuJoCo, by what the ONNX file says of itself.

farreach export runs/arm --out arm.onnx
python examples/drive_scene.py arm.onnx robot.xml "[0.4, 0.2, 0.5]"

For a policy that sees pictures, give the `qpos` of the goal's pose in place of its coordinates.
"""

import json
import os
import sys

import mujoco
import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to Microsoft
import onnxruntime


class Robot:
    def __init__(self, policy, mjcf):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(policy, options, ["CPUExecutionProvider"])
        about = json.loads(self.session.get_modelmeta().custom_metadata_map["farreach"])
        if "next_ctrl" not in about["outputs"]:
            sys.exit(f"{policy} gives no controls. Export a scene's run, without --observation.")
        self.inputs, self.scene = about["inputs"], about["scene"]
        spec, camera = mujoco.MjSpec.from_file(mjcf), self.scene.get("camera", {})
        if "pos" in camera:
            spec.worldbody.add_camera(name="policy", **camera)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        if len(self.scene["start"]["qpos"]) != self.model.nq:
            sys.exit(f"{mjcf} is not the scene that {policy} was trained in.")
        if camera:
            self.camera = camera.get("camera", "policy")
            self.renderer = mujoco.Renderer(self.model, *self.inputs["picture"]["shape"][1:3])
        self.reset()

    def reset(self, **changed):
        mujoco.mj_resetData(self.model, self.data)
        for name, values in (self.scene["start"] | changed).items():
            getattr(self.data, name).flat = values
        mujoco.mj_forward(self.model, self.data)

    def picture(self):
        self.renderer.update_scene(self.data, self.camera)
        return self.renderer.render()

    def controls(self, goal, **changed):
        """For the present state. On a real robot, give `qpos`, `qvel` and `ctrl` from there."""
        given = {"goal": goal, **changed}
        if "picture" in self.inputs:
            given["picture"] = self.picture()
        feed = {}
        for name, end in self.inputs.items():
            values = given[name] if name in given else getattr(self.data, name)
            feed[name] = np.asarray(values, end["dtype"]).reshape(1, *end["shape"][1:])
        return self.session.run(["next_ctrl"], feed)[0][0]

    def step(self, goal):
        self.data.ctrl = self.controls(goal)
        mujoco.mj_step(self.model, self.data, round(self.scene["period"] / self.model.opt.timestep))
        mujoco.mj_forward(self.model, self.data)

    def achieved(self):
        """The point of the goal's site or body, and then the directions of any axes."""
        goal = self.scene["goal"]
        part = self.data.site(goal["site"]) if "site" in goal else self.data.body(goal["body"])
        return np.concatenate([part.xpos, *(part.xmat[axis::3] for axis in goal["axes"])])


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    robot = Robot(*sys.argv[1:3])
    goal = wanted = np.array(json.loads(sys.argv[3]), float)
    entries = robot.inputs["goal"].get("entries") or robot.inputs["qpos"]["entries"]
    if goal.shape != (len(entries),):
        sys.exit("The goal is a list of: " + "; ".join(entry["name"] for entry in entries))
    if "picture" in robot.inputs:
        robot.reset(qpos=goal)
        goal, wanted = robot.picture(), robot.achieved()
        robot.reset()
    for step in range(201):
        if step % 25 == 0:
            away = np.linalg.norm((robot.achieved() - wanted)[:3])
            print(f"{robot.data.time:6.2f} s: {100 * away:6.2f} cm from the goal")
        robot.step(goal)
