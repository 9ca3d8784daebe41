from itertools import pairwise

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import farreach.envs  # noqa: F401
from farreach.core.errors import InputError
from farreach.envs.locomotion.ground import MAZES
from farreach.envs.locomotion.task import AntConfig, AntMaze, AntMazeConfig, Arena

ARENA = Arena(AntConfig(), {})
TASKS = {"arena": ARENA} | {name: AntMaze(AntMazeConfig(maze=name), {}) for name in MAZES}


def maze(text):
    return AntMaze(AntMazeConfig(maze="mine"), {"mine": text})


def started(task, count, seed=0):
    simulation = task.simulate(count)
    return simulation, simulation.reset(task.training_pairs(np.random.default_rng(0), count), seed)


def flail(simulation, steps, seed=0):
    actions = np.random.default_rng(seed).uniform(-1, 1, (steps, simulation.batch.nsim, 8))
    return [simulation.step(each) for each in actions]


@pytest.mark.parametrize("name", TASKS)
def test_pairs_lie_in_their_bin_and_never_start_at_the_goal(name):
    task, rng = TASKS[name], np.random.default_rng(0)
    assert task.training_pairs(rng, 200).distance.max() <= 10
    for low, high in pairwise(task.scoring.edges):
        pairs = task.evaluation_pairs(rng, 50, low, high)
        assert ((low < pairs.distance) & (pairs.distance <= high)).all()
        assert np.linalg.norm(pairs.start - pairs.goal, axis=1).min() > 1


def test_training_starts_cover_the_arena_to_its_corners():
    starts = ARENA.training_pairs(np.random.default_rng(0), 2000).start
    assert np.histogram2d(*starts.T, bins=8, range=[(-2, 30)] * 2)[0].min() > 3


def test_a_distance_goes_round_the_walls_and_a_midpoint_lies_on_the_way():
    task, start, goal = TASKS["u"], np.array([[4.0, 4]]), np.array([[4.0, 12]])
    assert task.true_distance(start, goal) == pytest.approx(2 * np.hypot(14, 2) + 4, abs=0.01)
    assert task.midpoints(start, goal, np.random.default_rng(0))[0, 0] == 20
    assert ARENA.midpoints(start, goal, None).tolist() == [[4, 8]]


@pytest.mark.parametrize("name", TASKS)
def test_an_ant_that_does_nothing_stands_where_it_started(name):
    simulation, first = started(TASKS[name], 16)
    for _ in range(20):
        last = simulation.step(np.zeros((16, 8)))
    assert last.observation.shape == (16, 29)
    assert np.array_equal(last.achieved, last.observation[:, :2])
    assert np.abs(last.state - first.state).max() < 0.2
    assert not (last.terminated | last.unstable).any()


def test_nothing_survives_a_reset_and_the_batch_size_does_not_matter():
    simulation, _ = started(ARENA, 3)
    pairs = ARENA.pairs(np.zeros((3, 2)), np.ones((3, 2)))
    simulation.step(np.full((3, 8), np.nan))
    simulation.rest(np.ones(3, bool))
    used, fresh = simulation, ARENA.simulate(3)
    starts = [each.reset(pairs, 5).observation for each in (used, fresh)]
    assert np.array_equal(*(flail(each, 10)[-1].observation for each in (used, fresh)))
    alone = ARENA.simulate(1).reset(ARENA.pairs(np.zeros((1, 2)), np.ones((1, 2))), 5)
    assert np.array_equal(alone.observation[0], starts[0][0])
    assert not np.array_equal(starts[0][0], starts[0][1])


def test_a_leap_or_a_somersault_ends_the_episode_where_it_happened():
    simulation, _ = started(ARENA, 3)
    simulation.batch.qpos[0, 2] = 1.5
    simulation.batch.qpos[1, 3:7] = 0, 1, 0, 0
    first, *_, last = flail(simulation, 3)
    assert first.terminated.tolist() == last.terminated.tolist() == [True, True, False]
    assert np.array_equal(first.observation[:2], last.observation[:2])


def test_physics_that_diverges_is_flagged_until_the_reset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file
    simulation, _ = started(ARENA, 3)
    simulation.batch.qvel[0] = 1e12
    actions = np.zeros((3, 8))
    actions[1, 0] = np.nan
    assert simulation.step(actions).unstable.tolist() == [True, True, False]
    assert simulation.step(np.zeros((3, 8))).unstable.tolist() == [True, True, False]


def test_walls_stand_where_they_are_drawn_and_around_a_drawing_without_any():
    pushes = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    task = maze(b"..\n#.")
    simulation = task.simulate(4)
    simulation.reset(task.pairs(np.zeros((4, 2)), np.full((4, 2), 4.0)), 0)
    farthest = np.zeros(4)
    for _ in range(100):
        simulation.batch.qvel[:, :2] = 3 * pushes
        moved = (simulation.step(np.zeros((4, 8))).state * pushes).sum(axis=1)
        farthest = np.maximum(farthest, moved)
    assert farthest == pytest.approx([5.3, 1.3, 1.3, 1.3], abs=0.5)


def test_the_skeleton_stands_on_its_feet():
    simulation, _ = started(ARENA, 1)
    for _ in range(20):
        view = simulation.step(np.zeros((1, 8)))
    bones, radii = ARENA.skeleton(view.observation)
    assert bones[0, 0] == pytest.approx(view.observation[[0, 0], :3])
    assert (np.abs(bones[0, ..., 2] - radii[:, None]) < 0.02).sum() == 4


def test_doors_are_refused():
    with pytest.raises(InputError, match="mine has one-way doors"):
        maze(b".>.\n.#.\n...")


@pytest.mark.filterwarnings("ignore:.*Box observation space")
@pytest.mark.parametrize("name", ["Ant", "AntMaze"])
def test_gymnasium_accepts_it(name):
    check_env(gymnasium.make(f"farreach/{name}-v0").unwrapped)
    with pytest.raises(InputError, match="at least 4"):
        gymnasium.make(f"farreach/{name}-v0", train_radius=2)


def test_gymnasium_takes_a_maze_file_and_cells(tmp_path):
    path = tmp_path / "my maze.txt"
    path.write_bytes(b"\xef\xbb\xbf... \r\n##.\r\n")
    env = gymnasium.make("farreach/AntMaze-v0", maze=path)
    seen, info = env.reset(options={"reset_cell": (0, 1), "goal_cell": (1, 2)})
    assert (seen["achieved_goal"].tolist(), seen["desired_goal"].tolist()) == ([4, 0], [8, 4])
    assert info["distance"] == pytest.approx(4 * np.sqrt(2), abs=0.01)
    goals = np.array([(4.4, 0), (4.6, 0)])
    assert env.unwrapped.compute_reward(seen["achieved_goal"], goals, {}).tolist() == [1, 0]
