from dataclasses import replace
from functools import cache

import gymnasium
import numpy as np
import pytest

import farreach
from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.core.interface.body import Relabelling
from farreach.envs.legs.checking import require_true
from farreach.envs.legs.config import BodyKeys, GymLegsConfig
from farreach.envs.legs.gym_task import GymLegs
from farreach.envs.locomotion.task import AntConfig, Arena
from farreach.learners.base.method import TaskFacts

ARENA = Arena(AntConfig(), {})
ANT = ARENA.spec.body
GIVEN = BodyKeys(26, (25, 24, 23, 22), (13, 12, 11), (10, 9, 8), position=(28, 27), pace=0.1)


class Reversed(gymnasium.Env):
    """Our Ant, with no model to be seen. Its numbers are reversed, and a goal is all of them."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (29,))
    action_space = gymnasium.spaces.Box(-1, 1, (8,))

    def __init__(self):
        self.ant = ARENA.simulate(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        pair = ARENA.training_pairs(self.np_random, 1)
        seen = self.ant.reset(pair, int(self.np_random.integers(99))).observation[0]
        return seen[::-1].copy(), {"goal": np.r_[pair.goal[0], -seen[2:]][::-1].astype("f4")}

    def step(self, action):
        view = self.ant.step(action[None])
        return view.observation[0, ::-1].copy(), 0.0, False, False, {"success": view.error[0] < 0.5}


gymnasium.register("Reversed-v0", Reversed, max_episode_steps=20)


@cache
def steps():
    """Of our Ant under random actions, in every compass direction."""
    rng, simulation = np.random.default_rng(0), ARENA.simulate(24)
    simulation.reset(ARENA.training_pairs(rng, 24), 0)
    halves = np.linspace(0, np.pi, 24)
    simulation.batch.qpos[:, 3], simulation.batch.qpos[:, 6] = np.cos(halves), np.sin(halves)
    actions = 0.5 * ARENA.spec.held_actions(rng, 40, 24)
    views = list(map(simulation.step, actions))
    seen, up = np.array([view.observation for view in views]), ~views[-1].terminated
    return tuple(map(np.concatenate, (seen[:-1, up], actions[1:, up], seen[1:, up])))


def test_a_true_description_passes():
    require_true("the Ant", ANT, *steps())


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("orientation", (4, 5, 6, 7)),
        ("orientation", (4, 5, 6, 3)),
        ("height", 7),
        ("velocity", (16, 15, 17)),
        ("velocity", (18, 19, 20)),
        ("spin", (15, 16, 17)),
        ("velocity_frame", "body"),
        ("spin_frame", "world"),
        ("pace", 2.0),
        ("senses", (0, *ANT.senses[1:])),
        ("turn", replace(ANT.turn, actions=tuple(np.roll(range(8), 2)))),
        ("turn", replace(ANT.turn, negated_actions=(1, 3, 5, 7))),
        ("mirror", Relabelling(tuple(range(16)), (2, 3, 0, 1, 6, 7, 4, 5))),
    ],
    ids=str,
)
def test_a_wrong_description_is_refused_by_its_key(key, value):
    with pytest.raises(InputError, match=rf"task\.body\.{key}\b"):
        require_true("the Ant", replace(ANT, **{key: value}), *steps())


@pytest.mark.slow
def test_ant_maze_is_described_by_its_own_model_and_a_fall_ends_its_episode():
    task = GymLegs(GymLegsConfig("AntMaze_UMaze-v5", episode_steps=10), {})
    task.require_sound()
    body = task.spec.body
    assert (body.position, body.height, body.orientation) == ((105, 106), 0, (1, 2, 3, 4))
    assert (len(body.senses), body.sides, bool(body.mirror)) == (16, 4, True)
    assert body.effort == pytest.approx(1 / 3, abs=0.01)
    simulation = task.simulate(2)
    simulation.reset(task.training_pairs(np.random.default_rng(0), 2), 0)
    simulation._envs[1].env.unwrapped.data.qpos[3:7] = 0, 1, 0, 0
    assert simulation.step(np.zeros((2, 8), "f4")).terminated.tolist() == [False, True]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (BodyKeys(height=26), "Set task.body.orientation, task.body.velocity, .*pace"),
        (replace(GIVEN, height=29), "places 0 to 28"),
        (replace(GIVEN, mirror=Relabelling((0,), (0,))), "must list each of 0 to 15 once"),
        (replace(GIVEN, sides=3, turn=ANT.turn), "applied 3 times"),
    ],
    ids=["missing", "outside", "short", "endless"],
)
def test_keys_that_cannot_be_a_description_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        GymLegs(GymLegsConfig("Reversed-v0", episode_steps=2, body=keys), {})


@pytest.mark.slow
def test_keys_describe_another_environment_and_a_wrong_one_stops_the_run(tmp_path, no_report):
    keys = {f"task.body.{key}": at for key, at in vars(GIVEN).items() if at}
    keys |= {"runtime": "inline", "task.gym_id": "Reversed-v0", "actors.simulations": 2}
    keys |= {"budget.updates": 3, "budget.warmup_steps": 40, "agent.batch_size": 16}
    keys |= {"evaluation.episodes": 2, "evaluation.interim": 0, "evaluation.critic_batch": 3}
    with pytest.raises(InputError, match=r"task\.body\.spin=\[8, 9, 10\] does not fit Reversed"):
        farreach.train("gym-legs", keys | {"task.body.spin": [8, 9, 10]}, out=tmp_path / "wrong")
    assert not (tmp_path / "wrong").exists()

    run = farreach.train("gym-legs", keys, out=tmp_path / "run")
    assert run.evaluation["controller"] == "heading"
    assert run.evaluation["terms"]["distance"] == "the straight line on the floor"
    assert run.evaluation["failures"] == {"fall": 0, "clock": 2, "unstable": 0}
    policy, (seen, info) = farreach.load(run), Reversed().reset(seed=0)
    elsewhere, other_pose = info["goal"].copy(), info["goal"].copy()
    elsewhere[27:] += 3
    other_pose[:27] += 3
    here, there, posed = policy.distance(seen, np.array([info["goal"], elsewhere, other_pose]))
    assert here == pytest.approx(posed) != there


def test_a_symmetry_that_is_given_as_keys_is_stored_with_the_run(tmp_path):
    given = {"task.gym_id": "Reversed-v0", "task.body.mirror": vars(ANT.mirror)}
    (tmp_path / "config.yaml").write_bytes(
        load_experiment("gym-legs", given).files()["config.yaml"]
    )
    assert load_experiment(tmp_path / "config.yaml").config.task.body.mirror == ANT.mirror


def test_a_mirror_is_refused_where_no_gait_would_read_it():
    given = {"task.gym_id": "Reversed-v0", "task.body.mirror": vars(ANT.mirror)}
    facts = TaskFacts(ARENA.spec)
    load_experiment("gym-legs", given).settled(facts)
    with pytest.raises(InputError, match=r"task\.body\.mirror.* only a gait reads it"):
        load_experiment("gym-legs", given | {"method": "sac"}).settled(facts)
