"""What could be trained, but only to a false result, is refused before any training."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import farreach
from farreach import InputError
from farreach.config.load import load_experiment, parse_overrides
from farreach.deploy.training import offline, plan
from farreach.rundir.checkpoints import require_newest
from tests.command_line import command
from tests.datasets import walks
from tests.deploy.training.test_check import QUICK, REACHER
from tests.deploy.training.test_offline import ALONE
from tests.deploy.training.test_resume import assert_identical, stop_at
from tests.tiny import MAZE, words

SLIDER = "task.gym_id=tests.outside_envs:Slider-v0"
DAY = "{name: day, split: train}"
DUSK = "{name: dusk, split: train, kwargs: {shade: 99}}"
FAST = "{name: fast, split: train, kwargs: {shade: 99, gain: 2}}"


def planned(source, *words):
    return plan.make_plan(load_experiment(source, parse_overrides(words)))


def slider(method, *domains, faults=""):
    keys = f"task.kwargs={{seen: pictures, {faults}}}", f"task.domains=[{', '.join(domains)}]"
    return planned("gym-pictures", SLIDER, f"method={method}", *keys)


def with_data(folder, source, arrays, *words):
    np.savez(folder / "a.npz", **arrays)
    return planned(source, f"task.dataset={folder}/a.npz", *words)


@pytest.mark.slow
@pytest.mark.parametrize(
    "verb",
    [
        ["train"],
        ["train", "--check"],
        ["sweep"],
        ["submit", "--kubernetes", "--image", "farreach", "--dry-run"],
    ],
    ids=" ".join,
)
def test_every_way_to_train_refuses_domains_that_all_look_the_same(verb, tmp_path):
    keys = [*words(QUICK), "task.table=[]", "task.objects=[]"]
    out = [] if verb[0] == "submit" else ["--out", tmp_path]
    status, _, err = command(verb[0], REACHER, *keys, *verb[1:], *out)
    assert status == 2
    assert "cellar looks just as the training domain workshop" in " ".join(err.split())
    assert not list(tmp_path.rglob("run.json"))


@pytest.mark.slow
def test_one_held_out_domain_that_was_trained_in_is_enough():
    with pytest.raises(InputError, match="again looks just as the training domain dusk"):
        slider("skew-fit", DAY, DUSK, "{name: again, kwargs: {shade: 99}}")
    assert slider("pa-sf", DAY, DUSK, "{name: heavy, kwargs: {gain: 0.5}}").views == 2


@pytest.mark.parametrize("seen", ["picture", "pictures"])
def test_an_environment_whose_pictures_show_nothing_move_is_refused(seen):
    preset = "gym" if seen == "picture" else "gym-pictures"
    with pytest.raises(InputError, match="sees nothing move"):
        planned(preset, SLIDER, f"task.kwargs={{seen: {seen}, blind: true}}")


def test_moving_scenery_does_not_pass_for_a_camera_that_sees_the_body():
    away = "task.camera_target=[0,0,9]", "task.camera_position=[0,0,1]"
    with pytest.raises(InputError, match="sees nothing move"):
        planned(REACHER, *words(QUICK), *away, "task.train_domains=[sky,garden]")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["pa-sf", "pa-cqm"])
@pytest.mark.parametrize(
    ("second", "faults", "message"),
    [(DUSK, "unseeded: true", "for the same seed"), (FAST, "", "fast drifts")],
)
def test_domains_that_are_no_twins_are_trained_but_not_aligned(method, second, faults, message):
    with pytest.raises(InputError, match=message):
        slider(method, DAY, second, faults=faults)
    assert slider("skew-fit", DAY, second, faults=faults).views == 1


def test_instances_that_draw_with_the_last_ones_looks_are_refused():
    with pytest.raises(InputError, match="looks different once dusk has been made"):
        slider("skew-fit", DAY, DUSK, faults="shares: true")


def walked(maze):
    """Episodes that the point maze itself gave."""
    task, rng = (
        load_experiment("point-maze", {"task.maze": maze}).build_task(),
        np.random.default_rng(0),
    )
    simulation, actions = task.simulate(40), walks()["actions"].reshape(40, 11, 2)
    views = [simulation.reset(task.training_pairs(rng, 40), 0)]
    views += [simulation.step(actions[:, step]) for step in range(10)]
    places = np.stack([view.observation for view in views], axis=1)
    return walks() | {"observations": places.reshape(-1, 2)}


def test_data_is_scored_only_in_a_maze_whose_floor_it_keeps_to(tmp_path):
    with pytest.raises(InputError, match=r"\d\d% of its rows inside this task's walls.*task\.maze"):
        with_data(tmp_path, "point-maze", walked("rooms"))
    assert with_data(tmp_path, "point-maze", walked("rooms"), "task.maze=rooms").survey.steps == 400


@pytest.mark.slow
def test_data_of_one_gymnasium_maze_is_refused_in_another(tmp_path):
    env = gymnasium.make("gymnasium_robotics:PointMaze_Medium-v3")
    seen = [env.reset(seed=seed)[0] for seed in range(440)]
    arrays = walks() | {
        "observations": [each["observation"] for each in seen],
        "achieved_goals": [each["achieved_goal"] for each in seen],
    }
    assert with_data(tmp_path, "gym", arrays, "task.gym_id=PointMaze_Medium-v3").survey
    with pytest.raises(InputError, match=r"inside this task's walls.*task\.gym_id"):
        with_data(tmp_path, "gym", arrays, "task.gym_id=PointMaze_Large-v3")


def test_the_preset_ogbench_assumes_no_maze_and_knows_the_walls_of_the_one_given(tmp_path):
    with pytest.raises(InputError, match="Name the environment"):
        with_data(tmp_path, "ogbench", walks())
    yard = "task.gym_id=tests.outside_envs:Yard-v0"
    assert with_data(tmp_path, "ogbench", walks(), yard).survey
    with pytest.raises(InputError, match="inside this task's walls"):
        with_data(tmp_path, "ogbench", walks(), yard, "task.kwargs.side=3")


@pytest.mark.parametrize("steps", [2, 10])
@pytest.mark.parametrize("mark", ["terminals", "timeouts"])
def test_marks_that_are_the_other_way_round_are_refused(tmp_path, mark, steps):
    arrays = walks(steps=steps)
    arrays |= {"terminals": np.zeros_like(arrays["terminals"])} | {mark: ~arrays["terminals"]}
    with pytest.raises(InputError, match=r"would lose \d+ of its \d+ rows.*other way round"):
        with_data(tmp_path, "dataset", arrays)


def test_padding_is_left_out_if_it_is_marked_and_refused_if_not(tmp_path):
    arrays = {name: np.concatenate([at, np.zeros_like(at)]) for name, at in walks().items()}
    with pytest.raises(InputError, match="rows of zeros from row 440 on"):
        with_data(tmp_path, "dataset", arrays)
    arrays["terminals"][440:] = True
    assert with_data(tmp_path, "dataset", arrays).survey.steps == 400


def test_waiting_at_the_origin_is_not_padding(tmp_path):
    arrays = walks()
    arrays["observations"][:3] = arrays["actions"][:2] = 0
    assert with_data(tmp_path, "dataset", arrays).survey.steps == 400


@pytest.mark.slow
def test_a_run_that_began_before_it_could_be_refused_goes_on(
    tmp_path, monkeypatch, no_report, caplog
):
    np.savez(tmp_path / "a.npz", **walked("rooms"))
    keys = MAZE | {"task.dataset": str(tmp_path / "a.npz")}
    with monkeypatch.context() as earlier:
        earlier.setattr(offline, "require_floor", lambda *_: None)
        run = farreach.train("point-maze", keys, out=tmp_path / "run")
    assert farreach.resume(run, {"budget.updates": 45}).evaluation["updates"] == 45
    assert "a new run would be refused" in caplog.text
    with pytest.raises(InputError, match="walls"):
        farreach.train("point-maze", keys, out=tmp_path / "new", resume=True)


@pytest.mark.slow
@pytest.mark.parametrize("checkpointed", [True, False])
def test_a_run_with_wider_bounds_resumes_in_one_set_of_units(
    tmp_path, monkeypatch, no_report, checkpointed
):
    def padded_bounds(survey, interface, implied=offline.implied_spec):
        return replace(implied(survey, interface), action_low=(0.0, 0.0))

    arrays = walks()
    np.savez(tmp_path / "a.npz", **arrays | {"actions": 2 + arrays["actions"]})
    keys = ALONE | {"task.dataset": str(tmp_path / "a.npz")}
    with monkeypatch.context() as earlier:
        earlier.setattr(offline, "implied_spec", padded_bounds)
        if checkpointed:
            whole = farreach.train("dataset", keys, out=tmp_path / "whole")
            stop_at(monkeypatch, 15, "dataset", keys, tmp_path / "cut")
        else:
            earlier.setattr("farreach.deploy.training.driver.open_runtime", None)
            with pytest.raises(TypeError):
                farreach.train("dataset", keys, out=tmp_path / "cut")
    if not checkpointed:
        whole = farreach.train("dataset", keys, out=tmp_path / "whole")
    resumed = farreach.resume(tmp_path / "cut")
    assert require_newest(resumed.path).spec.action_low == ((0, 0) if checkpointed else (1, 1))
    assert_identical(whole, resumed)


@pytest.mark.slow
def test_an_evaluation_in_other_domains_is_checked_too(tmp_path, no_report):
    keys = {"runtime": "inline", "budget.updates": 2, "budget.warmup_steps": 200}
    keys |= {"evaluation.episodes": 2, "evaluation.interim": 0}
    run = farreach.train("gym", keys | parse_overrides([SLIDER]), out=tmp_path)
    with pytest.raises(InputError, match="same looks just as the training domain day"):
        farreach.evaluate(run, parse_overrides([f"task.domains=[{DAY}, {{name: same}}]"]))
