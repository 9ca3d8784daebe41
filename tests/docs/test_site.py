import re
import subprocess
import sys

import pytest

import farreach
from tests.docs.lessons import ROOT


@pytest.mark.slow
def test_the_site_builds_strictly_with_its_formulas_and_asks_nothing_of_other_hosts(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    pages = {path: path.read_text("utf-8") for path in tmp_path.rglob("*.html")}
    assert "<msub>" in pages[tmp_path / "methods/cqm.html"]
    assert "quasimetric" in (tmp_path / "search/search_index.json").read_text("utf-8")
    for path, text in pages.items():
        assert not re.findall(r'<(?:script|link|img)[^>]* (?:src|href)="https?:', text), path
        assert not re.findall(r"<mi>\\\w+", text), f"{path} has an unknown LaTeX command"


def test_every_field_of_a_result_is_in_the_reference(finished_run):
    page = (ROOT / "docs/reference/evaluation.md").read_text("utf-8")
    result = finished_run.evaluation
    assert [field for field in (*result, *result["bins"][0]) if f"`{field}`" not in page] == []


def test_every_public_name_is_described():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    assert all(f"## `{name}`" in page for name in farreach.__all__)
    assert not re.findall(r"^None$|\| +\||\| \w+\(\w+: ", page, re.MULTILINE)
