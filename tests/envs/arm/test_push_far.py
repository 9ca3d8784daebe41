import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

from farreach.core.task import Pairs
from farreach.envs.arm import push_far
from farreach.envs.arm.task import PushFar, PushFarConfig

TASK = PushFar(PushFarConfig(), {})


def test_the_true_distance_is_the_shortest_path_that_keeps_the_puck_off_the_wall():
    across, along = np.meshgrid(np.linspace(-0.34, 0.34, 35), np.linspace(-0.24, 0.24, 25))
    places = np.c_[across.ravel(), along.ravel()]
    places = places[push_far.clearance(places) > 0.04]
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    searched = dijkstra(np.where(apart < 0.065, apart, 0), indices=range(0, len(places), 60))
    exact = TASK.true_distance(places[::60, None], places)
    assert exact == pytest.approx(searched, rel=0.03, abs=0.005)


def test_training_goals_are_near_and_most_of_the_farthest_are_behind_the_wall():
    rng, (*_, low, high) = np.random.default_rng(0), TASK.scoring.edges
    assert TASK.training_pairs(rng, 200).distance.max() <= TASK.scoring.train_radius == 0.1
    far = TASK.evaluation_pairs(rng, 200, low, high)
    straight = np.linalg.norm((far.start - far.goal)[:, 3:], axis=1)
    assert far.distance.min() >= 0.5
    assert np.mean(far.distance > straight + 0.01) > 0.6


@pytest.mark.parametrize(("y", "passes"), [(-0.1, False), (0.2, True)])
def test_the_wall_stops_a_puck_that_is_pushed_straight_at_it(y, passes):
    pose, simulation = np.array([[0.2, y, 0.03, 0.12, y]]), TASK.simulate(1)
    simulation.reset(Pairs(pose, pose, np.zeros(1), np.ones(1)), 0)
    for _ in range(20):
        view = simulation.step(np.array([[-1.0, 0.0]]))
    assert view.state[0, 0] < 0.07
    assert (view.state[0, 0] < 0.04) == passes
    assert not view.unstable.any()
