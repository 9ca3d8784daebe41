import re
import subprocess
from pathlib import Path

import pydantic
import pytest
import yaml

from farreach.deploy.monitoring.metric_table import METRICS
from tests.deploy.jobs.servers import ROOT, program

RULES = ROOT / "deploy/monitoring/alerts.yaml"


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "config", RULES.with_name("prometheus.yaml")],
        ["test", "rules", Path(__file__).with_name("alert_cases.yaml")],
    ],
)
def test_promtool_passes_the_scrape_config_and_each_alert_fires_when_it_should(arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_name_only_metrics_that_exist():
    named = set(re.findall(r"farreach_\w+", RULES.read_text()))
    assert named
    assert named <= {metric.name for metric in METRICS}


def test_kubernetes_gets_the_same_rules():
    wrapped = yaml.safe_load((ROOT / "k8s/base/alerts.yaml").read_text())
    assert wrapped["spec"] == yaml.safe_load(RULES.read_text())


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
