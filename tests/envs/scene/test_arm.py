import mujoco
import numpy as np
import pytest

from farreach.actors.soundness import require_sound
from farreach.core.errors import InputError
from tests.scenes import PLANAR_ARM, between, pairs_of, scene_task


def arm(folder, edit=("", ""), **keys):
    return scene_task(folder, PLANAR_ARM.replace(*edit), **keys)


def started(task, count=8, domain=0, seed=0):
    pairs = task.evaluation_pairs(np.random.default_rng(0), count, 0.05, 9)
    simulation = task.simulate(count, domain)
    return simulation, simulation.reset(pairs, seed)


def held(simulation, action, steps):
    actions = np.tile(np.float32(action), (len(simulation.touched), 1))
    return [simulation.step(actions) for _ in range(steps)]


def test_an_arm_starts_at_home_and_its_gripper_stays_still(tmp_path):
    task = arm(tmp_path)
    simulation, view = started(task)
    assert task.spec.action_size == 3
    assert view.observation[:, task.spec.servos.joints] == pytest.approx(
        np.tile([0.3, 1, 0.5], (8, 1))
    )
    held(simulation, [-1, -1, 1], 5)
    assert simulation.batch.ctrl[:, 3] == pytest.approx(0.01)
    assert arm(tmp_path, still=["wrist"]).spec.action_size == 2


def test_most_training_episodes_start_where_a_goal_might_be(tmp_path):
    starts = pairs_of(arm(tmp_path), 60).start
    assert 0.5 < (starts[:, 0] != 0.3).mean() < 0.95


@pytest.mark.parametrize("keys", [{}, {"max_speed": 0.7}, {"action_repeat": 30}])
def test_no_actions_break_a_speed_limit_or_the_travel(tmp_path, keys):
    limits = [{"joint": "elbow", "speed": 0.4, "travel": [0.5, 1.2]}]
    task = arm(tmp_path, limits=limits, **keys)
    simulation, rng = started(task, 16)[0], np.random.default_rng(1)
    top, peaks = np.array([keys.get("max_speed", 3), 0.4, keys.get("max_speed", 3)]), 0
    for actions in 5 * np.sign(task.spec.held_actions(rng, 60, 16)):
        view = simulation.step(actions)
        peaks = np.maximum(peaks, simulation.speeds[~view.terminated, :3].max(axis=0, initial=0))
        assert np.abs(simulation.batch.ctrl[:, 1] - 0.85).max() <= 0.35 + 1e-9
    assert (peaks <= top).all()
    assert (peaks > 0.4 * top).all()


def test_a_scale_shortens_one_joints_action(tmp_path):
    halved = [{"joint": "elbow", "scale": 0.5}]
    for keys in ({}, {"arm": False}):
        whole, half = (arm(tmp_path, limits=at, **keys).rig.motors.gearing for at in ([], halved))
        ratios = half.strides.sum(axis=1) / whole.strides.sum(axis=1)
        assert ratios[:3] == pytest.approx([1, 0.5, 1])


def test_a_blocked_joints_target_does_not_run_ahead(tmp_path):
    motors = arm(tmp_path).rig.motors
    stuck = controls = np.array([[-1.5, 1, 0.5, 0.01]])
    for _ in range(60):
        controls = motors.gearing.controls(np.array([[1.0, 0, 0]]), controls, stuck)
    assert controls[0, 0] == pytest.approx(-1.5 + motors.arm.leads[0])
    assert controls[0, 0] < 0


def test_a_contact_that_is_not_avoided_is_still_noticed(tmp_path):
    simulation, _ = started(arm(tmp_path, avoid_contact=False), 1)
    assert not held(simulation, [1, 0, 0], 30)[-1].terminated.any()
    assert simulation.touched.all()


