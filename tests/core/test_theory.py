"""The paper's claims on small random MDPs, and the counter-examples of docs/methods/theory.md."""

import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

from farreach import InputError, distribution_distance, path_relaxation, successor_distance

STATES, ACTIONS, DISCOUNT = 5, 2, 0.8
STEP = -np.log(DISCOUNT)


@pytest.fixture(params=range(8))
def rng(request):
    return np.random.default_rng(request.param)


def stochastic(rng):
    return rng.dirichlet(np.full(STATES, 0.3), (STATES, ACTIONS))


def deterministic(rng, states=12):
    """Each state's next states. The first action goes round a ring, so all are connected."""
    onward = rng.integers(states, size=(states, ACTIONS))
    onward[:, 0] = np.roll(np.arange(states), -1)
    return onward


def certain(onward):
    return np.eye(len(onward))[onward]


def steps(onward):
    return shortest_path(certain(onward).any(axis=1), unweighted=True)


def line(states):
    """Left, stay and right."""
    return (np.arange(states)[:, None] + [-1, 0, 1]).clip(0, states - 1)


def occupancies(transitions):
    """The paper's p_γ(g | s) for every deterministic policy, as (policy, s, g)."""
    count, actions, _ = transitions.shape
    policies = np.array(list(itertools.product(range(actions), repeat=count)))
    return np.linalg.inv(np.eye(count) - DISCOUNT * transitions[np.arange(count), policies])


def best(by_action):
    return np.isclose(by_action, by_action.min(axis=1, keepdims=True))


def detours(table):
    """d(s, w) + d(w, g) − d(s, g), as (s, w, g)."""
    return table[:, :, None] + table[None] - table[:, None]


def test_relaxation_gives_shortest_paths_and_then_changes_nothing(rng):
    given = np.where(rng.random((9, 9)) < 0.25, rng.uniform(1, 9, (9, 9)), np.inf)
    kept, relaxed = given.copy(), path_relaxation(given)
    assert relaxed == pytest.approx(shortest_path(given))
    assert path_relaxation(relaxed) == pytest.approx(relaxed)
    assert np.array_equal(given, kept)


def test_the_successor_distance_is_the_least_log_ratio_over_policies_and_a_quasimetric(rng):
    transitions = stochastic(rng)
    visits, distance = occupancies(transitions), successor_distance(transitions, DISCOUNT)
    at_goal = visits.diagonal(axis1=1, axis2=2)[:, None]
    assert distance == pytest.approx(np.log(at_goal / visits).min(axis=0))
    assert np.array_equal(distance > 0, ~np.eye(STATES, dtype=bool))
    assert detours(distance).min() > -1e-9
    first_given = DISCOUNT * np.einsum("san,png->psag", transitions, visits)
    expected = np.log(at_goal[:, None] / first_given).min(axis=0)
    away = ~np.eye(STATES, dtype=bool)[:, None]
    assert successor_distance(transitions, DISCOUNT, actions=True) == pytest.approx(expected * away)


def test_its_best_action_earns_the_most_reward_at_the_goal(rng):
    transitions = stochastic(rng)
    returns = transitions @ occupancies(transitions).max(axis=0)  # (s, a, g)
    chosen = successor_distance(transitions, DISCOUNT, actions=True).argmin(axis=1)
    assert np.array_equal(*(a[~np.eye(STATES, dtype=bool)] for a in (chosen, returns.argmax(1))))


def test_without_chance_it_counts_steps(rng):
    onward = deterministic(rng)
    assert successor_distance(certain(onward), DISCOUNT) == pytest.approx(STEP * steps(onward))


def test_a_goal_out_of_reach_is_infinitely_far():
    distance = successor_distance(certain(np.array([[1], [1]])), DISCOUNT)
    assert distance == pytest.approx(np.array([[0, STEP], [np.inf, 0]]))
    assert distribution_distance(distance, [[1, 0], [0, 1]], [[0, 1], [1, 0]]) == pytest.approx(
        [STEP, np.inf]
    )
    assert distribution_distance(distance, [0.5, 0.5], [0.5, 0.5]) == 0


