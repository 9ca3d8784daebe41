import base64
import io
import re

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

import farreach
from farreach.core.rollout import Rollout
from farreach.envs.locomotion.task import AntConfig, Arena
from farreach.learners.base.agent import tensor
from farreach.learners.base.learner import Learner, Recipe
from farreach.learners.cqm.goal_space import unit
from farreach.methods import CQM, CQMConfig
from farreach.registry import METHODS
from tests.rollouts import replay_of

ARENA = Arena(AntConfig(speed=2, mirror=False), {})
SPEC = ARENA.spec


@pytest.fixture
def agent():
    torch.manual_seed(0)
    return CQM.build_policy(CQMConfig(), SPEC).requires_grad_(False)


def standing(count):
    simulation = ARENA.simulate(count)
    view = simulation.reset(ARENA.training_pairs(np.random.default_rng(0), count), 0)
    return simulation, view.observation


def plane(direction):
    """An embedding under which the distance to anywhere near falls along `direction`."""
    return lambda places: (-places @ torch.tensor(direction))[..., None] * torch.eye(49)[1]


@pytest.mark.parametrize("direction", [(1.0, 0.0), (0.0, -1.0), (-0.6, 0.8)])
def test_the_heading_follows_the_learned_distance_and_not_the_line_to_the_goal(agent, direction):
    agent.quasimetric.embed = plane(direction)
    along = torch.tensor(direction)
    goal = 5 * along + 20 * along.flip(0) * torch.tensor([1, -1])  # mostly off to one side
    bearing = agent.controller.bearings(
        torch.zeros(1, 2), agent.cost(agent.quasimetric.embed(goal[None]))
    )
    assert unit(bearing)[0].tolist() == pytest.approx(direction, abs=0.01)


@pytest.mark.parametrize("exploring", [False, True])
def test_goals_that_the_distance_cannot_tell_apart_get_the_same_actions(agent, exploring):
    seen = standing(4)[1]

    def actions(goal):
        rng = np.random.default_rng(0) if exploring else None
        return agent.towards(np.tile(goal, (4, 1)), rng)(seen)

    agent.quasimetric.embed = plane((1.0, 0.0))
    eastwards = actions([40.0, 30.0])
    assert np.array_equal(eastwards, actions([40.0, -30.0]))
    assert eastwards == pytest.approx(actions([70.0, 0.0]), abs=1e-4)  # a goal beyond a waypoint
    agent.quasimetric.embed = plane((0.6, 0.8))
    assert np.abs(eastwards - actions([40.0, 30.0])).max() > 0.01


def test_the_actors_walk_in_numpy_is_the_plain_one(agent):
    rng = np.random.default_rng(0)
    seen = rng.normal(size=(200, 29)).astype(np.float32)
    seen[:, 3:7] /= np.linalg.norm(seen[:, 3:7], axis=1, keepdims=True)
    bearings, noise = rng.uniform(-9, 9, 200), rng.normal(size=(200, 8))
    agent.controller.low_level.calibrate(tensor(2 * seen + 1))
    expected = agent.controller.low_level.walk(
        tensor(seen), unit(tensor(bearings)), tensor(noise)
    ).numpy()
    assert agent.controller.low_level.walker(200)(seen, bearings, noise) == pytest.approx(
        expected, abs=1e-5
    )


def test_exploration_follows_the_distance_anew_after_a_move(agent):
    seen, actions = standing(4)[1], []
    for later in ((1.0, 0.0), (0.6, 0.8)):
        agent.quasimetric.embed = plane((1.0, 0.0))
        behaviour = agent.towards(np.full((4, 2), 30.0), np.random.default_rng(0))
        behaviour(seen)
        agent.quasimetric.embed = plane(later)
        actions.append([behaviour(seen) for _ in range(agent.controller.move_steps)])
    assert np.array_equal(actions[0][:-1], actions[1][:-1])
    assert np.abs(actions[0][-1] - actions[1][-1]).max() > 0.01


