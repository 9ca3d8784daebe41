import math
from types import SimpleNamespace

import pytest
import torch

from farreach.learners.base.group import Group
from farreach.learners.cqm.imagined import ImaginedRollouts
from farreach.learners.heads import l2, one_way_norm
from farreach.learners.losses import distance as distance_losses
from farreach.learners.networks.features import FourierFeatures


def normal(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("size", [1, 3, 48])
@pytest.mark.parametrize("scale", [1e-2, 1, 1e3])
def test_the_head_is_a_quasimetric(size, scale):
    points = scale * normal(40, size)
    d = one_way_norm(points[:, None], points[None])
    assert d.diagonal().max() < 1e-9
    assert (d + d.T + torch.eye(40)).min() > 1e-5 * scale  # no two points are as one
    assert (d <= (d[:, :, None] + d[None]).amin(dim=1) + 1e-5 * scale).all()


def test_the_head_counts_only_coordinates_that_fall():
    x, y = torch.tensor([3.0, 1.0, 0.0]), torch.tensor([1.0, 0.0, 7.0])
    assert one_way_norm(x, y) == pytest.approx(17**0.25)
    assert one_way_norm(y, x) == pytest.approx(7)


def test_a_step_that_goes_nowhere_has_a_gradient_of_zero_and_spoils_no_other():
    x = normal(2, 4).requires_grad_()
    one_way_norm(x, x.detach() - torch.tensor([[0.0, 0, 0, 0], [2, 0, 0, 0]])).sum().backward()
    torch.testing.assert_close(x.grad, torch.tensor([[0.0, 0, 0, 0], [1, 0, 0, 0]]))


def test_the_contrast_normalises_over_states_for_each_goal():
    distances = torch.tensor([[10.0, 0.0, 5.0], [5.0, 5.0, 5.0]])
    expected = (math.log(math.exp(-2) + 1 + math.exp(-1)) + math.log(3)) / 2
    loss = distance_losses.backward_infonce(distances, torch.tensor([1, 2]), temperature=5)
    assert loss == pytest.approx(expected)


def test_the_spread_pushes_near_pairs_hardest_and_never_lets_far_ones_go():
    distances = torch.tensor([0.0, 8.0, 1e5], requires_grad=True)
    distance_losses.spread(distances).backward()
    assert (-3 * distances.grad).tolist() == pytest.approx([12.53, 0.93, 0.03], abs=1e-4)


def test_only_transitions_over_one_step_are_in_excess():
    assert distance_losses.step_excess(torch.tensor([0.0, 1.0, 1.5, 3.0])) == (0.25 + 4) / 4


def test_a_trap_is_raised_and_its_neighbour_is_left_alone():
    distances = torch.full((4,), 10.0, requires_grad=True)
    onward = torch.tensor([9.0, 9.75, 10.0, 12.0], requires_grad=True)
    distance_losses.trap(distances, onward, least_progress=0.5).backward()
    assert (-4 * distances.grad).tolist() == [0, 0.5, 1, 1]
    assert onward.grad is None


def test_features_do_not_depend_on_the_units_or_origin_of_the_state():
    states, moves = normal(2, 100, 3)
    states[:, 2], moves[:, 2] = 5, 0  # a constant input
    features, found = FourierFeatures(3, 16, 0.02, 0.5), []
    for unit, origin in ((1.0, 0.0), (torch.tensor([1000, 0.01, 1]), 0.25)):
        before, after = (unit * x + origin for x in (states, states + 0.1 * moves))
        features.calibrate(before, after, Group())
        found.append(features(before))
    torch.testing.assert_close(*found, atol=2e-3, rtol=0)


ALONG = SimpleNamespace(embed=lambda points: points, between=l2)


@pytest.mark.parametrize(("candidates", "starts"), [(1, [0, 4, 9]), (2, [4, 4, 0]), (3, [9, 0, 0])])
def test_an_imagined_rollout_starts_at_the_farthest_of_its_candidates(candidates, starts):
    imagined = ImaginedRollouts(3, 1)
    imagined.restart(torch.tensor([[0.0], [4], [9], [1], [8], [7]]), ALONG, candidates)
    assert imagined.states.flatten().tolist() == starts
    assert imagined.goals.flatten().tolist() == [1, 8, 7]


def test_an_imagined_rollout_stays_in_a_trap_for_a_while_and_restarts_once_it_arrives():
    imagined = ImaginedRollouts(2, 1)
    imagined.restart(torch.tensor([[0.0], [10], [1], [20]]), ALONG, 1)

    def walk(distances):
        imagined.advance(imagined.states[:, None] + torch.tensor([[0.0], [1]]), distances)
        imagined.restart(torch.tensor([[5.0], [6], [7], [8]]), ALONG, 1)
        return imagined.states.flatten().tolist(), imagined.goals.flatten().tolist()

    assert walk(torch.tensor([[1.0, 0], [10, 9]])) == ([5, 11], [7, 20])
    trapped = [walk(torch.tensor([[8.0, 9], [8, 9]])) for _ in range(299)]
    assert trapped[-2:] == [([5, 11], [7, 20]), ([5, 6], [7, 8])]
