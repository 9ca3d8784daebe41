"""Scenes made of every kind of joint, actuator, transmission and equality constraint."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

from farreach.envs.scene import task as scene_module
from tests.scenes import between, idle_drift, pairs_of, scene_task

SERVO = 'kp="300" kv="20"'
MOTOR = 'resistance="1" motorconst="1" damping="5"'
WIDE = 'ctrlrange="-3 3"'
# Each on a transmission `{on}`, and strong enough to hold whatever hangs on it.
ACTUATORS = [
    '<motor {on} ctrlrange="-40 60"/>',
    f"<position {{on}} {SERVO} {WIDE}/>",
    f'<position {{on}} {SERVO} ctrlrange="-3 4" timeconst=".05"/>',
    f'<position {{on}} {SERVO} {WIDE} delay=".01" nsample="5"/>',
    '<velocity {on} kv="30" ctrlrange="-2 3"/>',
    f'<intvelocity {{on}} {SERVO} ctrlrange="-1 2" actrange="-3 3"/>',
    f'<pid {{on}} {SERVO} {WIDE} velrange="-1 2"/>',
    f'<pid {{on}} {SERVO} {WIDE} ki="50" slewmax="2"/>',
    f'<dcmotor {{on}} {MOTOR} inductance=".01" ctrlrange="-40 60"/>',
    f'<dcmotor {{on}} {MOTOR} input="pos" controller="200 20 2 3" {WIDE}/>',
    '<cylinder {on} area="2" timeconst=".1" ctrlrange="-30 40"/>',
    '<general {on} gainprm="2" biastype="affine" biasprm="5 -300 -20" ctrlrange="-400 500"/>',
    f'<plugin {{on}} plugin="mujoco.pid" actdim="1" {WIDE}>'
    '<config key="kp" value="200"/><config key="ki" value="20"/></plugin>',
]
MUSCLES = "".join(
    f'<muscle {{on}} gear="{gear}" force="200" lengthrange="-2 2" ctrlrange="0 1"/>'
    for gear in (1, -1)
)
ORIENTATIONS = [
    f'<orientation joint="j" {SERVO} ctrlrange="-2 3"/>',
    f'<orientation joint="j" {SERVO} input="quat"/>',
    '<general joint="j" gaintype="so3" biastype="so3" dyntype="integrator" gainprm="300" '
    'biasprm="0 -300 -20" ctrlrange="-1 2"/>',
]
AXES = ("1 0 0", "0 1 0", "0 0 1")
# A joint, how its starts vary, and the sets of transmissions that each hold all of it.
JOINTS = {
    "hinge": (
        'axis="0 1 0" range="-.9 .9"',
        (-0.6, 0.6),
        [['joint="j"'], ['jointinparent="j" gear="-2"'], ['tendon="fixed"'], ['tendon="string"']],
    ),
    "slide": (
        'type="slide" axis="1 0 1" range="-.3 .3"',
        (-0.2, 0.2),
        [
            ['joint="j" gear="2"'],
            ['site="tip" refsite="post" gear="0 0 1 0 0 0"'],
            ['cranksite="tip" slidersite="post" cranklength="1.2"'],
        ],
    ),
    "ball": (
        'type="ball" range="0 1"',
        ([-0.4] * 3, [0.4] * 3),
        [[f'{how}="j" gear="{axis}"' for axis in AXES] for how in ("joint", "jointinparent")],
    ),
    "free": (
        'type="free"',
        ([-0.2] * 3, [0.2] * 3),
        [[f'site="tip" refsite="post" gear="{" ".join(map(str, row))}"' for row in np.eye(6)]],
    ),
}
OTHER = '<body name="other" pos="0 1 0">{}<geom size=".05" mass=".2"/></body>'
TWIN = OTHER.format('<joint name="k" type="slide" axis="0 0 1" damping="1"/>')
STIFF = 'solref=".005 1" solimp=".999 .9999 .001"'
# More bodies, and the constraint that ties them to the first. A ball or free joint takes two.
CONSTRAINTS = [
    ("", ""),
    (OTHER.format("<freejoint/>"), f'<weld body1="link" body2="other" {STIFF}/>'),
    (TWIN, f'<joint joint1="k" joint2="j" polycoef=".1 -.5 .2" {STIFF}/>'),
    (TWIN, f'<tendon tendon1="twin" tendon2="fixed" polycoef="0 2" {STIFF}/>'),
    (
        OTHER.format("".join(f'<joint type="slide" axis="{axis}"/>' for axis in AXES)),
        f'<connect body1="other" body2="link" anchor="0 0 0" {STIFF}/>',
    ),
]
SCENE = """<mujoco>
  <compiler angle="radian"/><option integrator="implicitfast"/>
  <extension><plugin plugin="mujoco.pid"/></extension>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <site name="post" pos="0 0 1"/>
    <body name="link">
      <joint name="j" {joint} damping="3" armature=".1"/>
      <geom size=".1" pos=".2 0 0" mass=".5"/><site name="tip" pos=".4 0 0"/>
    </body>
    {bodies}
  </worldbody>
  <tendon>{tendons}<spatial name="string"><site site="post"/><site site="tip"/></spatial></tendon>
  <equality>{equality}</equality>
  <actuator>{actuators}</actuator>
