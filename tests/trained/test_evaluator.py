import json
import subprocess
import sys

import numpy as np
import pytest
from rich.console import Console

from farreach.actors.evaluation import join
from farreach.analysis.results.summary import summary
from farreach.config.load import load_experiment
from farreach.deploy.training.plan import make_plan
from farreach.learners.base.learner import Learner
from farreach.trained import evaluator as module
from farreach.trained.evaluator import Evaluator
from tests.scripted_policies import HAIRPIN, HALL, Still, maze_experiment, reach_experiment
from tests.tiny import MAZE, VISUAL_MAZE

FAST, PARKED = {"speed": 1.0}, {"speed": 0.0}


@pytest.fixture
def in_maze(monkeypatch, tmp_path):
    return lambda plan, keys=(): Evaluator(maze_experiment(monkeypatch, tmp_path, plan, keys))


def printed(evaluation):
    console = Console(width=100)
    with console.capture() as capture:
        console.print(summary(evaluation))
    return capture.get()


def test_a_policy_that_always_arrives_has_unbounded_reach_and_beats_chance(in_maze):
    result = in_maze(HALL).evaluate(FAST, final=True)
    assert [(bin["low"], bin["high"], bin["successes"]) for bin in result["bins"]] == [
        (0, 4, 20),
        (4, 8, 20),
        (8, 16, 20),
    ]
    assert (result["eta"], result["reach"], result["reach_unbounded"]) == (1, None, True)
    assert (result["episodes"], result["train_radius"]) == (60, 4)
    assert result["random_bins"][0]["success"] > result["random_bins"][-1]["success"] == 0
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert "Reach: unbounded" in printed(result)


@pytest.mark.slow
def test_bins_follow_the_path_and_not_the_straight_line(in_maze):
    result = in_maze(HAIRPIN).evaluate(FAST, final=True)
    assert 0.7 < result["bins"][0]["success"] < 0.95  # so near goals are not solved
    assert result["bins"][-1]["success"] == 0  # the far goals lie just behind a wall
    assert (result["eta"], result["reach"], result["reach_unbounded"]) == (0, None, None)


def test_without_any_success_eta_is_zero_and_reach_is_undefined(in_maze):
    result = in_maze(HALL).evaluate(PARKED, final=True)
    assert (result["eta"], result["reach"], result["reach_unbounded"]) == (0, None, None)
    assert "Reach: n/a" in printed(result)


@pytest.mark.slow
def test_an_evaluation_does_not_depend_on_those_before_it(in_maze):
    used = in_maze(HAIRPIN, {"evaluation.interim_episodes": 5})
    interim = used.evaluate(PARKED, final=False)
    assert interim["episodes"] == 15
    assert "random_bins" not in interim
    assert used.evaluate(FAST, final=True) == in_maze(HAIRPIN).evaluate(FAST, final=True)


def test_pairs_depend_on_the_evaluations_seed_and_not_on_the_runs(in_maze):
    def goals(keys):
        return join(in_maze(HALL, keys).trial(5).groups).goal

    assert np.array_equal(goals({}), goals({"seed": 7, "method": "sac"}))
    assert not np.array_equal(goals({}), goals({"evaluation.seed": 1}))


@pytest.mark.slow
def test_a_last_step_task_keeps_its_own_goals_and_reports_their_mean_error(monkeypatch):
    keys = {"task.observation": "state", "evaluation.episodes": 80}
    evaluator = Evaluator(reach_experiment(monkeypatch, Still(), keys))
    result = evaluator.evaluate({}, final=True)
    natural = evaluator.task.training_pairs(np.random.default_rng(0), 5000).distance
    shares = np.histogram(natural, evaluator.task.scoring.edges)[0] / len(natural)
    counts = np.array([bin["episodes"] for bin in result["bins"]])
    assert counts.sum() == result["episodes"] == 80 * len(counts)
    assert counts / counts.sum() == pytest.approx(shares, abs=0.08)
    assert result["error"] == result["idle_error"] == pytest.approx(natural.mean(), rel=0.06)
    assert "domains" not in result