def test_theorem_1_a_best_action_for_a_waypoint_is_one_for_the_goal_unless_it_is_the_start(rng):
    transitions = certain(deterministic(rng))
    optimal = best(successor_distance(transitions, DISCOUNT, actions=True))
    start, via, goal = np.nonzero(detours(successor_distance(transitions, DISCOUNT)) < 1e-9)
    invariant = (optimal[start, :, via] <= optimal[start, :, goal]).all(axis=1)
    assert ((via != start) & (via != goal)).any()
    assert invariant[via != start].all()
    assert not invariant[via == start].all()


def test_theorem_2_near_distances_relaxed_give_a_policy_that_is_optimal_everywhere(rng):
    onward = deterministic(rng)
    true = steps(onward)
    near = np.where(true < 2, true, np.inf)
    assert np.array_equal(best(path_relaxation(near)[onward]), best(true[onward]))
    assert not np.array_equal(best(near[onward]), best(true[onward]))  # Remark 3


def test_theorem_2_fails_for_a_quasimetric_that_is_merely_right_nearby():
    onward, radius = line(8), 3
    true = steps(onward)
    capped = np.minimum(true, radius)
    assert np.array_equal(path_relaxation(capped), capped)
    optimal = (best(capped[onward]) <= best(true[onward])).all(axis=1)
    assert optimal[true <= radius].all()
    assert not optimal[true > radius].any()


def test_under_chance_no_waypoint_need_lie_on_the_way():
    transitions = certain(np.array([[0], [3], [3], [3]]))
    transitions[0, 0] = [0, 0.5, 0.5, 0]
    true = successor_distance(transitions, DISCOUNT)
    unknown = true.copy()
    unknown[0, 3] = np.inf
    assert true[0, 3] == pytest.approx(2 * STEP)
    assert path_relaxation(unknown)[0, 3] == pytest.approx(2 * STEP + np.log(2))


def test_equation_5_read_to_the_letter_is_negative_at_the_goal():
    transitions = certain(np.array([[0, 1], [1, 1]]))  # stay, or leave for good
    returns = occupancies(transitions)[:, 0, 0]
    assert np.log(returns / (1 + DISCOUNT * returns)).min() == pytest.approx(-np.log(1 + DISCOUNT))
    assert successor_distance(transitions, DISCOUNT, actions=True)[0, 0, 0] == 0


def test_the_distance_of_distributions_extends_that_of_states_and_separates_them(rng):
    table, points = successor_distance(stochastic(rng), DISCOUNT), np.eye(STATES)
    assert distribution_distance(table, points[:, None], points) == pytest.approx(table)
    some = rng.dirichlet(np.ones(STATES), 6)
    between = distribution_distance(table, some[:, None], some)
    assert between == pytest.approx(some @ table @ some.T * (1 - some**0.5 @ some.T**0.5))
    assert np.array_equal(between > 0, ~np.eye(6, dtype=bool))


def test_definition_6_breaks_the_triangle_inequality():
    table, (left, mixed, right) = [[0, 1], [1, 0]], ([1, 0], [0.5, 0.5], [0, 1])
    legs = distribution_distance(table, [left, mixed], [mixed, right])
    assert distribution_distance(table, left, right) == 1
    assert legs.sum() == pytest.approx(1 - 0.5**0.5)


def test_definition_8_may_stand_still_for_ever(rng):
    transitions = np.concatenate([np.eye(STATES)[:, None], stochastic(rng)], axis=1)
    table = successor_distance(transitions, DISCOUNT)
    by_definition_7 = (transitions * table[:, None]).sum(-1, keepdims=True) + transitions @ table
    assert best(by_definition_7)[:, 0].all()
    by_equation_5 = successor_distance(transitions, DISCOUNT, actions=True)
    assert np.array_equal(best(by_equation_5)[:, 0], np.eye(STATES))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: path_relaxation([[0, 1]]), "square"),
        (lambda: path_relaxation([[0, np.nan], [1, 0]]), "Write inf"),
        (lambda: path_relaxation([[0, -1], [1, 0]]), "negative"),
        (lambda: successor_distance(np.eye(2), 0.9), "state, action, next state"),
        (lambda: successor_distance(np.ones((2, 1, 2)), 0.9), "sum to 1"),
        (lambda: successor_distance(np.eye(2)[:, None], 1), "below 1"),
        (lambda: distribution_distance(np.eye(2), [1, 0, 0], [1, 0]), "2 states"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()