</mujoco>"""
COUNT = 4 * (len(ACTUATORS) + 1)


def generated(seed):
    """Every actuator meets every joint. Transmissions, constraints and keys are drawn."""
    rng = np.random.default_rng(seed)
    kind, number = list(JOINTS)[seed % 4], seed // 4 % (len(ACTUATORS) + 1)
    joint, (low, high), choices = JOINTS[kind]
    scalar, transmissions = kind in ("hinge", "slide"), choices[rng.integers(len(choices))]
    if number < len(ACTUATORS):
        if "<plugin" in ACTUATORS[number] and "refsite" in transmissions[0]:
            number = 1  # MuJoCo's schema does not take the two together
        actuators = "".join(ACTUATORS[number].format(on=on) for on in transmissions)
        if 'joint="j"' not in actuators:  # MuJoCo takes it only on some transmissions
            actuators = actuators.replace(' damping="5"', "")
    elif scalar:
        actuators = MUSCLES.format(on='joint="j"')
    else:
        joint, (low, high), _ = JOINTS[kind := "ball"]
        actuators = ORIENTATIONS[rng.integers(len(ORIENTATIONS))]
    bodies, equality = CONSTRAINTS[rng.choice(range(5) if scalar else (0, 1, 4))]
    tendons = '<fixed name="fixed"><joint joint="j" coef="1.5"/></fixed>' * scalar
    tendons += '<fixed name="twin"><joint joint="k" coef="3"/></fixed>' * (bodies == TWIN)
    xml = SCENE.format(
        joint=joint, bodies=bodies, tendons=tendons, equality=equality, actuators=actuators
    )
    keys = {"starts": [between("j", low, high)], "episode_steps": 20}
    if kind == "free":
        keys["goals"] = keys["starts"]
    if "<position" in actuators or "<pid" in actuators or "<orientation" in actuators:
        keys["relative_servos"] = bool(rng.integers(2))
    return xml, keys


def check(seed, folder):
    xml, keys = generated(seed)
    task = scene_task(folder, xml, **keys)
    pairs, rng = pairs_of(task, 3), np.random.default_rng(seed)
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    for pose in (*pairs.start, *pairs.goal):
        data.qpos = pose
        mujoco.mj_forward(model, data)
        assert np.abs(data.efc_pos[: data.ne]).max(initial=0) < 1e-4
    assert np.ptp(pairs.start, axis=0).max() > 0.02

    simulation = task.simulate(3)
    actions = [task.spec.random_actions(rng, 3) * 0.1 for _ in range(3)]
    first, second = (
        [simulation.reset(pairs, 0).observation, *(simulation.step(a).observation for a in actions)]
        for _ in range(2)
    )
    assert not np.array_equal(first[0], first[-1])
    assert np.array_equal(first, second)
    assert np.array_equal(first[0][:, 3 : 3 + model.nq], pairs.start.astype(np.float32))
    assert idle_drift(task, pairs) < 1e-3
    assert idle_drift(task, replace(pairs, start=pairs.goal)) < task.scoring.threshold / 2


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_reset_returns_to_the_start_exactly_and_doing_nothing_stays_there(
    seed, tmp_path, monkeypatch
):
    monkeypatch.setattr(scene_module, "_SURVEY", 10)
    check(seed, tmp_path)
