import gc
import pickle
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import farreach
from farreach.actors.actor import Actor
from farreach.actors.evaluation import at_random
from farreach.config.load import load_experiment, parse_overrides
from farreach.core.policy import Collection
from farreach.core.rollout import Grant
from farreach.deploy.training.identity import identity, require_same
from farreach.deploy.training.plan import task_facts
from farreach.envs.gym.loading import maker
from farreach.trained.evaluator import Trial

EXAMPLES = Path(__file__).parents[3] / "examples"
ENVS = "tests.outside_envs"
TWINS = "{name: a, split: train}, {name: b, split: train, kwargs: {shade: 200}}"


def experiment(*words, source="gym"):
    named = [f"task.gym_id={ENVS}:Slider-v0"] if source == "gym" else []
    return load_experiment(source, parse_overrides([*named, *words]))


def task(*words):
    return experiment(*words).build_task()


class Wanderer:
    def __init__(self, spec):
        self.spec = spec

    def towards(self, goals, rng):
        held = self.spec.random_actions(rng, len(goals))
        return lambda observations: held


def rollout(task, domains=(0,)):
    return Actor(task, Wanderer(task.spec), Collection(), 60, seed=0).collect(Grant(0, domains))


def straight(goals):
    return lambda seen: ((goals - (seen[:, :0:-1] + 1) / 2) / 0.08).clip(-1, 1)


@pytest.mark.parametrize("actions", ["box", "choice"])
def test_only_a_fall_is_a_termination_and_each_episode_ends_on_its_own_last_state(actions):
    made, _ = rollout(task(f"task.kwargs.actions={actions}", "task.kwargs.clock=12"))
    last = made.achieved[0, np.cumsum(made.lengths + 1) - 1]
    arrived = np.linalg.norm(last - made.desired[0], axis=1) < 0.1
    fell, timed_out = (last[:, 1] == 1) & ~arrived, made.lengths == 12
    assert fell.any() and arrived.any() and (timed_out & ~fell).any()  # noqa: PT018
    assert (fell | arrived | timed_out).all()
    assert np.array_equal(made.terminated[0], fell)
    assert made.observation.shape[1:] == (len(made.action) + 60, 3)
    assert np.allclose(made.observation[0, :, :0:-1], 2 * made.achieved[0] - 1, atol=1e-6)


def test_the_ends_of_the_action_range_are_the_environments_bounds():
    assert task().spec.in_units(np.float32([[-1, 1], [0, 0]])).tolist() == [[10, 4], [20, 0]]
    assert task("task.kwargs.actions=choice").spec.in_units(np.arange(2)).tolist() == [-1, 0]


@pytest.mark.slow
def test_a_pair_gives_the_same_episode_whatever_ran_before():
    used = task()
    rollout(used)
    assert np.array_equal(rollout(used)[0].observation, rollout(task())[0].observation)


def test_episodes_whose_resets_ignore_the_seed_are_binned_as_they_were_played():
    trial = Trial(task("task.kwargs.unseeded=true", "task.kwargs.clock=2"), 300, seed=0)
    outcomes = trial.run(straight)
    bins = trial.bins("train", [outcomes])
    assert outcomes.distance.min() >= 0.1
    assert sum(bin["episodes"] for bin in bins) == 300
    assert {bin["success"] for bin in bins if bin["high"] <= 0.25} - {None} == {1}
    assert {bin["success"] for bin in bins if bin["low"] >= 0.5} - {None} == {0}


@pytest.mark.slow
def test_latents_of_different_states_are_not_compared(tmp_path):
    keys = {"task.gym_id": f"{ENVS}:Slider-v0", "runtime": "inline", "budget.updates": 2}
    keys |= {"budget.warmup_steps": 200, "evaluation.episodes": 4, "evaluation.interim": 0}
    keys |= parse_overrides(["task.kwargs.unseeded=true", f"task.domains=[{TWINS}]"])
    first, second = farreach.train("gym", keys, out=tmp_path).evaluation["domains"]
    assert (first["ler"], second["ler"], second["probe"]) == (0, None, None)


def test_a_goal_that_moves_is_followed_and_scored_where_it_is():
    moving = task("task.kwargs.goal_jumps_at=1")
    outcomes = Trial(moving, 40, 0).run(straight)
    assert outcomes.success.all()
    assert outcomes.error.max() < 0.1

    policy = SimpleNamespace(towards=lambda goals, rng: straight(goals))
    made, _ = Actor(moving, policy, Collection(), 20, seed=0).collect(Grant(0, (0,)))
    last = made.achieved[0, np.cumsum(made.lengths + 1) - 1]
    assert made.lengths.max() < 20
    assert np.linalg.norm(last - made.desired[0], axis=1).max() < 0.1


