"""These need torch and NumPy alone, so that they run on a bare GPU machine."""

import pytest
import torch

from farreach.learners import all_pairs
from farreach.learners.base.group import Group
from farreach.learners.base.learner import Learner
from farreach.learners.base.stepping import EagerStepper, GraphStepper
from farreach.learners.heads import mrn
from tests.methods import case  # noqa: F401

pytestmark = pytest.mark.gpu


def test_cuda_graphs_give_what_eager_updates_do(case, monkeypatch):  # noqa: F811
    recipe, replay = case
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    graphed, eager = (Learner(recipe, device="cuda", prefetch=True) for _ in range(2))
    assert isinstance(graphed._stepper, GraphStepper)
    eager._stepper = EagerStepper()
    for until in (8, 16, 24, 32):
        expected = eager.train(until, replay).losses
        assert graphed.train(until, replay).losses == pytest.approx(expected, rel=2e-3, abs=1e-4)
    assert graphed._stepper._graphs


def test_an_update_never_waits_for_the_device(case):  # noqa: F811
    recipe, replay = case
    learner, checked = Learner(recipe, group=Group(), device="cuda"), set()

    class Watched(EagerStepper):
        def run(self, phase, batches, count):
            torch.cuda.set_sync_debug_mode("error" if count > 1 else "default")
            if count > 1:
                checked.add(phase.name)
            try:
                return super().run(phase, batches, count)
            finally:
                torch.cuda.set_sync_debug_mode("default")

    learner._stepper = Watched()
    assert learner.train(32, replay).updates == 32
    assert len(checked) >= 1 + recipe.spec.pixels


def test_a_checkpoint_moves_between_the_gpu_and_the_cpu(case):  # noqa: F811
    recipe, replay = case
    state = None
    for incarnation, (device, until) in enumerate((("cuda", 16), ("cpu", 24), ("cuda", 32))):
        learner = Learner(recipe, state, device=device, incarnation=incarnation)
        assert learner.train(until, replay).updates == until
        state = learner.state()


@pytest.mark.parametrize(("parts", "size"), [(1, 4), (8, 512), (3, 18), (1, 600)])
@pytest.mark.parametrize("fused", [False, True])
def test_all_pairs_mrn_and_its_gradients_equal_broadcasting(parts, size, fused, monkeypatch):
    monkeypatch.setattr(all_pairs, "_can_fuse", lambda: fused)
    torch.manual_seed(0)
    x, y = torch.randn(120, size, device="cuda", requires_grad=True).split([47, 73])
    weights, found = torch.randn(73, 47, device="cuda").T, []
    for d in (all_pairs.mrn_pairs(x, y, parts), mrn(x[:, None], y, parts)):
        found.append((d, *torch.autograd.grad(d, (x, y), weights)))
    torch.testing.assert_close(*found, atol=1e-4 if fused else 2e-2, rtol=1e-4)


def test_the_fused_head_is_exact_where_rows_coincide():
    x = torch.randn(40, 16, device="cuda", requires_grad=True)
    found = [
        (d, *torch.autograd.grad(d.sum(), x))
        for d in (all_pairs.mrn_pairs(x, x.detach(), 2), mrn(x[:, None], x.detach(), 2))
    ]
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
