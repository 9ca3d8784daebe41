import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.tiny import MAZE, words

ROOT = Path(__file__).parent.parent
CODE = ("farreach", "envs", "actors", "replay", "learners", "analysis", "deploy")


@pytest.mark.long
def test_a_wheel_built_from_the_sdist_has_every_file_under_one_name_and_trains(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in CODE:
        shutil.copytree(ROOT / name, source / name, True, shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"farreach/{path.relative_to(source).as_posix().removeprefix('farreach/')}"
        for name in CODE
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
    shutil.rmtree(source)
    command = [sys.executable, "-m", "farreach", "train", "point-maze", *words(MAZE)]
    subprocess.run([*command, "--out", tmp_path / "run"], cwd=site, check=True)
    assert (tmp_path / "run/report.html").stat().st_size > 10_000