def test_a_goal_that_is_replaced_as_it_is_reached_counts():
    renewed = task("task.kwargs.respawns=true", "task.success_radius=0.1")
    assert Trial(renewed, 20, 0).run(straight).success.all()


@pytest.mark.slow
def test_mujoco_environments_draw_their_own_textures_and_outlive_one_another():
    def colour(env):
        return env.reset(seed=0)[0]["observation"].mean(axis=(0, 1))

    make = maker(f"{ENVS}:IceRink-v0", {})
    red, blue, green = (make({"colour": each}) for each in ("1 0 0", "0 0 1", "0 1 0"))
    before = [colour(env) for env in (red, blue, green)]
    assert [colour(env).argmax() for env in (red, blue, green)] == [0, 2, 1]
    blue.close()
    del blue
    gc.collect()
    assert np.array_equal([colour(red), colour(green)], before[::2])


@pytest.mark.parametrize(("memory", "unstable"), [("1M", False), ("60K", True)])
def test_a_mujoco_environment_that_runs_out_of_memory_is_unstable(
    memory, unstable, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file
    rink = task(f"task.gym_id={ENVS}:IceRink-v0", f"task.kwargs={{pile: 12, memory: {memory}}}")
    assert Trial(rink, 2, 0).run(lambda goals: np.ones_like).unstable.tolist() == [unstable] * 2


@pytest.mark.slow
def test_every_episode_is_binned_and_none_starts_at_its_goal():
    trial = Trial(task(), 300, seed=0)
    assert trial.groups[0].distance.min() >= 0.1
    bins = trial.bins("train", [trial.run(straight)])
    assert sum(bin["episodes"] for bin in bins) == sum(bin["successes"] for bin in bins) == 300


def test_success_is_by_the_environment_or_by_a_radius_of_the_users_distance():
    own = task(f"task.distance={ENVS}:city_blocks", "task.success_radius=0.3")
    assert "city_blocks" in own.scoring.terms["distance"]
    assert "at most 0.3" in own.scoring.terms["success"]
    assert "straight line" in task().scoring.terms["distance"]
    simulation, pairs = own.simulate(8), own.training_pairs(np.random.default_rng(0), 8)
    view = simulation.reset(pairs, 0)
    assert np.allclose(pairs.distance, np.abs(view.achieved - simulation.desired()).sum(axis=1))
    near, exact = (Trial(each, 20, 0).run(straight) for each in (own, task()))
    assert exact.error.max() < 0.1 < near.error.min() <= near.error.max() <= 0.3


def test_a_goal_in_info_and_reset_options_serve_as_ogbench_has_them():
    words = f"task.gym_id={ENVS}:Errands-v0", "task.reset_options=[{task_id: 1}, {task_id: 7}]"
    first, second = (Trial(task(*words), 6, 0) for _ in range(2))
    assert first.task.spec.goal_shape is None
    assert np.array_equal(first.groups[0].distance, second.groups[0].distance)
    assert first.run(lambda goals: np.ones_like).success.tolist() == [True, False] * 3


def test_an_episode_that_turns_to_nan_is_dropped_and_fails():
    broken = task("task.kwargs.nan_at=4")
    made, dropped = rollout(broken)
    assert dropped > 30
    assert np.isfinite(made.achieved).all()
    outcomes = Trial(broken, 20, 0).run(at_random(broken.spec, np.random.default_rng(0)))
    assert outcomes.unstable.any()
    assert not outcomes.success[outcomes.unstable].any()


@pytest.mark.slow
def test_drift_tells_other_scenery_from_other_physics():
    varied = task(
        "task.kwargs.seen=pictures", f"task.domains=[{TWINS}, {{name: c, kwargs: {{gain: 1.5}}}}]"
    )
    drift = varied.drift()
    assert drift["b"]["largest"] == 0
    assert 0.05 < drift["c"]["mean"] < drift["c"]["largest"] < 1.5
    first, second = rollout(varied, (0, 1))[0].observation
    assert np.array_equal(first[..., :2], second[..., :2])
    assert (first[..., 2].max(), second[..., 2].min()) == (0, 200)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["task.gym_id="], "Name the environment"),
        (["task.gym_id=CartPole-v1"], "not a goal environment: its observation is a Box"),
        (["task.kwargs.without=desired_goal"], "observations lack `desired_goal`"),
        (["task.kwargs.actions=unbounded"], "no bounds"),
        (["task.kwargs.actions=several"], "MultiDiscrete.*must be Discrete"),
        (["task.kwargs.untested=true"], "set task.success_radius"),
        (["task.success_radius=9"], "began at its goal"),
        ([f"task.gym_id={ENVS}:EndlessSlider-v0"], "Set task.episode_steps"),
        ([f"task.gym_id={ENVS}:Slidr-v0"], "Did you mean: `Slider`"),
        ([f"task.gym_id={ENVS}:Slider"], r"Slider\. After the colon, give the whole id"),
        (["task.gym_id=no_such_module:A-v0"], "No module named 'no_such_module'.*__init__"),
        ([f"task.gym_id={ENVS}:Foreign-v0"], r"comes from scipy [\d.]+, not from farreach"),
        (["task.kwargs.actions=none"], "your own code, not from farreach: .*outside_envs.py, line"),
        ([f"task.distance={ENVS}:SIDE"], "is no function"),
        (["task.distance=numpy:subtract"], "task.distance must give one number"),
        (["task.domains=[{name: a}]"], "split: train"),
        ([f"task.domains=[{TWINS}, {{name: c, kwargs: {{seen: picture}}}}]"], "c has other shapes"),
        (
            [f"task.domains=[{TWINS}]", "task.kwargs={seen: pictures, stateless: true}"],
            "state_achieved_goal",
        ),
    ],
)
def test_what_cannot_be_trained_is_refused_with_its_remedy(words, message):
    with pytest.raises(farreach.InputError, match=message):
        task(*words)


