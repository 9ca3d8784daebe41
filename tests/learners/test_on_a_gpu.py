"""These need torch and NumPy alone, so that they run on a bare GPU machine."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from farreach.core.rollout import Rollout
from farreach.core.task import TaskSpec
from farreach.learners import all_pairs
from farreach.learners.base.group import Group
from farreach.learners.base.learner import Learner, Recipe
from farreach.learners.base.stepping import EagerStepper, GraphStepper
from farreach.learners.heads import mrn
from farreach.registry import METHODS
from tests.rollouts import replay_of

pytestmark = pytest.mark.gpu

STATES = TaskSpec((2,), None, pixels=False, action_size=2, episode_steps=20)
PICTURES = TaskSpec((48, 48, 3), None, pixels=True, action_size=2, episode_steps=20, domains=3)
EPOCH = {"early_vae_updates": 8, "vae_updates": 8, "control_updates": 8}
CASES = {"cqm": (STATES, {}), "sac": (STATES, {})}
CASES |= dict.fromkeys(("pa-sf", "skew-fit-rad", "misa", "dbc"), (PICTURES, EPOCH))
CASES["pa-cqm"] = PICTURES, {"encoder_updates": 8, "control_updates": 8}
CELLS = TaskSpec((2,), None, pixels=False, action_size=5, episode_steps=20, discrete=True)
CASES |= dict.fromkeys(("crl", "cmd1", "qrl"), (STATES, {}))
CASES |= dict.fromkeys(("cmd1 discrete", "qrl discrete"), (CELLS, {}))
CASES["crl discrete"] = (CELLS, {"critic": "mlp", "loss": "symmetric"})
CASES["sac discrete"] = (CELLS, {"reward": "sparse", "waves": 8})
BODY = TaskSpec((29,), (2,), pixels=False, action_size=8, episode_steps=20, legs=4, pace=0.1)
CASES["cqm with legs"] = (BODY, {})
CASES["cqm with subgoals"] = (TaskSpec((4,), (2,), False, 2, 20), {})
CASES["cqm with discrete subgoals"] = (replace(CELLS, goal_shape=(2,)), {})
CASES["cqm on a grid, with support"] = (replace(CELLS, lattice=(3, 3)), {"support_weight": 1.0})
CASES["tabular"] = (replace(CELLS, lattice=(3, 3)), {})
CASES["pa-cqm curved"] = PICTURES, CASES["pa-cqm"][1] | {"curved": True, "latent_size": 4}
CASES["pa-cqm with sac"] = PICTURES, CASES["pa-cqm"][1] | {"quasimetric": False, "latent_size": 3}


@pytest.fixture(params=CASES)
def case(request, tmp_path):
    (spec, keys), method = CASES[request.param], METHODS[request.param.split()[0]].load()
    rng, shape = np.random.default_rng(0), (spec.domains, 8 * 21, *spec.observation_shape)
    seen = rng.integers(256, size=shape, dtype="u1") if spec.pixels else rng.normal(size=shape)
    rollout = Rollout(
        *(0, 0, 0, 0),
        domains=np.arange(spec.domains),
        lengths=np.full(8, 20),
        action=spec.random_actions(rng, 160),
        observation=seen,
        achieved=seen[..., :2] if spec.goal_shape else None,
        desired=seen[:, :8, :2] if spec.goal_shape else seen[:, :8],
        terminated=np.zeros((spec.domains, 8), bool),
        state=rng.normal(0, 0.1, (*shape[:2], 3)),
    )
    recipe = Recipe(method, method.Config(**keys), spec, seed=0, updates=32, block=8)
    return recipe, replay_of(tmp_path, [rollout], capacity=600, spec=spec)


def test_cuda_graphs_give_what_eager_updates_do(case, monkeypatch):
    recipe, replay = case
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    graphed, eager = (Learner(recipe, device="cuda", prefetch=True) for _ in range(2))
    assert isinstance(graphed._stepper, GraphStepper)
    eager._stepper = EagerStepper()
    for until in (8, 16, 24, 32):
        expected = eager.train(until, replay).losses
        assert graphed.train(until, replay).losses == pytest.approx(expected, rel=2e-3, abs=1e-4)
    assert graphed._stepper._graphs


def test_an_update_never_waits_for_the_device(case):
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


def test_a_checkpoint_moves_between_the_gpu_and_the_cpu(case):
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
