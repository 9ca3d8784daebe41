"""Environments that tell one task in other forms and units, or that could break a run."""

import gc

import numpy as np
import onnxruntime
import pytest

import farreach
from farreach.actors.actor import Actor
from farreach.actors.evaluation import at_random
from farreach.config.load import load_experiment
from farreach.core.policy import Collection
from farreach.core.rollout import Grant
from farreach.deploy.training.plan import make_plan
from farreach.trained.evaluator import Trial
from tests import dots
from tests.envs.gym.test_gym_task import Wanderer

BRIEF = {"runtime": "inline", "budget.updates": 2, "budget.warmup_steps": 200}
BRIEF |= {"evaluation.episodes": 4, "evaluation.interim": 0, "agent.batch_size": 16}


def keys(name="ToldDot", **kwargs):
    return {"task.gym_id": f"tests.dots:{name}-v0", "task.kwargs": kwargs}


def task(name="ToldDot", **kwargs):
    return load_experiment("gym", keys(name, **kwargs)).build_task()


def rollout(task):
    return Actor(task, Wanderer(task.spec), Collection(), 40, seed=0).collect(Grant(0, (0,)))[0]


def explained(shown, truth):
    """The largest error of a linear fit."""
    inputs = np.c_[shown, np.ones(len(shown))].astype(float)
    return np.abs(inputs @ np.linalg.lstsq(inputs, truth)[0] - truth).max()


def start_of(task, count=60):
    """What a policy is shown after a step, and the dots themselves."""
    pairs, simulation = task.training_pairs(np.random.default_rng(0), count), task.simulate(count)
    actions = task.spec.random_actions(np.random.default_rng(0), count)
    simulation.reset(pairs, 0)
    twins = [dots.Dot() for _ in actions]
    for dot, (seed, _), action in zip(twins, pairs.start.tolist(), actions, strict=True):
        dot.reset(seed=seed)
        dot.step(action)
    return simulation.step(actions).observation, twins


@pytest.mark.parametrize(
    ("form", "held", "size"),
    [
        ("with speed", ("place", "speed"), 4),
        ("speed alone", ("place", "speed"), 4),
        ("further keys", ("place", "speed", "wind"), 8),
    ],
)
def test_all_that_an_observation_holds_is_shown_once(form, held, size):
    shown, twins = start_of(task(form=form))
    truth = np.array([np.concatenate([getattr(dot, name) for name in held]) for dot in twins])
    assert shown.shape[1] == size
    assert explained(shown, truth) < 1e-5


@pytest.mark.parametrize("form", ["channels first", "grey", "floats", "alpha", "stack"])
def test_a_picture_of_any_form_is_shown_as_rgb(form):
    shown, twins = start_of(task(form=form), 4)
    pictures = np.array([dots.coloured(dot.place) for dot in twins])
    assert np.array_equal(shown, np.tile(pictures, (1, 1, 2 if form == "stack" else 1, 1)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("units", "origin"), [((1000, 1), (0, 0)), ((1e-6, 1e-6), (0, 0)), ((1, 30), (6e8, -4e9))]
)
def test_learners_see_the_same_steps_in_any_unit_and_from_any_origin(units, origin):
    plain, told = (
        rollout(task(form="with speed", **at)) for at in ({}, {"units": units, "origin": origin})
    )
    assert np.array_equal(plain.lengths, told.lengths)
    for field in ("achieved", "observation"):
        ours, theirs = (getattr(each, field)[0] for each in (plain, told))
        assert explained(theirs, ours) < 1e-4
        assert ((theirs.std(axis=0) > 0.03) & (np.abs(theirs).max(axis=0) < 10)).all()
    assert np.divide(
        *told.achieved[0].std(axis=0) / plain.achieved[0].std(axis=0)
    ) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("turn", [2 * np.pi, 360])
def test_an_angle_that_wraps_makes_no_leap_and_is_measured_the_short_way_round(turn):
    wrapping = task(wraps=True, units=(turn / 2, turn / 2), origin=(0, turn / 2))
    made = rollout(wrapping)
    steps = np.delete(np.diff(made.observation[0], axis=0), np.cumsum(made.lengths + 1)[:-1] - 1, 0)
    assert np.abs(steps).max() < 0.2 * np.ptp(made.observation)
    assert wrapping.training_pairs(np.random.default_rng(0), 50).distance.max() <= turn / np.sqrt(2)
    assert not any(task().spec.readings[1].period)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_actions_stay_inside_their_box_in_its_own_dtype(dtype):
    actions = task(bound=0.1, dtype=dtype).spec.in_units(np.float32([[1, -1]]))
    assert dots.Dot(bound=0.1, dtype=dtype).action_space.contains(actions[0])
    assert actions[0].tolist() == pytest.approx([0.1, -0.1], rel=1e-3)


@pytest.mark.long
@pytest.mark.parametrize(
    "kwargs",
    [
        {"form": "further keys", "named_goals": True},
        {"form": "speed alone", "wraps": True, "units": (180, 180), "origin": (0, 180)},
        {"form": "picture and speed", "units": (1, 30), "origin": (6e8, 0)},
        {"form": "channels first"},
    ],
    ids=lambda kwargs: kwargs["form"],
)
def test_a_trained_policy_and_its_export_take_the_observation_as_it_is(tmp_path, no_report, kwargs):
    run = farreach.train("gym", BRIEF | keys(**kwargs), out=tmp_path / "run")
    policy, dot = farreach.load(run), dots.Dot(**kwargs)
    dot.reset(seed=0)
    seen = dot.step(np.float32([0.5, -1]))[0]
    assert dot.action_space.contains(action := policy.act(seen))
    farreach.export(run, tmp_path / "policy.onnx")
    session, given = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), {}
    for end in session.get_inputs():
        side, _, path = end.name.partition(":")
        value = seen["desired_goal"] if side == "goal" else seen if path else seen["observation"]
        for key in filter(None, path.split("/")):
            value = value[int(key) if key.isdigit() else key]
        dtype = {"float": "float32"}.get(name := end.type[7:-1], name)
        given[end.name] = np.asarray(value, dtype)[None]
    exported, distance = session.run(["action", "distance"], given)
    assert np.allclose(exported[0], action, atol=1e-3)
    assert distance[0] == pytest.approx(policy.distance(seen), rel=1e-3)
    if kwargs["form"] == "speed alone":
        with pytest.raises(farreach.InputError, match="also needs the achieved_goal"):
            policy.act(seen["observation"], seen["desired_goal"])


