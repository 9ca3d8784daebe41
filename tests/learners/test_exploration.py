import numpy as np
import pytest
import torch

from farreach.learners.soft_actor_critic import Perceptrons, gaussian_of, sampled


@pytest.mark.parametrize("least", [0.0, 0.3, 4.0])
def test_an_actors_draw_in_numpy_is_the_one_that_torch_would_make(least):
    torch.manual_seed(0)
    actor, features, noise = (
        Perceptrons(1, [5, 16, 16, 6]),
        torch.randn(500, 5),
        torch.randn(500, 3),
    )
    with torch.no_grad():
        for bias in actor.biases:
            bias.normal_()
        mean, log_std = gaussian_of(actor, 40 * features)
    assert (log_std.min(), log_std.max()) == (-5, 1)
    expected = (mean + log_std.exp().clamp(min=least) * noise).tanh().numpy()
    found = sampled(actor.first()(40 * features).numpy(), noise.numpy(), least)
    assert found.dtype == np.float32
    assert found == pytest.approx(expected, abs=1e-5)
