import io
import subprocess
import sys
import zipfile

import pytest

from farreach.config import packing
from farreach.config.load import load_experiment
from farreach.core.errors import InputError

CODE = """
from . import helper
FILES = "models/arm.xml", "levels", "*.png", f"{NAME}.json", NAME + ".npy", "ignored.xml"
LABEL = f"{NAME}.{NAME}"
"""
NEEDED = {
    "__init__.py": CODE,
    "helper.py": "",
    "broken.py": "def (",
    "models/arm.xml": '<include file="parts/my hand.xml"/><mesh name="dump"/>',
    "models/parts/my hand.xml": "<mesh file='finger.stl'/>",
    "models/meshes/finger.stl": "",
    "levels/one/plan.dat": "",
    "token.png": "",
    "sizes.json": "",
    "table.npy": "",
}
PRIVATE = [
    *("credentials.json", "levels/hf_token.txt", "levels/server.pem", "secrets.py", ".env"),
    *("ignored.xml", "local_settings.py", "notes.md", "models/old.xml", "dump/patients.csv"),
]


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    (tmp_path / ".gitignore").write_text("ignored.xml\nlocal_*\n")
    for name, text in (NEEDED | dict.fromkeys(PRIVATE, "")).items():
        (tmp_path / "arm" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "arm" / name).write_text(text)
    return tmp_path / "arm"


def packed(**kwargs):
    experiment = load_experiment("gym", {"task.gym_id": "arm:Arm-v0", "task.kwargs": kwargs})
    with zipfile.ZipFile(io.BytesIO(experiment.inputs["inputs/arm.zip"])) as archive:
        return {name.removeprefix("arm/") for name in archive.namelist()}


def test_only_the_code_and_what_it_names_are_packed(package):
    assert packed() == NEEDED.keys()


def test_what_the_config_names_the_code_imports_or_git_tracks_is_packed_too(package):
    (package / "helper.py").write_text("from arm.secrets import SALT")
    subprocess.run(["git", "add", "-f", "arm/ignored.xml"], check=True)
    added = {"secrets.py", "ignored.xml", "models/old.xml"}
    assert packed(models=["old.xml", "credentials.json"]) == NEEDED.keys() | added


def test_a_package_that_git_ignores_as_a_whole_is_packed_without_its_secrets(package):
    (package.parent / ".gitignore").write_text("arm/\n")
    assert packed() == NEEDED.keys() | {"ignored.xml", "local_settings.py"}


def test_only_what_is_packed_counts_towards_the_limit(package):
    (package / "film.mp4").write_bytes(bytes(2**20))
    assert len(packing.pack(package, 2**20, [])) < 2**20
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        packing.pack(package, 2**20, ["film.mp4"])


@pytest.mark.slow
def test_what_was_packed_and_left_out_is_printed_once(package):
    load = "load_experiment('gym', {'task.gym_id': 'arm:Arm-v0'})"
    script = f"from farreach.config.load import load_experiment; {load}; {load}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    (line,) = (line for line in done.stderr.splitlines() if line.startswith("Packed"))
    kept, left_out = line.split("Left out")
    assert all(name in kept for name in NEEDED)
    assert "credentials.json" in left_out
