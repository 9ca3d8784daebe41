"""Every `agent.*` key takes effect or is refused, for each method and controller."""

import dataclasses
import sys
from dataclasses import fields, replace
from typing import Literal, get_args, get_origin

import numpy as np
import pytest

import farreach
from farreach.config.load import load_experiment
from farreach.deploy.training.plan import make_plan, task_facts
from farreach.learners.base.learner import Learner, Recipe
from farreach.learners.base.method import TaskFacts
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.choice import choose, known
from farreach.registry import METHODS
from tests.datasets import walks
from tests.methods import CASES, CELLS, EPOCH, PICTURES, STATES, random_replay, small

FORMS = CASES | {
    **dict.fromkeys(("skew-fit", "pa-sf-no-diff"), (PICTURES, EPOCH)),
    **dict.fromkeys(("pa-sf-no-alignment-loss", "pa-sf-unaligned"), (PICTURES, EPOCH)),
    "random": (STATES, {}),
    "tabular-relaxed": CASES["tabular"],
    "cqm with subgoals by choice": (STATES, {"controller": "subgoal"}),
    "cqm on random walks": (replace(CELLS, lattice=(3, 3), random_walks=True), {}),
    "pa-cqm with subgoals": (PICTURES, CASES["pa-cqm"][1] | {"controller": "subgoal"}),
    "pa-cqm unaligned": (PICTURES, CASES["pa-cqm"][1] | {"alignment": False}),
}
SHORT = {"early_epochs": 1, "early_vae_updates": 1, "vae_updates": 1, "encoder_updates": 2}
SHORT |= {"control_updates": 2}


def form(name):
    (spec, keys), method = FORMS[name], METHODS[name.split()[0]].load()
    config = small(method.Config(**keys))
    config = replace(config, **{key: at for key, at in SHORT.items() if hasattr(config, key)})
    return method, config, spec, method.idle_keys(config, TaskFacts(spec))


def outcome(method, config, spec, folder):
    """All that a key can change: the weights, what is collected, and how the policy acts."""
    learner = Learner(Recipe(method, config, spec, seed=0, updates=10_000, block=8))
    for part in learner.method.modules():
        if isinstance(part, Optimiser):  # past the delays of every loss
            part.steps.fill_(2000)
    learner.train(6 if spec.pixels else 3, random_replay(folder, spec))
    policy, rng = learner.method.policy, np.random.default_rng(0)
    seen = rng.normal(size=(3, 16, *spec.observation_shape))
    seen = (128 + 40 * seen).astype("u1") if spec.pixels else seen
    goals = seen[0, :, : spec.goal_shape[0]] if spec.goal_shape else seen[0]
    exploring = policy.towards(goals, rng)
    actions = [policy.towards(goals)(seen[1]), exploring(seen[1]), exploring(seen[2])]
    arrays = [*learner.state().tensors.values(), *actions]
    return method.collection(config), [each.tobytes() for each in arrays]


def watched(config, read):
    """The same config, which notes each key that is read, but for copying and checking it."""

    class Watched(type(config)):
        def __getattribute__(self, name):
            reader = sys._getframe(1).f_code
            if reader.co_filename != dataclasses.__file__ and reader.co_name != "__post_init__":
                read.add(name)
            return super().__getattribute__(name)

    return Watched(**vars(config))


def other(config, key):
    value, kind = getattr(config, key), next(f.type for f in fields(config) if f.name == key)
    if get_origin(kind) is Literal:
        return next(each for each in get_args(kind) if each != value)
    if "hidden" in key:
        return (7, 9)
    if isinstance(value, tuple):
        return tuple(0.6 * each for each in value)
    if isinstance(value, bool):
        return not value
    if int in (kind, *get_args(kind)):
        return 2 * (value or 2)
    if isinstance(value, str):
        return "subgoal" if key == "controller" else f"another {value}"
    return 0.6 * (value or 1)


def test_the_forms_cover_every_method_and_controller():
    assert {name.split()[0] for name in FORMS} == set(METHODS)
    cqm = [form(name) for name in FORMS if name.startswith("cqm")]
    assert {choose(config.controller, spec) for _, config, spec, _ in cqm} == set(known())


@pytest.mark.parametrize("name", FORMS)
def test_a_key_is_read_or_else_is_idle_and_changes_nothing(name, tmp_path):
    (method, config, spec, idle), read = form(name), set()
    usual = outcome(method, watched(config, read), spec, tmp_path / "usual")
    assert {field.name for field in fields(config)} - read - set(idle) == set()
    if idle and not spec.random_walks:  # on which no episode explores, as these do
        changed = replace(config, **{key: other(config, key) for key in idle})
        assert outcome(method, changed, spec, tmp_path / "changed") == usual


