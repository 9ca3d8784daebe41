import base64
import csv
import io
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import farreach
from farreach.actors.evaluation import idle
from farreach.analysis.pages.maze_sections import Survey
from farreach.analysis.pages.picture_sections import latent_section
from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.core.task import DomainLabel
from farreach.reporting import sections
from farreach.reporting.comparing import compare
from farreach.reporting.run_page import render_report
from farreach.rundir import record
from farreach.rundir.run import Run
from farreach.trained import evaluator
from farreach.trained.evaluator import Evaluator
from tests.command_line import command
from tests.scripted_policies import HAIRPIN, HALL, Still, maze_experiment, reach_experiment
from tests.tiny import VISUAL_MAZE

FAST = {"speed": 1.0}
ODD = "_<script>$\\x$ & 迷路"


class Parsed(HTMLParser):
    """A page's tags, its text, and its images by their descriptions."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.images, self.addresses = set(), "", {}, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        found = dict(attributes)
        self.addresses += [found[key] for key in ("src", "href") if key in found]
        if tag == "img":
            self.images[found["alt"]] = base64.b64decode(found["src"].partition(",")[2])

    def handle_data(self, data):
        self.text += data

    def words_in(self, description):
        return " ".join(ElementTree.fromstring(self.images[description]).itertext())


def save(path, experiment, weights, *, updates=None, records=(), finished=True):
    """A run directory as training leaves it, and its evaluation."""
    config = experiment.config
    evaluation = {
        "format": 1,
        "seed": config.seed,
        "env_steps": 1000,
        "updates": updates or config.budget.updates,
        **Evaluator(experiment).evaluate(weights, final=True),
    }
    about = {"format": 1, "name": ODD, "hardware": "an abacus", "versions": {"torch": "2.13.0"}}
    early = {**evaluation, "kind": "evaluation", "updates": 1, "env_steps": 10, "seconds": 0.5}
    lines = [json.dumps({"format": 1, **record}) + "\n" for record in (early, *records)]
    texts = {"run.json": json.dumps(about), "metrics.jsonl": "".join(lines)}
    texts |= {"evaluation.json": json.dumps(evaluation)} if finished else {}
    for name, content in (experiment.files() | {n: t.encode() for n, t in texts.items()}).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return Run(path), evaluation


def report(path, experiment, weights, **how):
    run, evaluation = save(path, experiment, weights, **how)
    return Parsed(render_report(run, experiment, weights, evaluation)), evaluation


@pytest.mark.slow
def test_a_maze_report_is_self_contained_and_shows_failures(monkeypatch, tmp_path):
    records = [
        {"kind": "train", "updates": 50, "losses": {"early": 2.0}},
        {"kind": "restart"},
        {"kind": "train", "updates": 100, "losses": {ODD + "\x07": 1.0}},
    ]
    experiment = maze_experiment(monkeypatch, tmp_path, HAIRPIN)
    page, evaluation = report(tmp_path / "run", experiment, FAST, records=records)
    assert all(address.startswith("data:") for address in page.addresses)
    assert "script" not in page.tags
    assert ODD in page.text
    assert ODD in page.words_in(f"{ODD}\x07 through training")
    for words in ("trained within 4 m", "random policy", "8-16"):
        assert words in page.words_in("Success against true distance")
    assert page.images.keys() >= {
        "Learned distance to one goal, over the maze",
        "Learned against true distance",
        "Success rate through training",
        "early through training",
    }
    failed = 60 - sum(bin["successes"] for bin in evaluation["bins"])
    assert f"60 episodes at all distances, {failed} failed" in page.text
    # The time limit is 10 steps a metre and 20 more, and a failure runs it out.
    failures = re.findall(r"([\d.]+) m away: failed after (\d+) steps", page.text)
    assert len(failures) == 6
    assert all(abs(10 * float(metres) + 20 - int(steps)) < 2 for metres, steps in failures)
    for words in ("an abacus", "torch 2.13.0", "train_radius: 4"):
        assert words in page.text
    assert "not finished" not in page.text


@pytest.mark.slow
def test_the_report_of_an_unfinished_run_says_so(monkeypatch, tmp_path):
    experiment = maze_experiment(monkeypatch, tmp_path, HALL)
    page, _ = report(tmp_path / "run", experiment, FAST, updates=1, finished=False)
    assert "not finished" in page.text
    assert page.text.count("reached in") == 6
    assert "none failed" in page.text


def test_a_survey_puts_each_value_where_its_position_is():
    survey = Survey(np.array([list(row) for row in HAIRPIN.split()]))
    x, y = (survey.picture(values) for values in survey.positions.T)
    fine = len(x) // 5
    bend = np.s_[2 * fine : 3 * fine, 6 * fine : 7 * fine]  # row 2, column 6
    assert (x[bend].mean(), y[bend].mean()) == pytest.approx((6, 2))
    assert np.isnan(x[2 * fine : 3 * fine, : 6 * fine]).all()


class Decoding(Still):
    def reconstruct(self, pictures, domain):
        return np.full_like(pictures, domain)


@pytest.mark.slow
def test_a_picture_report_shows_domains_latents_and_an_animation(monkeypatch, tmp_path):
    monkeypatch.setattr(evaluator, "PROBE_STATES", 20)
    monkeypatch.setattr(sections, "LATENT_STATES", 20)
    monkeypatch.setattr(sections, "CALIBRATION_PAIRS", 5)
    experiment = reach_experiment(monkeypatch, Decoding(), {"evaluation.held_out": "validation"})
    page, evaluation = report(tmp_path, experiment, {})
    for domain in evaluation["domains"]:
        assert domain["name"] in page.words_in("Latents, coloured by domain")
        assert domain["name"] in page.words_in("Final error (m) in each domain")
        strip = np.array(Image.open(io.BytesIO(page.images[f"The domain {domain['name']}"])))
        assert strip[0, 50::50, 0].tolist() == [0, 1, 2]  # decoded into each training domain
    assert "doing nothing" in page.words_in("Final error (m) through training")
    assert "Latents, coloured by coordinate 1 of the state" in page.images
    assert "The policy in validation domains" in page.text
    assert Image.open(io.BytesIO(page.images["An episode beside its goal"])).width == 98


@pytest.mark.parametrize(("success", "episodes"), [(1.0, 1), (0.8, 5)])
def test_the_worst_episode_is_searched_for_only_where_some_failed(monkeypatch, success, episodes):
    scorer = Evaluator(load_experiment("visual-maze", VISUAL_MAZE | {"evaluation.episodes": 5}))
    monkeypatch.setattr(scorer.policy, "towards", idle(scorer.task.spec))
    simulate, counts = scorer.task.simulate, []
    monkeypatch.setattr(
        scorer.task, "simulate", lambda count, at: counts.append(count) or simulate(count, at)
    )
    scores = {"error": 0.0, "success": [0.5, success]}
    domains = [scores | {"name": label.name} for label in scorer.domains.values()]
    assert len(sections._worst(scorer, {"domains": domains})) == sections.WORST
    assert counts == [episodes] * sections.WORST


def test_latents_are_not_coloured_by_a_coordinate_that_never_changes():
    section = latent_section([DomainLabel("a", "train")], [np.eye(3)], np.full((3, 1), 0.01))
    assert [panel.description for panel in section.panels] == ["Latents, coloured by domain"]


def render_comparison(runs):
    return compare(run.path for run in runs)[0].html()


@pytest.fixture
def maze_run(monkeypatch, tmp_path):
    def make(name, keys=(), plan=HALL, speed=1.0, **how):
        keys = {"evaluation.episodes": 4, **dict(keys)}
        experiment = maze_experiment(monkeypatch, tmp_path, plan, keys)
        return save(tmp_path / name, experiment, {"speed": speed}, **how)[0]

    return make


@pytest.mark.slow
def test_a_comparison_pools_seeds_however_deployed_and_nothing_else(maze_run):
    deployed = {"seed": 1, "name": "b", "runtime": "inline", "actors.cpus": 0.5, "metrics.port": 9}
    first, lost = maze_run("a"), maze_run(ODD, finished=False)
    runs = [first, first, maze_run("b", deployed, speed=0.0), maze_run("c", {"budget.updates": 7})]
    page = Parsed(render_comparison([*runs, lost]))
    assert "Runs with a result: 3. Experiments: 2." in page.text
    assert "0.50 [0.00, 1.00]" in page.text
    assert "cqm, budget.updates=7" in page.words_in("Success against true distance")
    assert f"left out: {lost.path}" in page.text
    assert "script" not in page.tags


@pytest.mark.slow
def test_mazes_with_the_same_file_name_and_other_walls_are_not_pooled(maze_run):
    keys = {"evaluation.episodes": 30}
    page = Parsed(render_comparison([maze_run("a", keys), maze_run("b", keys, HAIRPIN)]))
    assert "random policy" not in page.words_in("Success against true distance")  # each has its own
    assert "Experiments: 2." in page.text
    assert "inputs/maze.txt=" in page.words_in("Success against true distance")


@pytest.mark.slow
def test_a_comparison_keeps_tasks_apart_and_gives_errors(maze_run, monkeypatch, tmp_path):
    runs = [maze_run("maze")]
    experiment = reach_experiment(monkeypatch, Still(), {"task.observation": "state"})
    run, evaluation = save(tmp_path / "arm", experiment, {})
    page = Parsed(render_comparison([*runs, run]))
    assert page.text.count("Success by distance") == 2
    assert "doing nothing" in page.words_in("Final error (m)")
    assert f"{evaluation['error']:.3f}" in page.text


def test_a_comparison_with_no_result_is_refused(maze_run):
    with pytest.raises(InputError, match="None of these runs has a result"):
        render_comparison([maze_run("a", finished=False), maze_run("b", finished=False)])


@pytest.mark.slow
def test_a_folder_of_runs_gives_plots_for_a_paper_numbers_and_its_failed_seeds(maze_run, tmp_path):
    for seed, speed in enumerate((1.0, 0.0)):
        maze_run(f"sweep/{seed}", {"seed": seed}, speed=speed)
    record.update(maze_run("sweep/lost", {"seed": 7}, finished=False).path, 1.0, "out of memory")
    figures = tmp_path / "figures"
    page = Parsed(farreach.report(tmp_path / "sweep", figures=figures).read_text())
    assert re.search(r"cqm\s+7\s+\S+lost\s+failed: out of memory", page.text)
    pdf = (figures / "success-against-true-distance.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/Type3" not in pdf
    ElementTree.parse(figures / "success-against-true-distance.svg")

    def nearest(name):
        rows = csv.DictReader((figures / name).read_text().splitlines())
        return [row for row in rows if (row["metric"], row["distance_low"]) == ("success", "0.0")]

    (mean,) = nearest("summary.csv")
    columns = ("value", "interval_low", "interval_high", "seeds")
    assert [float(mean[column]) for column in columns] == [0.5, 0, 1, 2]
    assert [(row["seed"], row["value"]) for row in nearest("runs.csv")] == [
        ("0", "1.0"),
        ("1", "0.0"),
    ]
    assert [row["updates"] for row in nearest("training.csv")] == ["1", "1"]


@pytest.fixture
def ablation(maze_run, tmp_path):
    """Two seeds with the trap loss, which succeed, and one without, which never moves."""

    def make(name, keys, speed):
        run = maze_run(f"sweep/{name}", keys, speed=speed)
        with (run.path / "metrics.jsonl").open("a") as file:
            print(json.dumps(run.evaluation | {"kind": "evaluation", "seconds": 9}), file=file)

    make("a", {"seed": 0}, 1.0)
    make("b", {"seed": 1, "actors.count": 2}, 1.0)
    make("c", {"agent.trap_weight": 0}, 0.0)
    return tmp_path / "sweep"


@pytest.mark.slow
def test_labels_name_and_order_the_curves_the_latex_table_and_the_csv_files(ablation, tmp_path):
    labels = ["--label", "agent.trap_weight=0:No traps: λ=0", "--label", f"{ablation / 'b'}:Ours"]
    assert command("report", ablation, *labels, "--figures", tmp_path / "figures")[0] == 0
    page = Parsed((ablation / "comparison.html").read_text())
    for axis in ("environment steps", "seconds of training"):
        assert re.search(r"No traps: λ=0\s+Ours", page.words_in(f"Overall success by {axis}"))
    lines = (tmp_path / "figures/success-in-numbers.tex").read_text().splitlines()
    assert lines[2].endswith(r"8--16 m & Overall \\")
    assert lines[4:6] == [
        r"No traps: λ=0 & 0.00 & 0.00 & 0.00 & 0.00 \\",
        r"Ours & 1.00 & 1.00 & 1.00 & 1.00 \\",
    ]
    for name in ("summary.csv", "runs.csv", "training.csv"):
        first, *_ = csv.DictReader((tmp_path / "figures" / name).read_text().splitlines())
        assert (first["experiment"], float(first["agent.trap_weight"])) == ("No traps: λ=0", 0)


@pytest.mark.slow
def test_a_label_must_fit_one_experiment_and_a_frame_has_the_keys_that_differ(ablation):
    for labels, message in (
        ({"cqm": "Ours"}, "fits both"),
        ({"sac": "Theirs"}, "fits no experiment"),
        ({str(ablation / "a"): "A", str(ablation / "b"): "B"}, "labelled both"),
    ):
        with pytest.raises(InputError, match=message):
            farreach.report(ablation, labels=labels)
    frame = farreach.sweep_frame(ablation).query("metric == 'overall_success'")
    assert list(frame.columns[-3:]) == ["interval_high", "actors.count", "agent.trap_weight"]
    assert frame.groupby(frame["agent.trap_weight"] > 0).value.mean().tolist() == [0, 1]
