import itertools

import numpy as np
import pytest
import torch

from farreach.learners.losses.alignment import KernelFeatures, diff_loss, mmd_loss


def exact_squared_mmd(first, second):
    def kernel(left, right):
        return np.mean([np.exp(-np.sum((x - y) ** 2)) for x in left for y in right])

    return kernel(first, first) + kernel(second, second) - 2 * kernel(first, second)


@pytest.mark.parametrize(("count", "tolerance"), [(1024, 0.15), (65536, 0.02)])
@pytest.mark.parametrize("seed", range(3))
def test_mmd_agrees_with_the_exact_gaussian_kernel(seed, count, tolerance):
    torch.manual_seed(seed)
    latents = 0.4 * torch.randn(12, 3, 4) + 0.4 * torch.randn(3, 4)
    pairs = itertools.combinations(latents.numpy().swapaxes(0, 1), 2)
    exact = np.array([exact_squared_mmd(*pair) for pair in pairs])
    features = KernelFeatures(4, count)
    assert mmd_loss(latents, features, True) == pytest.approx(exact.mean(), rel=tolerance)
    assert mmd_loss(latents, features, False) == pytest.approx(np.sqrt(exact).mean(), rel=tolerance)


def test_diff_is_minus_the_distance_between_states_of_one_domain():
    # Three states in two domains: a 3-4-5 triangle, and one point three times.
    triangle, point = torch.tensor([[0.0, 0], [3, 0], [3, 4]]), torch.full((3, 2), 9.0)
    latents = torch.stack([triangle, point], dim=1)
    assert diff_loss(latents, squared=False) == pytest.approx(-(3 + 4 + 5) / 6, abs=1e-5)
    assert diff_loss(latents, squared=True) == pytest.approx(-(9 + 16 + 25) / 6)


@pytest.mark.parametrize("squared", [False, True])
def test_identical_latents_give_no_loss_and_a_finite_gradient(squared):
    latents = torch.ones(5, 3, 4, requires_grad=True)
    loss = mmd_loss(latents, KernelFeatures(4), squared) + diff_loss(latents, squared)
    loss.backward()
    assert loss.item() == pytest.approx(0, abs=1e-5)
    assert latents.grad.isfinite().all()
