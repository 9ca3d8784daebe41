import json
from dataclasses import replace

import pytest

from farreach.config.load import load_experiment
from farreach.studies.domain_errors import order
from farreach.studies.reproduction import Reproduction

DOMAINS = ["train", "train", "train", "unseen", "unseen"]


def finish(study, name, scale, splits=DOMAINS):
    """A run's files, in which the nth domain has n times `scale` for each measure."""
    (cell,) = study.cells([name], [0])
    cell.path.mkdir(parents=True)
    (cell.path / "config.yaml").write_bytes(cell.experiment.files()["config.yaml"])
    domains = [
        {"split": split, **dict.fromkeys(("error", "ler", "probe"), scale * n)}
        for n, split in enumerate(splits, 1)
    ]
    records = {
        "run.json": {"hardware": "a test", "versions": {}},
        "evaluation.json": {"domains": domains, "unit": "m", "updates": 1, "env_steps": 1}
        | {"idle_error": 0.07, "chance_probe": 0.2},
    }
    for file, record in records.items():
        (cell.path / file).write_text(json.dumps({"format": 1, **record}))


@pytest.mark.slow
def test_the_table_has_our_errors_and_order_beside_the_papers(tmp_path):
    study = Reproduction("pa-sf", tmp_path, False, {})
    finish(study, "reach/pa-sf", 0.02)
    finish(study, "reach/dbc", 0.01)
    finish(study, "reach/oracle", 0.05, ["train", "unseen"])
    study.write()
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    found = {(row["name"], row["metric"]): (row["value"], row["reference"]) for row in rows}
    assert found["reach/pa-sf", "unseen_error"] == (0.09, 0.076)
    assert found["reach/pa-sf", "train_error"] == (0.04, 0.067)
    assert found["reach/pa-sf", "train_ler"] == (0.05, None)  # without the reference domain
    assert found["reach/oracle", "train_error"] == (0.05, 0.055)
    assert found["door/misa", "unseen_error"] == (None, 0.255)
    page = (tmp_path / "report.html").read_text().replace("&lt;", "<")
    assert "dbc < oracle < doing nothing < pa-sf" in page
    assert "oracle < pa-sf < dbc" in page


@pytest.mark.slow
def test_the_ablations_are_ordered_by_what_was_measured(tmp_path):
    study = Reproduction("pa-ablation", tmp_path, False, {})
    finish(study, "reach/pa-sf", 0.02)
    finish(study, "reach/pa-sf-unaligned", 0.01)
    study.write()
    assert (tmp_path / "report.html").read_text().count("pa-sf-unaligned &lt; pa-sf<") == 4


def test_an_order_shows_ties_and_names_what_is_undefined():
    assert order({"a": 0.0302, "b": 0.01, "c": None, "d": 0.0298}) == "b < a = d (undefined for c)"


@pytest.mark.parametrize("name", ["pa-sf", "pa-ablation"])
def test_every_baseline_has_the_budget_and_settings_of_pa_sf(name, tmp_path):
    ours = load_experiment("reach", {"runtime": "inline"}).config
    for cell in Reproduction(name, tmp_path, False, {}).cells(None, [0]):
        config = cell.experiment.config
        if config.task_name == "reach" and config.task.train_domains:
            oracle = load_experiment("reach-oracle", {"runtime": "inline"})
            assert config == oracle.settled(cell.experiment.facts).config
        elif config.task_name == "reach" and config.method != "pa-cqm":
            idle = cell.experiment.method.idle_keys(config.agent, cell.experiment.facts)
            shared = replace(ours.agent, **{key: getattr(config.agent, key) for key in idle})
            assert (config.budget, config.agent) == (ours.budget, shared)
