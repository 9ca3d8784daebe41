import json
import runpy
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch

import farreach
from farreach.trained.exporting import to_onnx
from farreach.trained.frames import site_frame
from tests.agents import shaken
from tests.scenes import PLANAR_ARM, between, pairs_of, scene_task

EXAMPLE = Path(__file__).parents[2] / "examples/drive_scene.py"
EVERY_JOINT = """<mujoco><option gravity="0 0 0"/>
  <default><geom size=".03" contype="0"/></default><worldbody>
  <body mocap="true" pos=".1 .2 .3" euler="10 20 30"><site name="handle" pos=".1 0 .2"/></body>
  <body pos="0 1 0"><freejoint/><geom/>
    <body pos=".2 0 0" euler="0 40 0"><joint type="ball" pos="0 .1 0"/><geom/>
      <site name="loose" pos="0 .2 .1" euler="5 50 5"/></body></body>
  <body pos="0 0 1" euler="30 0 10"><geom/>
    <joint name="turn" axis="1 2 3" pos=".1 0 0" ref="20" damping="1"/>
    <joint name="slide" type="slide" axis="0 1 1" ref=".1" range="-.5 .5" damping="9"/>
    <site name="tip" pos=".3 0 0" euler="0 0 70"/></body></worldbody>
  <actuator><general joint="turn" dyntype="filter" dynprm=".1" ctrlrange="-1 1"/>
    <position joint="slide" kp="50" ctrlrange="-.5 .5"/></actuator></mujoco>"""
GENERAL = {"observed_sites": ["handle", "loose"], "relative_servos": True, "action_scale": 0.2}
GENERAL |= {"goal_orientation": "whole", "goals": [between("turn", -1, 1)], "held_goals": False}


def session_of(content):
    session = onnxruntime.InferenceSession(content)
    return session, json.loads(session.get_modelmeta().custom_metadata_map["farreach"])


def test_frames_are_mujocos_for_every_kind_of_joint():
    model, rng = mujoco.MjModel.from_xml_string(EVERY_JOINT), np.random.default_rng(0)
    data, fields = mujoco.MjData(model), ("qpos", "mocap_pos", "mocap_quat")
    for field in fields:
        getattr(data, field).flat = rng.normal(size=getattr(data, field).size)
    state = {field: torch.tensor(getattr(data, field)).float().view(1, -1) for field in fields}
    mujoco.mj_kinematics(model, data)
    for site in range(model.nsite):
        place, turn = site_frame(model, site, state)
        assert place[0].numpy() == pytest.approx(data.site_xpos[site], abs=1e-5)
        assert turn.numpy().ravel() == pytest.approx(data.site_xmat[site], abs=1e-5)


@pytest.mark.long
@pytest.mark.parametrize(
    ("xml", "keys"), [(EVERY_JOINT, GENERAL), (PLANAR_ARM, {})], ids=["any", "arm"]
)
def test_the_example_drives_a_file_as_farreach_drives_its_policy(tmp_path, xml, keys):
    task = scene_task(tmp_path, xml, **keys)
    agent = shaken("sac", task.spec, {"hidden": (8,)})
    (tmp_path / "policy.onnx").write_bytes(to_onnx(agent, "sac", 0, task))
    robot = runpy.run_path(EXAMPLE)["Robot"](
        str(tmp_path / "policy.onnx"), str(tmp_path / "scene.xml")
    )
    simulation = task.simulate(1)
    view = simulation.reset(task.evaluation_pairs(np.random.default_rng(0), 1, 0.1, 9), 0)
    start, behaviour = view.achieved[0], agent.towards(goals := simulation.desired())
    for _ in range(8):
        view = simulation.step(behaviour(view.observation))
        robot.step(goals[0])
        assert robot.achieved() == pytest.approx(view.achieved[0], abs=1e-4)
    assert np.abs(robot.achieved() - start).max() > 2e-3
    assert all(len(end["entries"]) == end["shape"][1] for end in robot.inputs.values())


@pytest.mark.long
def test_the_metadata_says_how_to_build_an_observation_and_to_use_an_action(tmp_path):
    task = scene_task(tmp_path, EVERY_JOINT, **GENERAL)
    agent = shaken("sac", task.spec, {"hidden": (8,)})
    _, about = session_of(to_onnx(agent, "sac", 0, task, observation=True))
    simulation, action = task.simulate(1), np.float32([[0.5, -0.25]])
    simulation.reset(pairs_of(task, 1), 0)
    before, seen = simulation.batch.ctrl[0].copy(), simulation.step(action).observation[0]
    entries, batch = about["inputs"]["observation"]["entries"], simulation.batch
    named = {(at["name"], at["unit"]): value for at, value in zip(entries, seen, strict=True)}
    assert len(named) == len(entries)
    assert named["joint 'turn': angle, sine", "1"] == pytest.approx(np.sin(batch.qpos[0, -2]))
    assert named["joint 'slide': speed", "m/s"] == pytest.approx(batch.qvel[0, -1])
    assert named["site 'loose': y", "m"] == pytest.approx(batch.site_xpos[0, 1, 1])
    for entry, value in zip(about["outputs"]["action"]["entries"], action[0], strict=True):
        origin = before[entry["control"]] if entry["relative"] else entry["middle"]
        assert batch.ctrl[0, entry["control"]] == pytest.approx(origin + entry["stride"] * value)
    assert about["scene"]["period"] == pytest.approx(0.02)


@pytest.mark.long
def test_an_arm_learns_to_arrive_and_to_stay_and_its_file_does_so_too(tmp_path):
    (scene := tmp_path / "scene.xml").write_text(PLANAR_ARM)
    task = {"mjcf": str(scene), "goal_site": "tip", "held_out_physics": {"delay": [0.1, 0.1]}}
    keys = {"method": "cqm", "runtime": "inline", "evaluation.episodes": 5, "agent.batch_size": 64}
    keys |= {"budget.updates": 600, "budget.steps_per_update": 16, "budget.warmup_steps": 4000}
    run = farreach.train("scene", keys | {"task": task}, out=tmp_path / "run")
    for split in ("train", "physics"):
        bins = [each for each in run.evaluation["bins"] if each["split"] == split]
        assert sum(each["successes"] for each in bins) >= 12
    page = (run.path / "report.html").read_text()
    assert all(
        title in page for title in ("The robot at work", "Error through time", "Peak speeds")
    )
    policy = farreach.export(run, tmp_path / "policy.onnx")
    command = [sys.executable, EXAMPLE, policy, scene, "[-0.3, 0, 0.6]"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True)
    centimetres = [float(line.split()[2]) for line in printed.stdout.splitlines()]
    assert centimetres[0] > 50
    assert max(centimetres[4:]) < 0.1
    assert not printed.stderr
