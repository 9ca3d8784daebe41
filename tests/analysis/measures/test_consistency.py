import numpy as np
import pytest
from scipy.special import rel_entr, softmax

from farreach.analysis.measures.consistency import bellman_error, separation, triangle_violations


def test_the_bellman_error_is_zero_for_the_true_occupancy_and_is_the_kl_otherwise():
    ring = np.roll(np.eye(6), 1, axis=1)
    occupancy = 0.1 * ring @ np.linalg.inv(np.eye(6) - 0.9 * ring)
    true, arrived = 7 - np.log(occupancy), ring > 0  # a constant makes no difference
    assert bellman_error(true, ring @ true, arrived, 0.9) == pytest.approx(0, abs=1e-12)
    wrong = np.random.default_rng(0).uniform(0, 5, (6, 6))
    target = 0.1 * ring + 0.9 * softmax(-ring @ wrong, axis=1)
    expected = rel_entr(target, softmax(-wrong, axis=1)).sum(axis=1).mean()
    assert bellman_error(wrong, ring @ wrong, arrived, 0.9) == pytest.approx(expected)
    assert np.isfinite(bellman_error(1e4 * wrong, ring @ wrong, ring < 0, 0.9))


def test_squared_distances_on_a_line_break_the_triangles_whose_waypoint_is_between():
    places = np.random.default_rng(0).permutation(10).astype("f4") / 3
    table = abs(places[:, None] - places)
    assert triangle_violations(table) == 0
    assert triangle_violations(table**2) == pytest.approx(1 / 3)


@pytest.mark.parametrize("value", [0, np.nan])
def test_neither_is_defined_without_a_learned_distance(value):
    table = np.full((4, 4), value)
    assert triangle_violations(table) is bellman_error(table, table, table > 0, 0.9) is None


@pytest.mark.parametrize("scale", [1, 0.37])
def test_a_separation_counts_every_pair_that_has_a_distance(scale):
    found = separation(scale * np.array([*range(101), np.inf]), radius=scale * 90)
    assert (found["count"], found["beyond_radius"]) == (101, 10 / 101)
    assert [found[key] / scale for key in ("median", "p90", "p99", "longest")] == pytest.approx(
        [50, 90, 99, 100]
    )
    assert sum(found["shares"]) == pytest.approx(1)
