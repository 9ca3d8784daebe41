import json
import threading
from contextlib import closing
from functools import partial
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from farreach.config.load import load_experiment
from farreach.config.schema import Metrics
from farreach.core.errors import InputError
from farreach.deploy.monitoring.exporter import Exporter
from farreach.deploy.monitoring.status import Status, Tally
from farreach.deploy.training.driver import drive
from tests.tiny import MAZE

NAME = 'a "run"\\ of\nmine'


def scrape(url):
    with urlopen(url, timeout=10) as answer:
        families = text_string_to_metric_families(answer.read().decode())
    return [sample for family in families for sample in family.samples]


def evaluation(*successes):
    bins = [
        {"split": "unseen", "low": 4.0 * at, "high": 4.0 * at + 4, "success": success}
        for at, success in enumerate(successes)
    ]
    domain = {"name": NAME, "split": "unseen", "error": 0.04, "ler": None, "probe": 0.02}
    return {"bins": bins, "eta": None, "domains": [domain], "idle_error": 0.1}


@pytest.fixture
def exporter():
    with closing(Exporter(Metrics())) as running:
        running.status = Status(NAME, "0f", budget=10, evaluation=evaluation(1.0, 0.25, None))
        yield running


@pytest.mark.slow
def test_success_is_labelled_by_distance_text_stays_text_and_undefined_is_absent(exporter):
    samples = scrape(exporter.url)

    def named(name):
        return [(each.labels, each.value) for each in samples if each.name == f"farreach_{name}"]

    labels = {"run": NAME, "run_id": "0f", "split": "unseen"}
    assert named("eval_success_ratio") == [
        (labels | {"distance_low": "0", "distance_high": "4"}, 1.0),
        (labels | {"distance_low": "4", "distance_high": "8"}, 0.25),
    ]
    assert named("eval_far_success_ratio") == [(labels, 0.25)]
    assert named("eval_error") == [(labels | {"domain": NAME}, 0.04)]
    assert named("eval_eta") == named("eval_latent_error_rate") == []
    assert [value for _, value in named("restarts_total")] == [0] * 4


@pytest.mark.slow
def test_a_finished_run_waits_for_one_more_scrape_only_if_it_was_being_scraped(exporter):
    exporter.linger()
    scrape(exporter.url)
    exporter.status.finished = True
    waiting = threading.Thread(target=exporter.linger)
    waiting.start()
    waiting.join(0.5)
    assert waiting.is_alive()
    scrape(exporter.url)
    waiting.join(20)
    assert not waiting.is_alive()


@pytest.mark.slow
def test_runs_of_one_name_are_apart_and_a_resumed_one_keeps_its_series(exporter, tmp_path):
    def served(folder, updates, resume=False):
        keys = MAZE | {"budget.updates": updates, "evaluation.interim": 0}
        watch = partial(setattr, exporter, "status")
        drive(load_experiment("point-maze", keys), tmp_path / folder, resume, watch, report=False)
        (labels,) = {(each.labels["run"], each.labels["run_id"]) for each in scrape(exporter.url)}
        return labels

    first, second = served("a/seed0", 5), served("b/seed0", 5)
    assert first == ("seed0", json.loads((tmp_path / "a/seed0/run.json").read_text())["id"])
    assert second[0] == "seed0"
    assert second != first == served("a/seed0", 10, resume=True)


@pytest.mark.slow
def test_a_port_in_use_is_named(exporter):
    port = int(exporter.url.split(":")[2].split("/")[0])
    with pytest.raises(InputError, match=rf"{port}.*metrics\.port"):
        Exporter(Metrics(port=port))


@pytest.mark.slow
def test_invariance_consistency_and_an_unbounded_reach_are_served(exporter):
    exporter.status.evaluation |= {
        "reach_unbounded": True,
        "invariance": {"direct": 0.2, "waypoints": 0.8, "ratio": 0.25},
        "bellman_error": 1.5,
        "triangle_violations": 0.0,
    }
    served = {(each.name, each.labels.get("aim")): each.value for each in scrape(exporter.url)}
    assert served.items() >= {
        (("farreach_eval_reach", None), float("inf")),
        (("farreach_eval_planning_invariance_ratio", None), 0.25),
        (("farreach_eval_planning_success_ratio", "direct"), 0.2),
        (("farreach_eval_planning_success_ratio", "waypoints"), 0.8),
        (("farreach_eval_bellman_error", None), 1.5),
        (("farreach_eval_triangle_violation_ratio", None), 0),
    }


@pytest.mark.parametrize("host", ["192.0.2.1", "a..b"])  # binding sends nothing
def test_a_host_that_is_not_this_machine_is_named(host):
    with pytest.raises(InputError, match=r"metrics\.host"):
        Exporter(Metrics(host=host))


@pytest.mark.slow
def test_counters_start_at_zero_on_a_resume_and_never_fall_and_gauges_have_the_totals(exporter):
    def served():
        samples = [each for each in scrape(exporter.url) if each.labels.get("role") != "shard"]
        by_name = {each.name.removeprefix("farreach_"): 0 for each in samples}
        for each in samples:
            by_name[each.name.removeprefix("farreach_")] += each.value
        return by_name

    tally = Tally(9.0, 9000, 800, 7, 60, restarts={"actor": 6})
    exporter.status = status = Status("resumed", "0f", 10_000, tally, updates=500)
    first = served()
    assert {value for name, value in first.items() if name.endswith("_total")} == {0}
    assert (first["run_env_steps"], first["run_restarts"]) == (9000, 6)
    seen = []
    for status.updates in (600, 500, 550):  # a learner dies, and goes back to the checkpoint
        now = served()
        seen.append((now["updates_total"], now["run_updates"]))
    assert seen == [(100, 600), (100, 500), (150, 550)]
