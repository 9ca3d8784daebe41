"""Every form of every method, with random episodes to update on. No simulator is needed."""

from dataclasses import replace

import numpy as np
import pytest

from farreach.core.interface.body import Body, Relabelling
from farreach.core.rollout import Rollout
from farreach.core.task import TaskSpec
from farreach.learners.base.learner import Recipe
from farreach.registry import METHODS
from tests.agents import ARM, SEEN_ARM
from tests.rollouts import replay_of

STATES = TaskSpec((2,), None, pixels=False, action_size=2, episode_steps=20)
PICTURES = TaskSpec((48, 48, 3), None, pixels=True, action_size=2, episode_steps=20, domains=3)
EPOCH = {"early_vae_updates": 8, "vae_updates": 8, "control_updates": 8}
CASES = {"cqm": (STATES, {}), "sac": (STATES, {})}
CASES |= dict.fromkeys(("pa-sf", "skew-fit-rad", "misa", "dbc"), (PICTURES, EPOCH))
CASES["pa-cqm"] = PICTURES, {"encoder_updates": 8, "control_updates": 8}
CELLS = TaskSpec((2,), None, pixels=False, action_size=5, episode_steps=20, discrete=True)
CASES |= dict.fromkeys(("crl", "cmd1", "qrl"), (STATES, {}))
CASES |= dict.fromkeys(("cmd1 discrete", "qrl discrete"), (CELLS, {}))
for imitating in ("gcbc", "gciql", "hiql", "graph"):
    CASES |= {imitating: (STATES, {}), f"{imitating} discrete": (CELLS, {})}
CASES["crl discrete"] = (CELLS, {"critic": "mlp", "loss": "symmetric"})
CASES["sac discrete"] = (CELLS, {"reward": "sparse", "waves": 8})
BODY = TaskSpec(
    (29,), (2,), pixels=False, action_size=8, episode_steps=20, body=Body.radial(8, 0.1, legs=4)
)
CASES["cqm with legs"] = (BODY, {})
for steering in ("crl", "qrl", "hiql"):
    CASES[f"{steering} with a gait"] = (BODY, {"controller_from": "gait"})
SWAP = Relabelling((1, 0, 3, 2), (1, 0), negated_senses=(2, 3))
BIPED = Body.of_state(2, 0.1, mirror=SWAP, last_action=(7, 8), effort=0.5)
CASES["cqm with mirrored legs"] = (TaskSpec((17,), (2,), False, 2, 20, body=BIPED), {})
CASES["cqm with subgoals"] = (TaskSpec((4,), (2,), False, 2, 20), {})
CASES["cqm with an actor"] = (TaskSpec((4,), (2,), False, 2, 20), {"controller": "actor"})
CASES["cqm by imitation"] = (TaskSpec((6,), None, False, 5, 20), {"controller": "imitation"})
CASES["cqm with discrete subgoals"] = (replace(CELLS, goal_shape=(2,)), {})
CASES["cqm on a grid, with support"] = (replace(CELLS, lattice=(3, 3)), {"support_weight": 1.0})
CASES |= dict.fromkeys(("cqm for an arm", "sac for an arm"), (replace(ARM, episode_steps=20), {}))
CASES["pa-cqm for an arm"] = (
    replace(PICTURES, servos=SEEN_ARM.servos),
    CASES["pa-cqm"][1] | {"encoder": "pose"},
)
CASES["tabular"] = (replace(CELLS, lattice=(3, 3)), {})
CASES["pa-cqm curved"] = PICTURES, CASES["pa-cqm"][1] | {"curved": True, "latent_size": 4}
CASES["pa-cqm with an object"] = (
    PICTURES,
    CASES["pa-cqm"][1]
    | {
        "controller": "actor",
        "latent_size": 7,
        "camera_shift": 1,
        "tool": True,
        "encoder_turns": 2,
    },
)
CASES["pa-cqm with sac"] = PICTURES, CASES["pa-cqm"][1] | {"quasimetric": False, "latent_size": 3}
SMALL = {"batch_size": 24, "vae_batch_size": 2, "aligned_batch_size": 2, "encoder_batch_size": 2}
SMALL |= {"early_vae_updates": 2, "encoder_updates": 3, "density_samples": 1}


def small(config):
    return replace(config, **{key: value for key, value in SMALL.items() if hasattr(config, key)})


def random_replay(folder, spec):
    rng, shape = np.random.default_rng(0), (spec.domains, 8 * 21, *spec.observation_shape)
    seen = rng.integers(256, size=shape, dtype="u1") if spec.pixels else rng.normal(size=shape)
    rollout = Rollout(
        *(0, 0, 0, 0),
        domains=np.arange(spec.domains),
        lengths=np.full(8, 20),
        action=spec.random_actions(rng, 160),
        observation=seen,
        achieved=seen[..., : spec.goal_shape[0]] if spec.goal_shape else None,
        desired=seen[:, :8, : spec.goal_shape[0]] if spec.goal_shape else seen[:, :8],
        terminated=np.zeros((spec.domains, 8), bool),
        state=rng.normal(0, 0.1, (*shape[:2], 3)),
    )
    return replay_of(folder, [rollout], capacity=600, spec=spec)


@pytest.fixture(params=CASES)
def case(request, tmp_path):
    (spec, keys), method = CASES[request.param], METHODS[request.param.split()[0]].load()
    recipe = Recipe(method, method.Config(**keys), spec, seed=0, updates=32, block=8)
    return recipe, random_replay(tmp_path, spec)
