"""Two real processes on Gloo, against one learner with all the rows."""

import multiprocessing

import numpy as np
import pytest
import torch

from farreach.core.interface.body import Body
from farreach.core.task import TaskSpec
from farreach.deploy.runtimes.rendezvous import Meeting
from farreach.learners.base.group import Group
from farreach.learners.base.learner import Recipe
from farreach.learners.base.optimiser import Optimiser
from farreach.registry import METHODS

STATES = TaskSpec((2,), None, pixels=False, action_size=2, episode_steps=20)
PICTURES = TaskSpec((48, 48, 3), None, pixels=True, action_size=2, episode_steps=20, domains=3)
CASES = {"cqm": (STATES, 2), "pa-sf": (PICTURES, 1)}  # with the number of updates to make
CASES |= {"misa": (PICTURES, 1), "dbc": (PICTURES, 1), "pa-cqm": (PICTURES, 1)}
CASES |= dict.fromkeys(("crl", "cmd1", "qrl", "gciql", "hiql", "graph"), (STATES, 2))
BODY = TaskSpec(
    (17,), (2,), pixels=False, action_size=2, episode_steps=20, body=Body.radial(2, 0.1, legs=2)
)
CASES["cqm with legs"] = (BODY, 2)
CASES["cqm with subgoals"] = (TaskSpec((2,), (2,), False, 2, 20), 2)
KEYS = {"crl": {"loss": "symmetric", "penalty": 0.1}}
CASES["cqm in turns"], KEYS["cqm in turns"] = (BODY, 2), {"controller_turns": 2}
KEYS["pa-sf"] = {"mmd_weight": 1e3, "diff_weight": 1e2}  # or the reconstruction would drown them
CASES["pa-cqm curved"], KEYS["pa-cqm curved"] = (PICTURES, 1), {"curved": True, "redraw": False}
KEYS["pa-cqm"] = {"redraw": False}  # each learner draws pictures of its own


def share(request, spec, group, rng):
    """This learner's rows of a batch that is the same for everyone."""
    views = (spec.domains,) if request.source == "aligned" else ()
    parts = spec.domains if request.by_domain else 1
    batch = {}
    for field in request.fields:
        shape = (request.size, *views, *[request.span] * field.startswith("onward"))
        if field == "domain":
            values = np.arange(parts).repeat(request.size // parts)
        elif field == "future_steps":
            values = rng.integers(1, 9, shape)
        elif field == "action":
            values = rng.uniform(-1, 1, (*shape, 2)).astype("f4")
        elif spec.pixels and not field.endswith("state"):
            values = rng.integers(256, size=(*shape, *spec.observation_shape), dtype="u1")
        elif field == "terminated":
            values = rng.random(shape) < 0.1
        else:
            size = spec.observation_shape[0] if spec.body and "observation" in field else 2
            values = rng.normal(size=(*shape, size)).astype("f4")
        own = values.reshape(parts, group.size, -1, *values.shape[1:])[:, group.rank]
        batch[field] = torch.from_numpy(own.reshape(-1, *values.shape[1:]).copy())
    return batch


def gradients(name, group):
    """After one step Adam's first moment is a tenth of the gradient."""
    (spec, updates), method_class = CASES[name], METHODS[name.split()[0]].load()
    config = method_class.Config(**KEYS.get(name, {}))
    recipe = Recipe(method_class, config, spec, seed=0, updates=100, block=1)
    method, rng = recipe.build(group, torch.Generator()), np.random.default_rng(0)
    optimisers = [each for each in method.modules() if isinstance(each, Optimiser)]
    for optimiser in optimisers:  # so that the losses which begin late count too
        optimiser.steps.fill_(1000)
    with pytest.MonkeyPatch.context() as patch:  # noise is each learner's own, so leave it out
        patch.setattr(
            torch, "randn", lambda *size, generator=None, **rest: torch.zeros(*size, **rest)
        )
        for update in range(updates):
            phase = method.phase(update)
            phase.update(
                {key: share(each, spec, group, rng) for key, each in phase.requests.items()}
            )
    return 10 * torch.cat([optimiser.mean for optimiser in optimisers]).numpy()


def learner(rank, place):
    group = Group(rank, 2)
    Meeting(group, "cpu").join(place, "127.0.0.1", 60)
    return {name: gradients(name, group) for name in CASES}


@pytest.mark.slow
def test_two_learners_at_a_batch_give_the_gradient_of_one_at_twice_that(tmp_path):
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        first, second = pool.starmap(
            learner, [(rank, str(tmp_path / "store")) for rank in (0, 1)], 1
        )
    for name in CASES:
        alone = gradients(name, Group())
        assert np.linalg.norm(alone) > 0
        assert np.array_equal(first[name], second[name])
        assert np.linalg.norm(first[name] - alone) < 1e-4 * np.linalg.norm(alone), name