@pytest.mark.parametrize(
    ("preset", "settings", "reason"),
    [
        ("ant", {"agent.lookahead": 4}, "the heading controller does not use it"),
        ("point-maze", {"agent.controller": "subgoal", "agent.coarseness": 2}, "subgoal"),
        ("point-maze", {"agent.ground_weight": 1}, "the greedy controller"),
        ("reach", {"method": "skew-fit", "agent.mmd_weight": 1}, "lacks the part"),
        ("reach-state", {"agent.goal_radius": 0.1}, "agent.reward is dense"),
        ("ant", {"method": "sac", "task.speed": 2}, "only a gait reads it"),
        ("ant-maze", {"method": "hiql", "task.mirror": False}, "only a gait reads it"),
    ],
)
def test_an_idle_key_is_refused_before_a_run_starts(preset, settings, reason, tmp_path):
    with pytest.raises(farreach.InputError, match=f"would have no effect on .*{reason}"):
        farreach.train(preset, settings, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def agent_of(preset, settings):
    return make_plan(load_experiment(preset, settings)).experiment.config.agent


def test_an_idle_key_may_be_given_its_default():
    assert agent_of("ant", {"agent.lookahead": 0}).controller == "heading"


def test_a_sparse_reward_takes_the_tasks_radius_unless_one_is_given():
    sparse = {"agent.reward": "sparse"}
    assert agent_of("reach-state", sparse).goal_radius == pytest.approx(0.4)  # 4 cm, in dm
    assert agent_of("reach-state", sparse | {"agent.goal_radius": 0.5}).goal_radius == 0.5


def settled(preset, settings):
    experiment = load_experiment(preset, settings)
    return experiment.settled(task_facts(experiment)).config.agent


def test_any_data_set_keeps_the_agent_to_its_support_unless_told_otherwise(tmp_path):
    np.savez(tmp_path / "walks.npz", **walks())
    data = {"task.dataset": str(tmp_path / "walks.npz")}
    assert settled("point-maze", {}).support_weight == 0
    assert settled("point-maze", data).support_weight == 8
    assert settled("point-maze", data | {"agent.support_weight": 0}).support_weight == 0


def test_the_contrast_is_left_out_only_where_it_is_known_to_earn_nothing(tmp_path):
    np.savez(tmp_path / "walks.npz", **walks())
    own = tmp_path / "own.py"
    own.write_text(
        "from farreach.methods import CQM\n"
        "class Own(CQM):\n"
        "    def contrast(self, distances, sources):\n"
        "        return distances.mean()\n"
    )
    assert settled("point-maze", {}).contrast_weight == 0
    for preset, keys in [
        ("point-maze", {"agent.contrast_weight": 1}),
        ("point-maze", {"method": f"{own}:Own"}),
        ("point-maze", {"task.dataset": str(tmp_path / "walks.npz")}),
        ("ant", {}),
        ("visual-maze", {}),
    ]:
        assert settled(preset, keys).contrast_weight == 1
    with pytest.raises(farreach.InputError, match=r"no effect.*agent\.contrast_weight is 0"):
        settled("point-maze", {"agent.contrast_temperature": 2})


@pytest.mark.parametrize(
    ("hinges", "method", "keys", "size"),
    [
        (2, "pa-cqm", {}, 4),
        (5, "pa-cqm", {}, 10),
        (2, "pa-sf", {}, 8),
        (5, "pa-sf", {}, 10),
        (5, "pa-sf", {"agent.latent_size": 8}, 8),
    ],
)
def test_a_scenes_latent_has_room_for_its_joints_unless_its_size_is_given(
    tmp_path, hinges, method, keys, size
):
    links = "".join(
        f'<body pos=".1 0 0"><joint name="j{at}" axis="0 0 1" range="-40 40" damping="1"/>'
        '<geom size=".03"/>'
        for at in range(hinges)
    )
    servos = "".join(f'<position joint="j{at}" ctrlrange="-.6 .6"/>' for at in range(hinges))
    (tmp_path / "arm.xml").write_text(
        f'<mujoco><worldbody><camera pos="0 0 2"/>{links}<site name="tip" pos=".1 0 0"/>'
        f"{'</body>' * hinges}</worldbody><actuator>{servos}</actuator></mujoco>"
    )
    keys = keys | {"method": method, "task.mjcf": str(tmp_path / "arm.xml")}
    keys |= {"task.goal_site": "tip"}
    assert settled("scene", keys | {"task.arm": False}).latent_size == size
    if method == "pa-cqm" and size == 2 * hinges:
        assert settled("scene", keys).latent_size == hinges
        assert settled("scene", keys | {"agent.encoder": "keypoints"}).latent_size == size


@pytest.mark.parametrize("method", ["cqm", "sac", "crl"])
def test_a_network_too_large_to_hold_is_refused(method):
    with pytest.raises(farreach.InputError, match="hidden"):
        load_experiment("point-maze", {"method": method, "agent.hidden": [100000, 100000]})
