"""What other users of the machine can reach of a private Ray, and what it leaves."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("private-ray")]

EXPORTED = "a-real-clusters-token"
NOBODY = 65534
# Two in one process, as in a notebook. After each, it says which token Ray would send.
DRIVER = """
import json, os, sys, tempfile
from farreach.deploy.runtimes.private_ray import private_ray

def token():
    from ray._raylet import AuthenticationTokenLoader
    return AuthenticationTokenLoader.instance().get_raw_token()

def home():
    return os.environ["HOME"], tempfile.gettempdir()

for dashboard in (True, False):
    with private_ray(cpus=1, gpus=0, dashboard=dashboard):
        import ray
        print("said", json.dumps([token(), *ray.get(ray.remote(home).remote())]), flush=True)
        sys.stdin.readline()
    print("said", json.dumps([token(), *home()]), flush=True)
"""


def open_to_others(paths):
    """Those of the files that a second user can read, and of the folders that they can write to."""
    if os.geteuid() != 0:
        return [
            str(path)
            for path in paths
            if path.stat().st_mode & (0o022 if path.is_dir() else 0o044)
            and all(above.stat().st_mode & 0o011 for above in path.parents)
        ]
    script = 'for p; do if [ -d "$p" ]; then [ -w "$p" ]; else [ -r "$p" ]; fi && echo "$p"; done'
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}
    done = subprocess.run(["sh", "-c", script, "sh", *paths], capture_output=True, **user)
    return done.stdout.decode().splitlines()


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    seen = SimpleNamespace(temporary=tmp_path_factory.mktemp("longer-than-a-socket" * 6))
    variables = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": EXPORTED, "TMPDIR": seen.temporary}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", DRIVER]
    with subprocess.Popen(command, env=os.environ | variables, umask=0, **pipes) as driver:
        said = (json.loads(line[5:]) for line in driver.stdout if line.startswith("said "))
        seen.token, home, seen.workers_temporary = next(said)
        seen.scratch = Path(home)
        seen.paths = [seen.scratch, *seen.scratch.rglob("*")]
        seen.exposed = open_to_others([*seen.paths, Path("/tmp"), Path("/etc/passwd")])
        seen.token_file = (seen.scratch / "token").read_text(), (seen.scratch / "token").stat()
        family = psutil.Process(driver.pid).children(recursive=True)
        seen.arguments = str([each.as_dict(["cmdline"]) for each in family])
        driver.stdin.close()
        seen.between, seen.second, seen.after = said
    return seen


def test_a_second_user_can_read_no_token_and_write_to_no_folder(seen):
    assert any(path.name == "sockets" for path in seen.paths)
    assert seen.exposed == ["/tmp", "/etc/passwd"]  # which show that the check can fail
    assert (seen.token_file[0], seen.token_file[1].st_mode & 0o777) == (seen.token, 0o600)
    assert "raylet" in seen.arguments
    assert seen.token not in seen.arguments


def test_each_has_a_new_token_and_the_exported_one_serves_again_afterwards(seen):
    assert len({seen.token, seen.second[0], EXPORTED}) == 3
    assert seen.between[0] == seen.after[0] == EXPORTED


def test_nothing_is_left_and_the_callers_temporary_directory_stays_its_own(seen):
    assert Path(seen.workers_temporary) == seen.scratch
    assert not seen.scratch.exists()
    assert not list(seen.temporary.iterdir())
    assert seen.after[2] == str(seen.temporary)