def test_an_environment_of_the_old_gym_package_tells_its_endings_apart():
    made = rollout(old := task("OldDot"))
    last = made.observation[0, np.cumsum(made.lengths + 1) - 1]
    arrived = np.linalg.norm(last - made.desired[0], axis=1) < 0.15
    fell = (np.linalg.norm(last, axis=1) < 0.3) & ~arrived
    assert fell.any()
    assert np.array_equal(made.terminated[0], fell)
    assert made.lengths.max() == 10
    assert np.array_equal(made.observation, rollout(old).observation)


@pytest.mark.slow
def test_an_evaluation_repeats_though_steps_draw_from_global_and_new_generators():
    def errors():
        gusty = task(gusts=True)
        return Trial(gusty, 8, 0).run(at_random(gusty.spec, np.random.default_rng(0))).error

    first, before = errors(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert np.array_equal(first, errors())
    assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"shared": True}, "share a simulator"),
        ({"unlike": 0.5}, "Two instances of .* disagree"),
        ({"bound": 3e38}, "no bounds"),
        ({"bound": 65504, "dtype": "float16"}, "no bounds"),
    ],
)
def test_what_would_give_a_false_result_is_refused_before_the_run(kwargs, message):
    with pytest.raises(farreach.InputError, match=message):
        make_plan(load_experiment("gym", keys(**kwargs)))


@pytest.mark.slow
def test_dropped_episodes_are_counted_and_too_many_fail_the_run(tmp_path, caplog, monkeypatch):
    run = farreach.train("gym", BRIEF | keys(nans=0.01), out=tmp_path / "some")
    assert run.evaluation["dropped"] > 0
    assert "dropped" in caplog.text
    assert "Training episodes dropped" in (run.path / "report.html").read_text()
    monkeypatch.setattr("farreach.deploy.training.plan.require_sound", lambda *_, **__: None)
    with pytest.raises(farreach.RunError, match="gave NaN"):
        farreach.train("gym", BRIEF | keys(nans=0.1), out=tmp_path / "many")


@pytest.mark.slow
def test_a_run_holds_four_instances_of_a_large_environment(tmp_path, no_report):
    earlier = [bytearray(50_000) for _ in range(4000)]
    del earlier[:-1]  # the freed heap, held by its last block, has room for several instances
    gc.collect()
    dots.Dot.most = others = len(dots.Dot.alive)
    farreach.train("gym", BRIEF | keys(megabytes=40) | {"evaluation.episodes": 12}, out=tmp_path)
    assert dots.Dot.most - others == 4


def test_a_policy_that_gives_nan_fails_its_evaluation():
    with pytest.raises(farreach.RunError, match="action that is NaN"):
        Trial(task(), 2, 0).run(lambda goals: lambda seen: np.nan * goals)