def test_the_distance_is_a_quasimetric(agent):
    x, y, z = torch.randn(3, 5000, 3, generator=torch.Generator().manual_seed(0))
    assert agent.quasimetric.between(x, x).max() < 1e-6
    assert (
        agent.quasimetric.between(x, z)
        <= agent.quasimetric.between(x, y) + agent.quasimetric.between(y, z) + 1e-5
    ).all()


def turned(observations, world, quarters):
    """The same bodies turned about the vertical, with their legs renumbered by quarter turns."""
    result, outer = observations.copy(), Rotation.from_rotvec([0, 0, world])
    inner = Rotation.from_rotvec([0, 0, quarters * np.pi / 2])
    bearing = Rotation.from_quat(observations[:, 3:7], scalar_first=True)
    result[:, 3:7] = (outer * bearing * inner).as_quat(scalar_first=True)
    for part, turn in ((slice(3), outer), (slice(15, 18), outer), (slice(18, 21), inner.inv())):
        result[:, part] = turn.apply(observations[:, part])
    for joints in (slice(7, 15), slice(21, 29)):
        result[:, joints] = np.roll(observations[:, joints], -2 * quarters, axis=1)
    return result


@pytest.mark.parametrize(("world", "quarters"), [(2.0, 0), (0.0, 1), (-1.0, 3)])
def test_the_low_level_policys_symmetries_are_those_of_the_real_body(agent, world, quarters):
    angles = torch.linspace(0, 6, 8)

    def after_a_walk(seen, headings):
        simulation, _ = standing(8)
        simulation.batch.qpos, simulation.batch.qvel = seen[:, :15], seen[:, 15:]
        for _ in range(3):
            seen = simulation.step(
                5 * agent.controller.low_level.walk(tensor(seen), headings).numpy()
            ).observation
        return seen

    seen = standing(8)[1].astype(float)
    seen[:, 2] = 0.9  # in the air: the pyramid of friction is not round
    seen[:, 3:7] = Rotation.from_rotvec([0.1, -0.05, 0.3]).as_quat(scalar_first=True)
    expected = turned(after_a_walk(seen, unit(angles)), world, quarters)
    found = after_a_walk(turned(seen, world, quarters), unit(angles + world))
    assert found == pytest.approx(expected, abs=2e-3)


def test_a_step_earns_its_progress_along_any_heading_up_to_the_pace(agent):
    before = tensor(standing(5)[1])
    agent.controller.low_level.calibrate(before)
    after = before.clone()
    after[:, 0] += torch.tensor([0.05, 0.3, 0.05, 0.05, 0.05])
    after[2, 2] -= 0.05  # a bounce of half a pace
    fell = torch.tensor([False] * 4 + [True])
    steps = {"observation": before, "next_observation": after, "terminated": fell}
    headings = unit(torch.tensor([0, 0, np.pi / 2, np.pi, 0]))
    rewards = agent.controller.low_level.transitions(
        steps | {"action": torch.zeros(5, 8)}, headings, steadiness=2
    ).rewards
    assert rewards.tolist() == pytest.approx([0.5, 1, -0.375, -0.5, -3], abs=1e-4)


def free(places):
    x, y = places.T
    return (abs(x) < 3) & (abs(y) < 2.5) & ((abs(y) > 1) | (x > 1))


def slide(seen, actions):
    """A body that each hip pushes along its leg, in a U of 6 by 5 m around a wall."""
    pushes = unit(torch.arange(4) * np.pi / 2).numpy()
    places, moves = seen[:, :2], 0.07 * actions[:, ::2] @ pushes
    for axis in np.eye(2):
        places = np.where(free(places + axis * moves)[:, None], places + axis * moves, places)
    return np.hstack([places, seen[:, 2:]])