@pytest.mark.parametrize(
    "code",
    ["import neighbour", "import gymnasium\ngymnasium.register('Lone-v0', lambda: open(__file__))"],
)
def test_a_file_that_needs_others_is_told_to_become_a_package(tmp_path, code):
    (tmp_path / "lone.py").write_text(code)
    (tmp_path / "neighbour.py").touch()
    with pytest.raises(farreach.InputError, match=r"lone\.py, line .* be a package"):
        task(f"task.gym_id={tmp_path}/lone.py:Lone-v0")


@pytest.mark.slow
def test_the_users_file_travels_with_the_config(tmp_path):
    # A file that names itself, and as Windows saves it.
    code = (EXAMPLES / "own_env.py").read_text().replace('v0", Puck,', 'v1", "own_env:Puck",')
    (tmp_path / "own_env.py").write_text(code, "utf-8-sig", newline="\r\n")
    (tmp_path / "a.yaml").write_text((EXAMPLES / "own-env.yaml").read_text().replace("v0", "v1"))
    sent = experiment("task.kwargs.drag=2", source=tmp_path / "a.yaml")
    (tmp_path / "own_env.py").unlink()
    assert pickle.loads(pickle.dumps(sent)).build_task().spec.action_high == (3, 3)
    for name, content in sent.files().items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    kept = tmp_path / "config.yaml"
    assert experiment(source=kept).config == sent.config
    assert sent.config.task.kwargs == {"drag": 2}
    facts = task_facts(sent)
    manifest = {"identity": identity(sent.settled(facts)), "config_format": 2}
    with pytest.raises(farreach.InputError, match=r"another task\.kwargs\.mass"):
        require_same(manifest, experiment("task.kwargs.mass=1", source=kept).settled(facts))
    (tmp_path / "inputs/own_env.py").write_text(f"{code}\nSIDE = 3")
    with pytest.raises(farreach.InputError, match=r"another task\.gym_id"):
        require_same(manifest, experiment(source=kept).settled(facts))


def test_the_users_package_travels_with_its_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "__init__.py": "",
        ".secret": "",
        "steps.txt": "7",
        "puck.py": (EXAMPLES / "own_env.py").read_text().replace("Puck-v0", "Puck-v2"),
        "envs.py": "import gymnasium, pathlib\n"
        "steps = int(pathlib.Path(__file__).with_name('steps.txt').read_text())\n"
        "gymnasium.register('Rink-v0', 'rink.puck:Puck', max_episode_steps=steps)",
    }
    Path("rink").mkdir()
    for name, text in files.items():
        Path("rink", name).write_text(text)
    sent = experiment("task.gym_id=rink.envs:Rink-v0", "task.distance=rink.puck:round_the_pillar")
    shutil.rmtree("rink")
    assert b".secret" not in sent.inputs["inputs/rink.zip"]
    Path("inputs").mkdir()
    for name, content in sent.files().items():
        Path(name).write_bytes(content)
    again = experiment(source="config.yaml")
    assert identity(again) == identity(sent)
    assert again.build_task().spec.episode_steps == 7