@pytest.mark.slow
@pytest.mark.parametrize("held_out", ["unseen", "validation"])
def test_domains_are_scored_on_the_same_goals_and_states(monkeypatch, held_out):
    monkeypatch.setattr(module, "PROBE_STATES", 80)
    evaluator = Evaluator(reach_experiment(monkeypatch, Still(), {"evaluation.held_out": held_out}))
    result = evaluator.evaluate({}, final=True)
    first, *others = domains = result["domains"]
    assert [domain["name"] for domain in domains] == [
        label.name for label in evaluator.task.scoring.domains if label.split in ("train", held_out)
    ]
    assert {domain["error"] for domain in domains} == {result["idle_error"]}
    assert first["ler"] == 0 < max(domain["ler"] for domain in others)
    assert 0 < first["probe"] < 0.5 * result["chance_probe"]
    per_domain = len(evaluator.task.scoring.edges) - 1
    for split in ("train", held_out):
        episodes = sum(bin["episodes"] for bin in result["bins"] if bin["split"] == split)
        assert episodes == per_domain * sum(domain["split"] == split for domain in domains)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    first["name"] = "[bold]wood[/red]"
    assert "[bold]wood[/red]" in printed(result)


def test_the_summary_imports_nothing_heavy():
    code = "import sys, farreach.analysis.results.summary; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"matplotlib", "scipy", "torch"} & set(loaded.stdout.split())


@pytest.mark.slow
def test_midpoints_help_a_policy_that_cannot_plan_and_not_one_that_needs_no_plan(in_maze):
    straight = in_maze(HALL).evaluate(FAST, final=True)["invariance"]
    assert straight == {
        "low": 4,
        "high": 16,
        "episodes": 20,
        "direct": 1,
        "waypoints": 1,
        "ratio": 1,
    }
    bent = in_maze(HAIRPIN).evaluate(FAST, final=True)["invariance"]
    assert bent["direct"] < bent["waypoints"]
    assert bent["ratio"] == bent["direct"] / bent["waypoints"]
    assert in_maze(HALL).evaluate(PARKED, final=True)["invariance"]["ratio"] is None


@pytest.mark.slow
def test_leaving_ended_episodes_alone_changes_no_outcome(in_maze, monkeypatch):
    evaluator, rows = in_maze(HAIRPIN), []
    evaluator.policy.load(FAST)

    def counted(goals):
        rows.append(len(goals))
        return evaluator.policy.towards(goals)

    def outcomes():
        trial = module.Trial(evaluator.task, 20, seed=0)
        return [each.tolist() for each in vars(trial.run(counted)).values()], trial.random_bins

    sparing = outcomes()
    assert min(rows) < 10
    monkeypatch.setattr("farreach.actors.evaluation._NARROWING", 0)
    monkeypatch.setattr("farreach.envs.maze.physics.MazeSimulation.rest", lambda *_: None)
    assert outcomes() == sparing


def test_a_run_records_and_shows_its_consistency_and_its_training_pairs(finished_run):
    records = [record for record in finished_run.metrics if record["kind"] == "evaluation"]
    assert len({record["bellman_error"] for record in records}) == len(records) == 2
    pairs = finished_run.evaluation["training_pairs"]
    assert 0 < pairs["median"] < pairs["longest"] <= 10 * 0.2 * 2**0.5  # ten steps at full speed
    page = finished_run.report_path.read_text()
    for words in ("aimed at midpoints", "Triangle violations", "beyond the training radius"):
        assert words in page


@pytest.mark.parametrize(
    ("preset", "keys"),
    [("point-maze", MAZE), pytest.param("visual-maze", VISUAL_MAZE, marks=pytest.mark.slow)],
)
def test_parts_that_others_play_in_any_order_give_the_same_result(preset, keys):
    plan = make_plan(load_experiment(preset, keys))
    weights = Learner(plan.recipe).snapshot().weights
    alone, helper, joining = (Evaluator(plan.experiment) for _ in range(3))
    played = {part: helper.play(weights, part) for part in reversed(joining.parts())}
    assert "policy" in {part.kind for part in played}
    joining.prepare()
    assert joining.evaluate(weights, True, played) == alone.evaluate(weights, True)
    assert joining.episode_rows() == alone.episode_rows()


def test_a_prepared_evaluation_plays_no_baseline_and_gives_the_same_result(monkeypatch):
    plan = make_plan(load_experiment("point-maze", MAZE))
    weights, prepared = Learner(plan.recipe).snapshot().weights, Evaluator(plan.experiment)
    expected = Evaluator(plan.experiment).evaluate(weights, True)
    prepared.prepare()
    for baseline in ("at_random", "idle", "walk"):
        monkeypatch.delattr(module, baseline)
    assert prepared.evaluate(weights, True) == expected
