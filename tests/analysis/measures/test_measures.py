import math

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_1samp

from farreach.analysis.measures.horizon import (
    doublings,
    generalisation,
    mean_eta,
    reach,
    success_by_distance,
)
from farreach.analysis.measures.intervals import student, wilson
from farreach.analysis.measures.latents import chance_error, latent_error_rate, probe_error
from farreach.analysis.results.tables import headline


def bins_with(edges, rates):
    """Ten episodes at each bin's upper edge; none where the rate is None."""
    filled = [(high, rate) for high, rate in zip(edges[1:], rates, strict=True) if rate is not None]
    distance = np.repeat([high for high, _ in filled], 10)
    success = np.concatenate([np.arange(10) < round(10 * rate) for _, rate in filled])
    return success_by_distance("train", edges, distance, success[None])


@pytest.mark.parametrize(("successes", "episodes"), [(0, 1), (0, 25), (7, 25), (196, 200), (9, 9)])
def test_wilson_interval_agrees_with_scipy_and_holds_the_rate(successes, episodes):
    low, high = wilson(successes, episodes)
    assert (low, high) == pytest.approx(
        binomtest(successes, episodes).proportion_ci(0.95, "wilson")
    )
    assert 0 <= low <= successes / episodes <= high <= 1


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_an_interval_over_seeds_covers_95_percent(seeds):
    samples = np.random.default_rng(0).normal(size=(1000, seeds))
    covered = sum(low <= 0 <= high for low, high in map(student, samples))
    assert 930 <= covered <= 970
    assert student(samples[0]) == pytest.approx(ttest_1samp(samples[0], 0).confidence_interval())


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_near_a_perfect_score_an_interval_stays_a_rate_and_still_covers(seeds):
    samples = np.random.default_rng(0).binomial(200, 0.995, (1000, seeds)) / 200
    given = [bounds for rates in samples if (bounds := student(rates, 0, 1))]
    assert all(0 <= low < high <= 1 for low, high in given)
    assert np.mean([low <= 0.995 <= high for low, high in given]) >= 0.93


@pytest.mark.parametrize("values", [[], [0.5], [1.0, 1.0, 1.0], [0.0, 0.0], [0.1 + 0.2, 0.3]])
def test_seeds_that_show_no_spread_have_no_interval(values):
    assert student(values) is None


def test_the_headline_gives_the_farthest_bin_that_has_episodes():
    evaluation = dict.fromkeys(("eta", "reach", "reach_unbounded", "unstable"))
    evaluation |= {"unit": "m", "train_radius": 4, "bins": bins_with([0, 4, 8, 16], [1, 0.6, None])}
    assert headline(evaluation)["Success at 4-8 m"] == "0.60"


def test_a_bin_holds_its_upper_edge_and_an_empty_one_is_undefined():
    near, middle, far = success_by_distance(
        "train", [0, 4, 8, 16], np.array([4.0, 4.001, 8.0]), np.array([[True, False, True]])
    )
    assert (near["episodes"], near["success"]) == (1, 1)
    assert (middle["episodes"], middle["success"]) == (2, 0.5)
    assert (far["episodes"], far["success"], far["interval"]) == (0, None, None)


def test_repeating_pairs_in_more_domains_does_not_narrow_the_interval():
    success = np.array([[True, True, True, False]] * 8)
    (pooled,) = success_by_distance("unseen", [0, 1], np.ones(4), success)
    assert (pooled["successes"], pooled["episodes"], pooled["interval"]) == (24, 32, wilson(3, 4))


def test_eta_is_the_geometric_mean_of_the_doublings_even_if_the_last_bin_is_cut_short():
    steps = doublings(bins_with([0, 4, 8, 16, 20], [1.0, 0.8, 0.2, 0.1]))
    assert [step["eta"] for step in steps] == pytest.approx([0.8, 0.25, 0.5])
    assert mean_eta(steps) == pytest.approx(0.1 ** (1 / 3))


def test_even_bins_are_compared_only_where_the_distance_doubles():
    steps = doublings(bins_with([1, 10, 15, 20, 25, 30], [1.0, 0.8, 0.5, 0.3, 0.2]))
    assert [(step["near"], step["far"], step["eta"]) for step in steps] == [
        (10, 20, 0.5),
        (15, 30, 0.25),
    ]


def test_eta_is_zero_where_a_bin_has_no_success_and_undefined_only_without_episodes():
    edges = [0, 4, 8, 16]
    for rates in ([1, 0, 0], [0, 0, 0], [0, 0.1, 0.1]):
        assert mean_eta(doublings(bins_with(edges, rates))) == 0
    assert mean_eta(doublings(bins_with(edges, [1, None, 1]))) is None


@pytest.mark.parametrize(
    ("edges", "rates", "expected"),
    [
        ([0, 4, 8], [1, 0.6], (None, True)),
        ([0, 4, 8], [1, 0.2], (pytest.approx(4 / 3), False)),
        ([0, 4, 8], [0.2, 0.2], (None, None)),
        ([0, 4, 8], [0.9, 0.1], (None, None)),
        ([0, 3, 10, 20], [1, 0.2, 0.2], (None, None)),  # the distance that doubles is not solved
        ([0, 4, 8, 16], [None, 1, 1], (None, True)),
    ],
)
def test_reach_is_undefined_unless_near_goals_are_solved(edges, rates, expected):
    found = generalisation({"bins": bins_with(edges, rates)})
    assert (found["reach"], found["reach_unbounded"]) == expected


def test_a_stored_claim_of_unbounded_reach_is_not_repeated_for_a_poor_policy():
    stored = {"unit": "m", "train_radius": 4, "bins": bins_with([0, 4, 8], [0.2, 0.2])}
    stored |= {"eta": 1.0, "reach": None, "reach_unbounded": True, "unstable": 0}
    assert (headline(stored)["eta"], headline(stored)["Reach"]) == ("1.00", "n/a")


@pytest.mark.parametrize("eta", [0, 0.1, 0.45])
def test_reach_is_the_sum_of_the_papers_series(eta):
    assert reach(eta) == pytest.approx(1 + sum(eta**k * 2 ** (k - 1) for k in range(1, 300)))


def test_reach_is_unbounded_from_one_half():
    assert reach(0.5) == reach(1.1) == math.inf


def test_ler_is_relative_to_the_domains_own_latent_with_a_floor():
    latents = np.array([[3.0, 4.0], [0.0, 0.0]])
    reference = np.array([[3.0, 3.0], [0.0, 0.02]])
    assert latent_error_rate(latents, reference) == pytest.approx((1 / 5 + 2) / 2)


def test_the_probe_never_reads_a_state_off_itself():
    states = np.array([[0.0], [1.0], [3.0]])
    assert probe_error(states, states, states) == pytest.approx((1 + 1 + 2) / 3)


def test_the_probe_exposes_a_collapse_that_ler_rewards():
    rng = np.random.default_rng(0)
    states = rng.uniform(size=(300, 2))
    collapsed = [1 + 1e-6 * rng.normal(size=(300, 4)) for _ in range(2)]
    assert latent_error_rate(*collapsed) < 1e-4
    assert probe_error(*collapsed, states) == pytest.approx(chance_error(states), rel=0.1)
    assert probe_error(states, states, states) < 0.1 * chance_error(states)


def test_latents_that_are_not_finite_give_undefined_measures():
    states = np.eye(3)
    broken = np.full((3, 3), np.nan)
    assert latent_error_rate(broken, states) is None
    assert probe_error(states, broken, states) is None