def test_a_target_beyond_the_travel_is_not_pulled_back_at_once(tmp_path):
    gearing = arm(tmp_path, limits=[{"joint": "elbow", "travel": [0.5, 1.2]}]).rig.motors.gearing
    before = np.array([[0.3, 2.0, 0.5, 0.01]])
    outward, inward = (gearing.controls(np.array([[0, a, 0.0]]), before, before) for a in (1, -1))
    assert outward[0, 1] == 2
    assert inward[0, 1] == pytest.approx(2 - gearing.strides[1, 1])


def test_an_episode_fails_just_when_mujoco_has_a_contact(tmp_path):
    task = arm(tmp_path)
    model, simulation = task.rig.model, task.simulate(24)
    data, view = mujoco.MjData(model), simulation.reset(pairs_of(task, 24), 0)
    twins, met, pairs = simulation.batch.state.copy(), np.zeros(24, bool), set()
    for actions in np.sign(task.spec.held_actions(np.random.default_rng(0), 30, 24)):
        view = simulation.step(actions)
        for row in np.flatnonzero(~met):
            mujoco.mj_setState(model, data, twins[row], mujoco.mjtState.mjSTATE_INTEGRATION)
            data.ctrl = simulation.batch.ctrl[row]
            for _ in range(task.rig.action_repeat):
                mujoco.mj_step(model, data)
                met[row] |= data.ncon > 0
                pairs |= {0 in model.geom_bodyid[each] for each in data.contact.geom}
        twins = simulation.batch.state.copy()
        assert np.array_equal(view.terminated, met)
    assert pairs == {True, False}  # with the floor, and with itself
    assert not met.all()
    assert not view.success[met].any()


def test_bodies_that_touch_at_rest_may_go_on_touching(tmp_path):
    collar = '<geom name="collar" type="sphere" size=".03" pos="0 .06 .15"/><!--world-->'
    simulation, _ = started(arm(tmp_path, ("<!--world-->", collar)), 1)
    assert not held(simulation, [0, -1, 0], 3)[-1].terminated.any()


@pytest.mark.parametrize(("orientation", "size"), [("z", 6), ("whole", 9)])
def test_success_needs_the_orientation_too(tmp_path, orientation, size):
    task = arm(tmp_path, goal_orientation=orientation, success_angle=20)
    simulation, view = started(task, 1)
    aim, here = task.rig.senses.aim, view.achieved[0].astype(float).reshape(-1, 3)
    assert task.spec.goal_shape == (size,)
    for degrees, reached in ((19, True), (21, False)):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        turned = here[1:] @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
        simulation.goal = np.concatenate([here[0], *turned])[None]
        assert np.degrees(aim.errors(here.ravel(), simulation.goal)[1]) == pytest.approx(
            degrees, abs=0.01
        )
        assert held(simulation, [0, 0, 0], 1)[0].success == reached


def test_every_goal_points_in_the_given_direction(tmp_path):
    task = arm(tmp_path, goal_orientation="z", goal_direction=[0, 0, -2])
    goals = started(task, 20)[0].desired()
    assert goals[:, 3:] == pytest.approx(np.tile([0, 0, -1], (20, 1)), abs=0.02)
    assert goals[:, 0].std() > 0.1


def test_a_delay_holds_controls_back_for_its_time(tmp_path):
    prompt, late = (started(arm(tmp_path, physics={"delay": [at, at]}), 1)[0] for at in (0, 0.1))
    first, second = ([view.state for view in held(at, [0, -1, 0], 5)] for at in (prompt, late))
    assert np.array(second[2:]) == pytest.approx(np.array(first[:3]), abs=0.01)
    assert np.abs(np.array(first[2]) - second[2]).max() > 0.03


