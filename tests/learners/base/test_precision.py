"""TF32, as far as a CPU can show it."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from farreach.learners.base.learner import Learner, Recipe
from farreach.registry import METHODS
from tests.methods import STATES, random_replay, small


class TensorCores(TorchDispatchMode):
    """Where torch's setting allows it, rounds the factors of a product to ten bits of mantissa."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        product = operation.overloadpacket.__name__.rstrip("_").endswith("mm")
        if product and torch.get_float32_matmul_precision() != "highest":
            bits = [(each.view(torch.int32) + 0x1000) & ~0x1FFF for each in args[-2:]]
            args = (*args[:-2], *(each.view(torch.float32) for each in bits))
        return operation(*args, **kwargs or {})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cmd1", "crl", "cqm"])
def test_gradients_have_full_precision_in_a_process_that_allows_tf32(name, tmp_path):
    method, replay = METHODS[name].load(), random_replay(tmp_path, STATES)
    recipe = Recipe(method, small(method.Config()), STATES, seed=0, updates=8, block=8)

    def gradients(before, after=None):
        """Adam's running means of them."""
        try:
            torch.set_float32_matmul_precision(before)
            learner = Learner(recipe)
            if after:
                torch.set_float32_matmul_precision(after)
            with TensorCores():
                learner.train(2, replay)
        finally:
            torch.set_float32_matmul_precision("highest")
        state = learner.method.state_dict()
        return torch.cat([state[key] for key in state if key.endswith("optimiser.mean")])

    exact = gradients("highest")
    assert torch.equal(gradients("high"), exact)
    assert (gradients("high", after="high") - exact).norm() > 1e-4 * exact.norm()
