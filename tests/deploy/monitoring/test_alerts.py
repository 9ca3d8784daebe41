import re
import subprocess
from pathlib import Path
from string import Template

import pydantic
import pytest
import yaml

from farreach.deploy.monitoring.dashboard import dashboard
from farreach.deploy.monitoring.metric_table import METRICS
from tests.deploy.jobs.servers import ROOT, program

RULES = ROOT / "deploy/monitoring/alerts.yaml"


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "config", RULES.with_name("prometheus.yaml")],
        ["test", "rules", Path(__file__).with_name("alert_cases.yaml")],
    ],
)
def test_promtool_passes_the_scrape_config_and_each_alert_fires_when_it_should(arguments):
    promtool(*arguments)


def test_the_dashboard_draws_a_line_for_each_run_of_one_name_with_an_id_or_without(tmp_path):
    runs = {'run_id="aaaaaa11"': 1, 'run_id="bbbbbb22"': 2, 'run_id=""': 3}
    series = [
        {"series": f'farreach_{metric}{{run="seed0", {label}}}', "values": values}
        for label, pace in runs.items()
        for metric, values in {
            "updates_total": f"0+{60 * pace}x5",
            "run_updates": f"0+{60 * pace}x5",
            "budget_updates": "600x5",
        }.items()
    ]
    panels = {panel["title"]: panel for panel in dashboard()["panels"]}
    shown = ['run_id="aaaaaa11", id="aaaaaa"', 'run_id="bbbbbb22", id="bbbbbb"', ""]
    checks = []
    for title, values in {"Updates a second": (1, 2, 3), "Progress": (0.5, 1, 1.5)}.items():
        query = Template(panels[title]["targets"][0]["expr"])
        samples = [
            {"labels": f'{{run="seed0", {labels}}}', "value": value}
            for labels, value in zip(shown, values, strict=True)
        ]
        expression = query.safe_substitute(run="seed0", id=".*", __rate_interval="4m")
        checks.append({"expr": expression, "eval_time": "5m", "exp_samples": samples})
    case = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "case.yaml").write_text(yaml.safe_dump({"tests": [case]}))
    promtool("test", "rules", tmp_path / "case.yaml")


def test_the_rules_name_only_metrics_that_exist():
    named = set(re.findall(r"farreach_\w+", RULES.read_text()))
    assert named
    assert named <= {metric.name for metric in METRICS}


def test_kubernetes_gets_the_same_rules():
    wrapped = yaml.safe_load((ROOT / "k8s/base/alerts.yaml").read_text())
    assert wrapped["spec"] == yaml.safe_load(RULES.read_text())


@pytest.mark.slow
def test_the_prometheus_operators_objects_fit_its_schema():
    models = pytest.importorskip(
        "cloudcoil.models.prometheus_operator.v1", reason='pip install ".[dev]"'
    )
    for name in ("monitoring.yaml", "alerts.yaml"):
        manifest = next(yaml.safe_load_all((ROOT / "k8s/base" / name).read_text()))
        model = getattr(models, manifest["kind"])
        model.model_validate(manifest, extra="forbid", strict=True)
        manifest["spec"]["misspelt"] = True
        with pytest.raises(pydantic.ValidationError):
            model.model_validate(manifest, extra="forbid")