@pytest.mark.slow
def test_it_learns_to_walk_round_a_wall_from_short_episodes(tmp_path):
    rng, count, steps = np.random.default_rng(0), 400, 20
    seen = np.zeros((count, 29), "f4")
    seen[:, 2:4] = 0.55, 1
    places = rng.uniform((-3, -2.5), (3, 2.5), (4 * count, 2))
    seen[:, :2] = places[free(places)][:count]
    actions = (rng.normal(size=(count, 1, 8)) + rng.normal(size=(count, steps, 8)) / 2).clip(-1, 1)
    path = [seen]
    for step in range(steps):
        path.append(slide(path[-1], actions[:, step]))
    states = np.stack(path, axis=1).reshape(1, -1, 29).astype("f4")
    rollout = Rollout(
        *(0, 0, 0, 0),
        domains=np.zeros(1, int),
        lengths=np.full(count, steps),
        action=actions.reshape(-1, 8).astype("f4"),
        observation=states,
        achieved=states[..., :2],
        desired=states[:, :count, :2],
        terminated=np.zeros((1, count), bool),
    )
    recipe = Recipe(
        METHODS["cqm"].load(), CQMConfig(64, steadiness=0), SPEC, seed=0, updates=400, block=400
    )
    learner = Learner(recipe)
    learner.train(400, replay_of(tmp_path, [rollout], spec=SPEC))

    walker, goal = seen[:1].copy(), np.array([[-2, -1.75]])
    walker[:, :2] = -2, 1.75
    behaviour = learner.method.policy.towards(goal)
    for _ in range(200):
        walker = slide(walker, behaviour(walker))
    assert np.linalg.norm(walker[:, :2] - goal) < 1


@pytest.mark.slow
def test_a_run_in_a_users_maze_is_measured_filmed_and_loaded(tmp_path):
    (tmp_path / "two.txt").write_text("..\n")
    keys = {"runtime": "inline", "learners.device": "cpu", "task.maze": str(tmp_path / "two.txt")}
    keys |= {"task.episode_steps": 10, "actors.simulations": 4, "agent.batch_size": 16}
    keys |= {"budget.updates": 4, "budget.warmup_steps": 80, "budget.steps_per_update": 1}
    keys |= {"evaluation.episodes": 1, "evaluation.interim": 0, "evaluation.critic_batch": 8}
    run = farreach.train("ant-maze", keys, out=tmp_path / "run")
    assert run.evaluation["invariance"]["episodes"] == 1
    assert run.evaluation["training_pairs"]["longest"] < 2
    assert run.evaluation["triangle_violations"] == 0
    page = (run.path / "report.html").read_text()
    (film,) = re.findall(r'data:image/png;base64,([^"]+)', page)
    assert Image.open(io.BytesIO(base64.b64decode(film))).n_frames > 5
    assert "The distance to one goal" in page
    assert farreach.load(run).act(standing(1)[1][0], (4, 0)).shape == (8,)


@pytest.mark.long
def test_the_ant_learns_to_walk_towards_goals(tmp_path, no_report):
    keys = {"runtime": "inline", "learners.device": "cpu", "agent.batch_size": 128}
    keys |= {"budget.updates": 2000, "budget.warmup_steps": 6400}
    keys |= {"evaluation.episodes": 1, "evaluation.interim": 0, "evaluation.critic_batch": 8}
    policy = farreach.load(farreach.train("ant", keys, out=tmp_path / "run"))
    simulation, pairs = ARENA.simulate(32), ARENA.training_pairs(np.random.default_rng(1), 32)
    view = simulation.reset(pairs, 0)
    goals = simulation.desired()
    before = nearest = np.linalg.norm(view.achieved - goals, axis=1)
    for _ in range(200):
        view = simulation.step(policy.act(view.observation, goals))
        nearest = np.minimum(nearest, np.linalg.norm(view.achieved - goals, axis=1))
    assert np.median(nearest / before) < 0.5