@pytest.mark.parametrize("key", ["mass", "friction", "gain", "delay"])
def test_each_episode_draws_its_physics_from_the_seed(tmp_path, key):
    task = arm(tmp_path, physics={key: [0, 0.1] if key == "delay" else [0.5, 2]})
    simulation, pairs, ends = (
        task.simulate(8),
        task.evaluation_pairs(np.random.default_rng(0), 8, 0.05, 9),
        [],
    )
    for seed in (0, 1, 0):
        simulation.reset(pairs, seed)
        ends.append(held(simulation, [-1, -1, 0], 3)[-1].state)
    assert np.array_equal(ends[0], ends[2])
    assert not np.allclose(ends[0], ends[1], atol=1e-5, rtol=0)
    assert len(np.unique(ends[0][:, 0])) > 4


def test_noise_is_in_the_readings_and_not_in_the_score(tmp_path):
    task = arm(tmp_path, physics={"noise": [0.01, 0.01]})
    _, view = started(task, 200)
    assert view.observation[:, task.spec.servos.joints].std(axis=0) == pytest.approx(
        [0.01] * 3, rel=0.2
    )
    assert view.achieved.std(axis=0).max() > 0.002
    assert view.state.std(axis=0).max() < 1e-12


def test_held_out_physics_is_a_split_that_training_never_has(tmp_path):
    task = arm(tmp_path, held_out_physics={"delay": [0.2, 0.2]})
    assert [label.split for label in task.scoring.domains] == ["train", "physics"]
    assert task.spec.domains == 1
    moves = []
    for domain in (0, 1):
        simulation, view = started(task, 1, domain)
        moves.append(np.abs(held(simulation, [0, -1, 0], 3)[-1].state - view.state).max())
    assert moves[1] < 0.2 * moves[0]


def test_a_chosen_action_scale_keeps_its_meaning(tmp_path):
    relative = arm(tmp_path, relative_servos=True, action_scale=0.01)
    assert relative.spec.servos.strides[0] == pytest.approx(0.02)
    assert relative.rig.action_repeat == 10
    absolute = arm(tmp_path, action_scale=0.5)
    assert absolute.spec.servos is None
    assert absolute.spec.action_size == 4


MOTOR = (
    '<position name="wrist" joint="wrist"/>',
    '<motor name="wrist" joint="wrist" ctrlrange="-9 9"/>',
)


@pytest.mark.parametrize(
    ("keys", "edit", "said"),
    [
        ({"max_speed": 1}, MOTOR, "task.max_speed is for an arm.*joint 'wrist' has none"),
        ({"arm": True, "relative_servos": False}, None, "task.relative_servos is false"),
        ({"still": ["shoulder", "elbow", "wrist"]}, None, "names every actuator"),
        ({"still": ["hand"]}, None, "no actuator 'hand'"),
        ({"still": ["wrist"], "goals": [between("wrist", 0, 1)]}, None, "which stays still"),
        ({"limits": [{"joint": "finger", "speed": 1}]}, None, "'finger' stays still"),
        ({"limits": [{"joint": "elbow"}, {"joint": "1"}]}, None, "a joint twice"),
        ({"limits": [{"joint": "elbow", "travel": [-1, 0]}]}, None, "outside its travel"),
        ({"success_angle": 5}, None, "no effect without goal_orientation"),
        ({"goal_direction": [0, 0, 1]}, None, "needs the axis"),
        pytest.param(
            {"goal_orientation": "z", "goal_direction": [0, 1, 0]},
            None,
            "Hardly any goal can point",
            marks=pytest.mark.long,
        ),
        ({"physics": {"delay": [0, 100]}}, None, "in seconds"),
        ({"physics": {"mass": [1.2, 0.8]}}, None, "in that order"),
        ({"held_out_physics": {"mass": [1, 1]}}, None, "the same as physics"),
        ({"max_speed": 0.01}, ('kp="300" kv="30"', 'kp="3" kv="0.01"'), "passes its speed limit"),
    ],
)
def test_a_key_that_cannot_take_effect_is_refused(tmp_path, keys, edit, said):
    with pytest.raises(InputError, match=said):
        require_sound(arm(tmp_path, edit or ("", ""), **keys), "unseen", aligned=False)
